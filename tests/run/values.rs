//! Expected values, the NaN check, printed values, and the warnings on types and surfaces.

use half::{bf16, f16};
use serde_json::{Value, json};
use xesim::debug::{Expected, HostArray, PrintOptions, Printout, Tolerance};
use xesim::inspection::InspectionOptions;
use xesim::report::Finding;
use xesim::runtime::{Argument, Options, Report};
use xesim::{Arch, ArrayLayout, Checks, Severity, ValueType};
use zerocopy::IntoBytes;

use crate::inspected::{ARCHS, Launch, find_line, list_multiply_arguments};

fn describe_array<T>(
    argument: usize,
    array: &[T],
    value_type: ValueType,
    shape: &[u64],
) -> HostArray<'static> {
    let layout = ArrayLayout::create_row_major(value_type, shape);
    HostArray { argument, field: None, host_address: array.as_ptr().addr(), layout, expected: None }
}

#[track_caller]
fn get_only_finding(report: &Report) -> &Finding {
    assert_eq!(report.findings.len(), 1, "{report}");
    &report.findings[0]
}

fn get_line(finding: &Finding) -> u32 {
    finding.get_source().unwrap().line
}

fn get_value<'a>(finding: &'a Finding, key: &str) -> &'a Value {
    &finding.values.as_ref().unwrap()[key]
}

/// Copies 0 to 31 to every second element of a 4 x 16 array, and compares that with `expected`.
fn compare_strided(expected: &[f64; 64], tolerance: Tolerance) -> Report {
    let (mut input, mut output) =
        (std::array::from_fn::<_, 32, _>(|index| index as f32), [0f32; 64]);
    let expected =
        Some(Expected { bytes: expected.as_bytes(), value_type: ValueType::F64, tolerance });
    let arrays = &[HostArray { expected, ..describe_array(1, &output, ValueType::F32, &[4, 16]) }];
    let arguments = [
        Argument::buffer(&mut input),
        Argument::buffer(&mut output),
        Argument::value(1),
        Argument::value(2),
    ];
    Launch { arrays, ..Launch::new(Arch::Bmg, "strided", 32) }.run(&arguments).0
}

#[test]
fn a_wrong_element_is_traced_to_its_store_or_to_none() {
    let right = std::array::from_fn(|index| if index % 2 == 0 { (index / 2) as f64 } else { 0.0 });
    assert!(compare_strided(&right, Tolerance::default()).findings.is_empty());

    let mut expected = right;
    expected[48..].iter_mut().step_by(2).for_each(|value| *value += 0.5);
    let report = compare_strided(&expected, Tolerance { absolute: 0.25, relative: 0.0 });
    let finding = get_only_finding(&report);
    assert_eq!(
        finding.message,
        "8 of the 64 elements of argument 1 (out) are wrong: element [3, 0] is 24.0, not 24.5"
    );
    assert_eq!(
        (get_line(finding), finding.site.as_ref().unwrap().group),
        (find_line("strided store"), [1, 0, 0])
    );
    assert_eq!(get_value(finding, "pattern"), "exactly [3, 0:15:2]");
    assert!(
        compare_strided(&expected, Tolerance { absolute: 0.25, relative: 0.011 })
            .findings
            .is_empty()
    );

    let mut expected = right;
    expected[5] = f64::NAN;
    let report = compare_strided(&expected, Tolerance { absolute: 1e9, relative: 0.0 });
    let finding = get_only_finding(&report);
    assert!(
        finding.site.is_none() && finding.notes[0] == "nothing in this launch wrote element [0, 5]"
    );
    assert_eq!(get_value(finding, "expected"), "NaN");
}

fn check_nan(launch: Launch, arguments: &[Argument]) -> Report {
    Launch { options: Options { checks: Checks::NAN, ..Options::default() }, ..launch }
        .run(arguments)
        .0
}

#[test]
fn a_nan_is_traced_to_its_load_or_to_its_instruction() {
    for arch in ARCHS {
        let run = |x_value: f32, y_value: f32| {
            let [mut x, mut y, mut out] = [[1f32; 32]; 3];
            (x[21], y[21]) = (x_value, y_value);
            check_nan(
                Launch::new(arch, "arithmetic", 32),
                &[&mut x, &mut y, &mut out].map(Argument::buffer),
            )
        };
        let loaded = run(f32::NAN, 1.0);
        let finding = get_only_finding(&loaded);
        assert_eq!((finding.rule, get_line(finding)), ("nan", find_line("load x")));
        assert_eq!(
            *get_value(finding, "loaded_from"),
            json!({"array": "argument 0 (x)", "index": [21]})
        );
        assert_eq!(
            finding.other.as_ref().unwrap().message,
            "it is stored to element [21] of argument 2 (out)"
        );

        let made = run(f32::INFINITY, f32::INFINITY);
        let finding = get_only_finding(&made);
        assert_eq!(
            (get_line(finding), get_value(finding, "operands")),
            (find_line("subtract"), &json!(["inf", "-inf"]))
        );
        assert!(run(f32::INFINITY, 1.0).findings.is_empty());
    }
}

