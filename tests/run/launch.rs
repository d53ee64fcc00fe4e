//! What the driver owes a kernel, on each chip, against plain host arithmetic.

use xesim::runtime::{Argument, Error, Executable, Grid, Options, Pointer, Report};

use crate::{assert_refused, zebin};

fn on_each_chip(test: impl Fn(&Executable)) {
    for chip in ["pvc", "bmg", "ptl"] {
        println!("on {chip}");
        test(&Executable::load(&zebin(&format!("launch.{chip}"))).unwrap());
    }
}

fn launch(
    on: &Executable,
    name: &str,
    grid: Grid,
    arguments: &[Argument],
) -> Result<Report, Error> {
    on.kernel(name)?.launch(&grid, arguments, &Options::default())
}

#[track_caller]
fn clean(on: &Executable, name: &str, grid: Grid, arguments: &[Argument]) -> Report {
    let report = launch(on, name, grid, arguments).unwrap_or_else(|error| panic!("{error}"));
    assert!(report.findings.is_empty(), "{report}");
    report
}

#[test]
fn pointers_share_a_buffer_at_their_offsets() {
    on_each_chip(|executable| {
        let mut values: Vec<_> = (0..200).map(|i| i as f32).collect();
        let x = Pointer::to(&mut values[..]);
        let arguments = [x.into(), x.at(400).into(), Argument::value(2f32), Argument::value(99)];
        clean(executable, "axpy", Grid::new([100]), &arguments);
        let expected =
            (0..200).map(|i| if (100..199).contains(&i) { i + 2 * (i - 100) } else { i });
        assert_eq!(values, expected.map(|i| i as f32).collect::<Vec<_>>());
    });
}

fn check_ids(executable: &Executable, kernel: &str, global: [u32; 3]) {
    let grids = [
        ([64, 1, 1], [32, 1, 1], [0, 0, 0], 1),
        ([20, 14, 1], [10, 7, 1], [3, 0, 0], 2),
        (global, [8, 3, 2], [100, 20, 3], 3),
    ];
    for (global, local, offset, axes) in grids {
        let mut expected = Vec::<u32>::new();
        for item in 0..global.iter().product() {
            let at = [item % global[0], item / global[0] % global[1], item / global[0] / global[1]];
            for axis in 0..3 {
                let (at, global, local): (u32, u32, u32) = (at[axis], global[axis], local[axis]);
                let own = local.min(global - at / local * local);
                expected.extend([at + offset[axis], at % local, at / local, own, local]);
                expected.extend([global.div_ceil(local), global, axes as u32]);
            }
        }
        let mut out = vec![0u32; expected.len()];
        let grid = Grid::new(&global[..axes]).local(&local[..axes]).offset(&offset[..axes]);
        clean(executable, kernel, grid, &[Argument::buffer(&mut out[..])]);
        assert_eq!(out, expected, "{global:?} in groups of {local:?}");
    }
}

#[test]
fn ids_are_right_in_partial_and_non_uniform_groups() {
    on_each_chip(|executable| check_ids(executable, "ids", [21, 5, 7]));
}

#[test]
fn ids_are_right_in_a_called_function() {
    on_each_chip(|executable| check_ids(executable, "ids_in_call", [24, 6, 4]));
}

/// With no entry point past the prologue, the compiler's own code must find the ids in memory.
#[test]
fn ids_are_right_when_the_kernel_loads_them() {
    for chip in ["pvc", "bmg", "ptl"] {
        let mut bytes = zebin(&format!("launch.{chip}"));
        let keys: Vec<_> =
            (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"offset_to_skip_per")).collect();
        assert!(!keys.is_empty());
        keys.into_iter().for_each(|at| bytes[at] = b'_');
        let executable = Executable::load(&bytes).unwrap();
        check_ids(&executable, "ids", [21, 5, 7]);
        check_ids(&executable, "ids_in_call", [24, 6, 4]);
    }
}

#[test]
fn values_arrive_whole() {
    on_each_chip(|executable| {
        let (mut out, mut data) = ([0i64; 8], [5, 6, 7]);
        let mut bytes = vec![0; 24];
        (bytes[0], bytes[16]) = (9, 2);
        let arguments = [
            Argument::buffer(&mut out),
            Argument::value(-3i8),
            Argument::value(60000u16),
            Argument::value(-1i64 << 40),
            Argument::value(1.5f64),
            Argument::value([1, 2, 3, 4]),
            Argument::Value { bytes, pointers: vec![(8, Pointer::to(&mut data))] },
            Argument::Null,
        ];
        clean(executable, "values", Grid::new([1]), &arguments);
        assert_eq!(out, [-3, 60000, -1 << 40, 1.5f64.to_bits() as i64, 41, 9, 7, 1]);
        assert_eq!(data, [77, 6, 7]);
    });
}

#[test]
fn local_arguments_follow_the_kernels_own() {
    on_each_chip(|executable| {
        let mut out = [0; 16];
        let arguments = [Argument::buffer(&mut out), Argument::Local(17), Argument::Local(64)];
        clean(executable, "locals", Grid::new([16]), &arguments);
        assert_eq!(out, std::array::from_fn(|i| 10101 * (15 - i as i32)));
    });
}

#[test]
fn program_variables_last_between_launches() {
    on_each_chip(|executable| {
        for (index, expected) in [(7, 19), (0, 102), (3, 207)] {
            let mut out = index;
            clean(executable, "variables", Grid::new([1]), &[Argument::buffer(&mut out)]);
            assert_eq!(out, expected);
        }
    });
}

