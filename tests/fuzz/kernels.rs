//! Planted faults are found, shrunk and repeated. The smallest launches are worked out by hand.

use std::time::Duration;

use serde_json::{Value, json};
use xesim::fuzz::kernel::{Campaign, Launch};
use xesim::zebin::Module;

use crate::{assert_refused, json, shell};

const PLANTED: &str = "tests/fuzz/kernels/bin/planted.bmg.zebin";
/// Sizes that the sound kernel can take.
const SIZES: &str = "--let m=1..100 --let n=32..300:2 --let 'ld=round_up(n,8)..n+64:8'";
const USUAL: &str = "--let m=8,16,64 --let n=32,64,256 --let ld=n";
const MATRIX: &str = "zeros:u16:{m}x{ld}";

fn fuzz(kernel: &str, variables: &str, matrix: &str) -> String {
    format!(
        "xesim fuzz {PLANTED} --kernel {kernel} {variables} --cases 300 \
         --global '{{round_up(n, 16)}},{{ceil_div(m, 8)}}' --arg '{matrix}' --arg zeros:u16:16 \
         --arg 'i32:{{m}}' --arg 'i32:{{n}}' --arg 'i32:{{ld}}'"
    )
}

/// Each kind's rule and smallest values, once its command has repeated it.
#[track_caller]
fn finds(line: &str) -> Value {
    let summary = json(line, 1);
    let repeated = summary["finds"].as_array().unwrap().iter().map(|find| {
        let report = json(find["command"].as_str().unwrap(), 1);
        assert!(report["findings"].as_array().unwrap().contains(&find["finding"]), "{find}");
        json!([find["finding"]["rule"], find["values"]])
    });
    repeated.collect()
}

#[test]
fn powers_of_two_hide_every_fault() {
    for kernel in ["dense", "too_tall", "realigned", "halves", "cache", "unguarded"] {
        let matrix = if kernel == "cache" { "zeros:u16:{m * 4096}x{ld}" } else { MATRIX };
        let summary = json(&fuzz(kernel, USUAL, matrix), 0);
        assert_eq!((&summary["launches"], &summary["finds"]), (&json!(9), &json!([])), "{kernel}");
    }
}

#[test]
fn a_sound_kernel_has_no_findings() {
    let (status, output, errors) = shell(&fuzz("sound", SIZES, MATRIX));
    assert_eq!((status, &*output), (0, ""));
    assert!(errors.starts_with("kernel `sound` on bmg has no findings in "), "{errors}");
}

#[test]
fn dense_rows_misalign_the_pitch_and_the_width() {
    let sizes = "--let m=1..100 --let n=32..300 --let ld=n";
    assert_eq!(
        finds(&fuzz("dense", sizes, MATRIX)),
        json!([
            ["pitch-alignment", {"m": 1, "n": 33, "ld": 33}],
            ["width-alignment", {"m": 1, "n": 33, "ld": 33}],
        ])
    );
}

#[test]
fn a_surface_of_whole_tiles_leaves_its_allocation() {
    assert_eq!(
        finds(&fuzz("too_tall", &SIZES.replace("m=1..", "m=16.."), MATRIX)),
        json!([["allocation", {"m": 17, "n": 32, "ld": 32}]])
    );
}

#[test]
fn a_pointer_offset_grows_the_width_past_the_pitch() {
    let (sizes, matrix) = (format!("{SIZES} --let at=0..128"), "zeros:u16:{m * ld + at}+{2 * at}");
    let smallest = json!({"m": 1, "n": 32, "ld": 32, "at": 1});
    assert_eq!(
        finds(&fuzz("realigned", &sizes, matrix)),
        json!([
            ["pitch-below-width", smallest],
            ["width-alignment", smallest],
            ["x-alignment", smallest],
        ])
    );
}

#[test]
fn an_offset_folded_into_the_base_misaligns_it() {
    let found = finds(&fuzz("halves", SIZES, MATRIX));
    let (rule, values) = (&found[0][0], &found[0][1]);
    assert_eq!(
        (rule, &values["m"], &values["ld"]),
        (&json!("base-alignment"), &json!(2), &json!(40))
    );
}

#[test]
fn a_tall_cache_passes_the_height_limit() {
    let sizes = "--let m=1..5000 --let n=32 --let ld=n";
    assert_eq!(
        finds(&fuzz("cache", sizes, "zeros:u16:{m * 4096}x{ld}").replace("ceil_div(m, 8)", "1")),
        json!([["height-max", {"m": 4097, "n": 32, "ld": 32}]])
    );
}