#[test]
fn a_nan_is_followed_through_local_private_and_integer_data() {
    for arch in ARCHS {
        for (kernel, parameter, stored_index) in [("banked", 17, 4), ("spilling", 3, 5)] {
            let mut data = [1f32; 16];
            data[5] = f32::NAN;
            let report = check_nan(
                Launch::new(arch, kernel, 16),
                &[Argument::buffer(&mut data), Argument::value(parameter)],
            );
            let finding = get_only_finding(&report);
            assert_eq!(get_value(finding, "loaded_from")["index"], json!([5]));
            assert_eq!(get_value(finding, "stored_to")["index"], json!([stored_index]));
        }
        let [mut input, mut output] = [[bf16::ONE; 16]; 2];
        input[9] = bf16::NAN;
        let arguments =
            [Argument::buffer(&mut input), Argument::buffer(&mut output), Argument::value(2f32)];
        let report = check_nan(Launch::new(arch, "shifted", 16), &arguments);
        assert_eq!(get_value(get_only_finding(&report), "loaded_from")["index"], json!([9]));
    }
}

#[test]
fn a_nan_is_followed_through_dpas() {
    for arch in ARCHS {
        let run = |a_value, b_value| {
            let (mut factors, mut c) = ([[bf16::ONE; 1024]; 2], [0.0; 128]);
            (factors[0][2 * 32 + 7], factors[1][7 * 32 + 3]) = (a_value, b_value);
            let arrays = &[describe_array(1, &factors[1], ValueType::Bf16, &[32, 32])];
            let launch = Launch { arrays, ..Launch::new(arch, "multiply", 16) };
            check_nan(launch, &list_multiply_arguments(&mut factors, &mut c, [8, 16, 0]))
        };
        let loaded = run(bf16::ZERO, bf16::NAN);
        let finding = get_only_finding(&loaded);
        assert_eq!(
            (&get_value(finding, "loaded_from")["index"], finding.count),
            (&json!([7, 3]), 8)
        );

        let made = run(bf16::ZERO, bf16::INFINITY);
        let finding = get_only_finding(&made);
        assert_eq!(
            (get_line(finding), get_value(finding, "operands")),
            (find_line("dpas"), &json!([0.0, "inf"]))
        );
    }
}

#[test]
fn only_a_stored_overflow_or_nan_is_reported() {
    for arch in ARCHS {
        let run = |value: f32, is_stored: i32| {
            let (mut input, mut output) = ([value; 16], [f16::ZERO; 16]);
            let arguments = [
                Argument::buffer(&mut input),
                Argument::buffer(&mut output),
                Argument::value(is_stored),
            ];
            check_nan(Launch::new(arch, "narrowing", 16), &arguments)
        };
        let report = run(70000.0, 1);
        let finding = get_only_finding(&report);
        assert_eq!(
            (get_line(finding), get_value(finding, "origin")),
            (find_line("narrow"), &json!("overflow"))
        );
        assert!(
            [run(65504.0, 1), run(70000.0, 0), run(f32::INFINITY, 1)]
                .iter()
                .all(|it| it.findings.is_empty())
        );

        let (mut input, mut output, mut indices) = ([f32::NAN; 16], [1f32; 16], [0i32; 16]);
        input[3] = 1.0;
        let arguments = [
            Argument::buffer(&mut input),
            Argument::buffer(&mut output),
            Argument::buffer(&mut indices),
        ];
        let report = check_nan(Launch::new(arch, "guarded", 16), &arguments);
        assert!(report.findings.is_empty(), "{report}");
        assert_eq!(indices[2..4], [-1, 0x7fc0_0000]);
    }
    assert!(!Checks::ALL.contains(Checks::NAN));
}

fn print_line(
    launch: Launch,
    comment: &str,
    options: PrintOptions,
    arguments: &[Argument],
) -> Printout {
    let sites = vec![format!("inspected.cl:{}", find_line(comment)).parse().unwrap()];
    let inspection =
        InspectionOptions { print: Some(PrintOptions { sites, ..options }), profile: None };
    Launch { inspection, ..launch }.run(arguments).1.print.unwrap()
}