#[test]
fn each_work_item_has_its_own_private_memory() {
    on_each_chip(|executable| {
        let mut out = [0; 512];
        let arguments = [Argument::buffer(&mut out), Argument::value(700)];
        clean(executable, "private_array", Grid::new([512]).local([128]), &arguments);
        assert_eq!(out, std::array::from_fn(|id| (id + 700 * (id % 8)) as i32));
    });
}

#[test]
fn printf_follows_c() {
    on_each_chip(|executable| {
        let arguments =
            [Argument::value(-2), Argument::value(1234.5f32), Argument::value(1i64 << 40)];
        assert_eq!(
            clean(executable, "print", Grid::new([1]), &arguments).output,
            "-2     7|ff  |-02 1099511627776 k text 100%\n\
             1234.50 1.234500e+03 1234.5\n\
             -2,1,2,3 1234.5,2.0 254,2,3\n"
        );
    });
}

#[test]
fn a_failed_assertion_is_an_error() {
    on_each_chip(|executable| {
        clean(executable, "assertion", Grid::new([8]), &[Argument::value(8)]);
        let report =
            launch(executable, "assertion", Grid::new([8]), &[Argument::value(5)]).unwrap();
        let [finding] = &report.findings[..] else { panic!("{report}") };
        assert_eq!((finding.rule, finding.count, report.has_errors()), ("assertion", 3, true));
        assert!(
            finding.message.starts_with("file.cpp:3: function: global id: [5,0,0]"),
            "{report}"
        );
    });
}

#[test]
fn a_barrier_can_span_the_grid() {
    on_each_chip(|executable| {
        let mut out = [0; 256];
        clean(
            executable,
            "whole_grid",
            Grid::new([128]).local([16]),
            &[Argument::buffer(&mut out)],
        );
        assert_eq!(out, std::array::from_fn(|i| i.min(255 - i) as i32));
    });
}

#[test]
fn the_required_group_size_is_the_default() {
    on_each_chip(|executable| {
        let mut out = [0; 128];
        clean(executable, "fixed", Grid::new([32, 4]), &[Argument::buffer(&mut out)]);
        assert_eq!(out, std::array::from_fn(|i| i as i32 / 32 % 2));
    });
}

#[test]
fn a_fault_in_groups_of_two_sizes_is_one_finding() {
    on_each_chip(|executable| {
        let (mut x, mut y) = ([0f32; 8], [0f32; 40]);
        let (x, y) = (Argument::buffer(&mut x), Argument::buffer(&mut y));
        let arguments = [x, y, Argument::value(1f32), Argument::value(40)];
        let report = launch(executable, "axpy", Grid::new([40]).local([16]), &arguments).unwrap();
        let [finding] = &report.findings[..] else { panic!("{report}") };
        assert_eq!((finding.count, finding.site.as_ref().unwrap().group), (3, [0; 3]));
        assert_eq!(&*finding.buffer.as_ref().unwrap().name, "argument 0 (x)");
    });
}

#[test]
fn a_fault_in_a_library_header_is_charged_to_its_caller() {
    let executable = Executable::load(&zebin("inlined.bmg")).unwrap();
    let report = launch(&executable, "inlined", Grid::new([1]), &[Argument::buffer(&mut 0)]);
    let at = report.unwrap().findings.remove(0).site.unwrap().place.source.unwrap();
    assert_eq!((at.file.to_str(), at.line), (Some("inlined.cl"), 5));
}

#[test]
fn an_unknown_instruction_is_named_with_its_place() {
    let mut module = xesim::zebin::Module::parse(&zebin("tile.bmg")).unwrap();
    let load = 0x130;
    module.sections[module.kernels[0].section].bytes[load] = 0x7f;
    let mut buffer = [0u8; 512];
    let buffer = Pointer::to(&mut buffer);
    let arguments = [buffer.into(), buffer.into(), Argument::value(64)];
    let result = launch(&Executable::new(module).unwrap(), "tile", Grid::new([16]), &arguments);
    assert_refused(result, "at tile.cl:6, tile+0x130");
}

#[test]
fn unsuitable_launches_are_refused_with_the_cause() {
    let executable = Executable::load(&zebin("launch.bmg")).unwrap();
    let mut bytes = [0u8; 64];
    let pointer = Pointer::to(&mut bytes);
    let (buffer, local) = (|| Argument::from(pointer), Argument::Local);
    let with = |name, arguments: &[Argument]| launch(&executable, name, Grid::new([16]), arguments);
    assert_refused(with("ids", &[]), "`ids(uint* out)` takes 1 argument, and was given 0");
    assert_refused(with("ids", &[Argument::value(0u64)]), "takes a buffer, and was given a value");
    assert_refused(with("ids", &[pointer.at(65).into()]), "65 bytes into a buffer of 64");
    assert_refused(
        with("private_array", &[buffer(), Argument::value(1i64)]),
        "(`int stride`) takes a value of 4 bytes",
    );
    assert_refused(with("locals", &[buffer(), buffer(), local(4)]), "takes local memory");
    assert_refused(with("locals", &[buffer(), local(1 << 17), local(4)]), "131140 bytes of local");

    let over = |name, grid| launch(&executable, name, grid, &[buffer()]);
    assert_refused(over("ids", Grid::new([4096]).local([2048])), "allows 1024");
    assert_refused(over("ids", Grid::new([4, 4]).local([4])), "number of axes");
    assert_refused(over("ids", Grid::new([4]).local([0])), "axis of 0");
    assert_refused(over("ids", Grid::new([1 << 21; 2])), "limit of 2^40");
    assert_refused(
        over("fixed", Grid::new([32, 2]).local([32, 1])),
        "requires a local size of 16,2,1",
    );
}