#[test]
fn an_ordinary_store_leaves_its_buffer() {
    assert_eq!(
        finds(&fuzz("unguarded", SIZES, MATRIX)),
        json!([["out-of-bounds", {"m": 1, "n": 34, "ld": 40}]])
    );
}

#[test]
fn the_printed_command_keeps_the_options_and_survives_the_shell() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::copy(PLANTED, directory.path().join("it's $a; *.zebin")).unwrap();
    let line = fuzz("dense", "--let m=1 --let n=32..40 --let ld=n", MATRIX)
        .replace(PLANTED, r#""it's \$a; *.zebin" --arch BMG --allow width-alignment,x-range"#);
    let within = |line: &str| shell(&format!("cd '{}' && {line}", directory.path().display()));
    let (status, command, errors) = within(&line);
    assert_eq!(
        (status, &*command),
        (
            1,
            "xesim run 'it'\\''s $a; *.zebin' --arch BMG --allow width-alignment --allow x-range \
             --kernel dense --global 48,1 --arg zeros:u16:1x33 --arg zeros:u16:16 --arg i32:1 \
             --arg i32:33 --arg i32:33\n"
        )
    );
    assert!(errors.contains("the smallest launch found has m=1, n=33, ld=33:"), "{errors}");
    let (status, _, again) = within(&command);
    assert_eq!((status, again.lines().next()), (1, errors.lines().next()));
}

#[test]
fn a_seed_gives_the_same_launches() {
    let run = |seed| json(&format!("{} --seed {seed}", fuzz("sound", SIZES, MATRIX)), 0);
    assert_eq!(run(1), run(1));
    assert_ne!(run(1)["launches"], run(2)["launches"]);
}

#[test]
fn expressions_follow_c() {
    let more = "--let 'a = 2 + 3 * -4' --let 'b=1<<2+1' --let 'c=(17-2-1)/4%2' --let 'd=0x10..=0x10' \
                --let 'e=max(a, min(b, 3))' --let 'f=round_up(-5, 4)' --let 'g=9,7,8'";
    let line = fuzz("too_tall", &format!("--let m=1 --let n=32 --let ld=n {more}"), MATRIX);
    assert_eq!(
        finds(&line)[0][1],
        json!({"m": 1, "n": 32, "ld": 32, "a": -10, "b": 8, "c": 1, "d": 16, "e": 3, "f": -4, "g": 7})
    );
}

#[test]
fn a_shape_of_no_rows_is_not_hexadecimal() {
    let line = fuzz("sound", "--let m=1 --let n=32 --let ld=n", "zeros:u16:{m - 1}x{ld}");
    assert_eq!(json(&line, 1)["finds"][0]["finding"]["value"], 0);
}

#[test]
fn mistakes_are_named() {
    let deep = format!("--let 'm={}1'", "(".repeat(2000));
    for (variables, cause) in [
        ("", "nothing varies"),
        ("--let 3m=1", "a name has letters"),
        ("--let m", "as in N=1..64"),
        ("--let m=1 --let m=2", "`m` is declared twice"),
        ("--let m=n --let n=1", "in `n`: no variable `n` is declared before it"),
        ("--let m=1..9:0", "the step of `m` is not positive"),
        ("--let m=9..1", "nothing ran"),
        ("--let m=0 --let n=32 --let ld=n", "nothing ran"),
        ("--let m=0 --let n=1/m", "with m=0: in `1/m`: it overflows, or divides by zero"),
        ("--let 'm=1<<63'", "it overflows"),
        ("--let 'm=(1'", "a `)` is missing"),
        ("--let 'm=1 2'", "`2` is left over"),
        ("--let 'm=sqrt(4)'", "the functions are"),
        ("--let m=1..", "a number or a variable is missing"),
        ("--let m=1 --let n=-32 --let ld=1", "with m=1, n=-32, ld=1: in the grid, -32 is out of"),
        (&deep, "longer than 1000 bytes"),
    ] {
        assert_refused(&fuzz("sound", variables, MATRIX), cause);
    }
    assert_refused(&fuzz("sound", USUAL, "zeros:u16:m"), "expressions go in braces");
    assert_refused(&fuzz("sound", USUAL, "zeros:u16:{m"), "lacks a `}`");
    assert_refused(&fuzz("sound", USUAL, "zeros:u16:1+{m}"), "points 8 bytes into a buffer of 2");
    assert_refused(&fuzz("missing", USUAL, MATRIX), "missing");
    assert_refused(&format!("xesim fuzz {PLANTED} --let n=1"), "--global");
    assert_refused(&format!("{} --trace t", fuzz("sound", USUAL, MATRIX)), "cannot be used with");
}