const PRINT_ALL: PrintOptions =
    PrintOptions { sites: Vec::new(), groups: Vec::new(), value_type: None, limit: 100 };

#[test]
fn a_line_prints_its_results_in_the_selected_groups() {
    for arch in ARCHS {
        let print = |comment, options| {
            let (mut x, mut y, mut out) =
                (std::array::from_fn(|index| index as f32), [0.5f32; 64], [0f32; 64]);
            print_line(
                Launch::new(arch, "arithmetic", 64),
                comment,
                options,
                &[&mut x, &mut y, &mut out].map(Argument::buffer),
            )
        };
        let printout =
            print("subtract", PrintOptions { groups: vec!["2".parse().unwrap()], ..PRINT_ALL });
        let [record] = &printout.records[..] else { panic!("{printout}") };
        assert_eq!((record.work_group, record.value_type), ([2, 0, 0], ValueType::F32));
        assert_eq!(
            json!(record.values),
            json!([Vec::from_iter((32..48).map(|index| f64::from(index) - 0.5))])
        );

        let printout = print("subtract", PrintOptions { limit: 3, ..PRINT_ALL });
        let groups = Vec::from_iter(printout.records.iter().map(|record| record.work_group[0]));
        assert_eq!((groups, printout.omitted_count), (vec![0, 1, 2], 1));

        let printout =
            print("store result", PrintOptions { value_type: Some(ValueType::U32), ..PRINT_ALL });
        let store = printout.records.iter().find(|record| record.kind == "store").unwrap();
        assert_eq!(store.values.0[0][2], 3f32.to_bits());
    }
}

#[test]
fn a_2d_load_prints_its_block_as_in_memory() {
    let mut factors = [std::array::from_fn(|index| bf16::from_f32((index % 200) as f32)); 2];
    let (mut c, options) =
        ([0.0; 128], PrintOptions { value_type: Some(ValueType::Bf16), ..PRINT_ALL });
    let arguments = list_multiply_arguments(&mut factors, &mut c, [3, 16, 0]);
    let printout =
        print_line(Launch::new(Arch::Bmg, "multiply", 16), "load a", options, &arguments);
    let load = printout.records.iter().find(|record| record.kind == "load").unwrap();
    let get_row = |row| {
        Vec::from_iter(
            (0..16).map(|column| if row < 3 { f64::from(32 * row + column) } else { 0.0 }),
        )
    };
    assert_eq!(json!(load.values), json!(Vec::from_iter((0..8).map(get_row))));
}

#[test]
fn an_array_of_another_type_is_a_warning() {
    let list_rules = |value_type: ValueType| {
        let mut counts = [0u64; 16];
        let arrays = &[describe_array(0, &counts, value_type, &[16])];
        let arguments = [Argument::buffer(&mut counts), Argument::value(0), Argument::value(0)];
        let (report, _) =
            Launch { arrays, ..Launch::new(Arch::Bmg, "divergent", 16) }.run(&arguments);
        Vec::from_iter(report.findings.iter().map(|finding| (finding.rule, finding.severity)))
    };
    for value_type in [ValueType::I64, ValueType::F32, ValueType::I16] {
        assert_eq!(list_rules(value_type), [("argument-type", Severity::Warning)], "{value_type}");
    }
    for value_type in [ValueType::I32, ValueType::U32, ValueType::U8, ValueType::Bf16] {
        assert_eq!(list_rules(value_type), [], "{value_type}");
    }
}

#[test]
fn a_2d_load_that_is_always_outside_is_a_warning_unless_it_is_a_remainder() {
    let (mut factors, mut c) = ([[bf16::ONE; 1024]; 2], [0.0; 128]);
    let arguments = list_multiply_arguments(&mut factors, &mut c, [8, 16, 8]);
    let (report, _) = Launch::new(Arch::Bmg, "multiply", 16).run(&arguments);
    let finding = get_only_finding(&report);
    assert_eq!(
        (finding.rule, finding.severity, get_line(finding)),
        ("outside-surface", Severity::Warning, find_line("load a"))
    );

    for (y, finding_count) in [(4, 0), (8, 0), (4096, 1)] {
        let (mut surface, mut out) = ([0u32; 128], [0u32; 16]);
        let arguments = [
            Argument::buffer(&mut surface),
            Argument::buffer(&mut out),
            Argument::value(8),
            Argument::value(y),
        ];
        assert_eq!(
            Launch::new(Arch::Bmg, "two_tiles", 16).run(&arguments).0.findings.len(),
            finding_count,
            "y = {y}"
        );
    }
}