/// The second launch has 2^36 work-items, and would take an hour.
#[test]
fn the_time_limit_cuts_a_long_launch_short() {
    let module = Module::parse(&std::fs::read(PLANTED).unwrap()).unwrap();
    let arguments = ["zeros:u16:8x32", "zeros:u16:16", "i32:8", "i32:32", "i32:32"];
    let campaign = Campaign {
        sources: &Default::default(),
        fail_fast: false,
        module: &module,
        kernel: Some("sound"),
        variables: vec!["side=16,1<<18".parse().unwrap()],
        launch: Launch {
            global: "{side},{side}".into(),
            arguments: arguments.map(String::from).into(),
            ..Launch::default()
        },
        options: Default::default(),
        seed: 0,
        cases: u64::MAX,
        time_limit: Some(Duration::from_millis(500)),
    };
    let summary = campaign.run(&|_| {}).unwrap();
    assert_eq!(summary.launches, 1);
    assert_eq!(summary.slow_case.unwrap().values.to_string(), "side=262144");
}

const GATHER: &str = "xesim fuzz tests/fuzz/kernels/bin/gather.bmg.zebin --let n=1..40 --global '{n}' \
    --arg 'perm:i32:{n}:0..{2*n}' --arg 'full:i32:{2*n+1}:7' --arg 'zeros:i32:{n}' --arg 'i32:{spins}'";

/// One work-item spins for minutes.
#[test]
fn the_time_limit_cancels_the_first_launch_within_a_work_group() {
    let line = format!("{GATHER} --let spins=2000000000 --time-limit 0.3");
    assert_refused(&line, "with n=1, spins=2000000000: the first launch did not finish");
}

#[test]
fn the_lines_that_no_case_reached_are_listed() {
    let source = std::fs::read_to_string("tests/fuzz/kernels/gather.cl").unwrap();
    let spin_line = source.lines().position(|line| line.ends_with("// spin")).unwrap() + 1;
    let list_unreached = |spins| {
        json(&format!("{GATHER} --let spins={spins} --cases 30"), 0)["unreached_lines"].clone()
    };
    let expected = json!([{"file": "gather.cl", "line": spin_line}]);
    assert_eq!((list_unreached("0"), list_unreached("0,9")), (expected, json!([])));
}

#[test]
fn a_page_table_with_one_entry_too_many_is_found() {
    let line = format!("{GATHER} --let spins=0 --cases 30")
        .replace("perm:i32:{n}:0..{2*n}", "randint:i32:{n}:{2*n+1}:{2*n+2}");
    assert_eq!(finds(&line), json!([["out-of-bounds", {"n": 1, "spins": 0}]]));
}

#[test]
#[ignore = "needs Python with NumPy, and Intel's compiler"]
fn build_options_vary_and_a_wrong_result_is_shrunk() {
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join("gather.py");
    let functions = "def scaled(table, pool, out, spins, *, scale):\n    \
                         print('to standard error')\n    return {2: pool[table] * scale}\n\
                     def broken(*arguments):\n    return 1 / 0\n";
    std::fs::write(&script, functions).unwrap();
    let line = format!(
        "{} --let spins=0 --let scale=5,6 --options '-DSCALE={{scale}}' --cases 20 --reference {}",
        GATHER.replace("bin/gather.bmg.zebin", "gather.cl"),
        script.display()
    );
    let find = &json(&format!("{line}:scaled"), 1)["finds"][0];
    assert_eq!(find["values"], json!({"n": 1, "spins": 0, "scale": 6}));
    assert!(
        find["finding"]["message"].as_str().unwrap().ends_with("[0] is 35, expected 42"),
        "{find}"
    );
    let command = find["command"].as_str().unwrap();
    assert!(command.contains("--options '-DSCALE=6'") && !command.contains('{'), "{command}");
    assert_refused(&format!("{line}:broken"), "ZeroDivisionError");
}
