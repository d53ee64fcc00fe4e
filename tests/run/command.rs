//! `xesim run`, as scripts use it.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use xesim::data::{Array, ArrayFile};
use zerocopy::IntoBytes;

struct Ended {
    code: i32,
    out: String,
    err: String,
}

/// Runs a test binary from the repository's root, with the words of `line`.
fn run(binary: &str, line: &str) -> Ended {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env_remove("CLICOLOR_FORCE");
    command.args(["run", &format!("tests/run/kernels/bin/{binary}.zebin")]).args(line.split(' '));
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Ended { code: output.status.code().unwrap(), out, err }
}

fn saved(path: &Path) -> Array {
    path.to_str().unwrap().parse::<ArrayFile>().unwrap().read().unwrap()
}

#[test]
fn a_clean_run_saves_type_and_shape() {
    let folder = tempfile::tempdir().unwrap();
    let y = folder.path().join("y.npy");
    let arguments = "--arg tests/run/arrays/f32.npy \
        --arg tests/run/arrays/fortran.npy --arg f32:1.5 --arg i32:24";
    let ended = run(
        "launch.bmg",
        &format!(
            "--kernel axpy --global 32 --local 16 {arguments} --save 1={} --json",
            y.display()
        ),
    );
    let report: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!((ended.code, ended.err.as_str()), (0, ""));
    assert_eq!(report["findings"], Value::Array(Vec::new()));
    assert!(report["kernel_seconds"].as_f64().unwrap() > 0.0);
    let expected: [f32; 24] = std::array::from_fn(|i| 2.5 * i as f32);
    assert_eq!((saved(&y).shape(), saved(&y).bytes()), (&[2, 3, 4][..], expected.as_bytes()));
}

#[test]
fn a_structure_holds_a_buffer_that_can_be_saved() {
    let folder = tempfile::tempdir().unwrap();
    let [out, data] = ["out.bin", "data.safetensors"].map(|name| folder.path().join(name));
    let line = format!(
        "--kernel values --global 1 --arg zeros:i64:8 --arg i8:-1 --arg u16:0xffff --arg i64:3 \
         --arg f64:0 --arg i32:1,2,3,4 --arg struct:i8:9;zeros:i32:3+4;i32:1 --arg @0 \
         --save 0={} --save 6.1={}",
        out.display(),
        data.display()
    );
    assert_eq!(run("launch.pvc", &line).code, 0);
    assert_eq!(saved(&out).bytes(), [-1i64, 65535, 3, 0, 41, 9, 0, 0].as_bytes());
    assert_eq!(saved(&data).bytes(), [0, 77, 0].as_bytes());
}

const BAD_PITCH: &str =
    "--global 32 --local 16 --arg zeros:u32:8x18 --arg zeros:u32:32 --arg i32:72";

#[test]
fn a_finding_reads_like_a_compilers_error() {
    let ended = run("tile.bmg", BAD_PITCH);
    assert_eq!((ended.code, ended.out.as_str()), (1, ""));
    insta::assert_snapshot!(ended.err);
}

#[test]
fn json_names_the_rule_and_field_and_the_rule_can_be_waived() {
    let ended = run("tile.bmg", &format!("{BAD_PITCH} --json"));
    let finding = &serde_json::from_str::<Value>(&ended.out).unwrap()["findings"][0];
    assert_eq!(ended.code, 1);
    assert_eq!([&finding["severity"], &finding["field"]], ["error", "pitch_bytes"]);
    assert_eq!([&finding["value"], &finding["count"], &finding["source"]["line"]], [72, 2, 6]);
    let rule = finding["rule"].as_str().unwrap();
    assert_eq!(run("tile.bmg", &format!("{BAD_PITCH} --allow {rule}")).code, 0);
}

#[test]
fn unusable_input_exits_2_with_its_cause() {
    let buffers = "--global 16 --arg zeros:u32:128 --arg zeros:u32:16";
    for (rest, cause) in [
        ("--json", "takes 3 arguments, and was given 2"),
        ("--arg f32:64", "(`int pitch`) is no f32"),
        ("--arg missing.npy", "missing.npy: No such file"),
        ("--arg i32:64 --save 2=c.npy", "argument 2 is not a buffer"),
        ("--arg i32:64 --save 3=c.npy", "no argument 3"),
        ("--arg i32:64 --save 1=missing/c.npy", "missing/c.npy: No such file"),
        ("--arg i32:64 --allow pitch", "no rule is named `pitch`"),
        ("--arg i32:64 --options -O2", "only to OpenCL C"),
    ] {
        let ended = run("tile.bmg", &format!("{buffers} {rest}"));
        assert_eq!((ended.code, ended.out.as_str()), (2, ""), "{rest}");
        assert!(ended.err.contains(cause), "{}", ended.err);
    }
}

#[test]
fn an_unwritten_buffer_must_be_written_whole_and_before_it_is_read() {
    let axpy = |x: &str, count: u32| {
        let arguments =
            format!("--arg {x}:f32:24 --arg zeros:f32:24 --arg f32:2 --arg i32:{count}");
        run("launch.bmg", &format!("--kernel axpy --global 32 --local 16 --check all {arguments}"))
    };
    assert_eq!([axpy("zeros", 24).code, axpy("uninit", 0).code], [0, 0]);
    let read = axpy("uninit", 24);
    assert!((read.out + &read.err).contains("data from an unwritten part of argument 0"));

    let copy = |count: u32| {
        let arguments = "--arg zeros:f32:512 --arg zeros:f32:512 --arg uninit:f32:512";
        let line = format!("--kernel axpy --global {count} --local 1 --check all {arguments}");
        run("../../../../benches/kernels/bin/simple.bmg", &line)
    };
    assert_eq!(copy(512).code, 0);
    let partial = copy(511);
    assert_eq!(partial.code, 1);
    assert!((partial.out + &partial.err).contains("4 of the 2048 bytes of argument 2"));
}

#[test]
fn an_array_is_an_image() {
    let directory = tempfile::tempdir().unwrap();
    let [texels, color] = ["texels.npy", "color.npy"].map(|name| directory.path().join(name));
    let launch = |image: &str| {
        let outputs = format!("--save 0={} --save 1={}", texels.display(), color.display());
        run("picture.bmg", &format!("--global 1 --arg {image} --arg zeros:f32:4 {outputs}"))
    };
    let ended = launch("image:unorm:random:u8:3x5x2");
    assert_eq!(ended.code, 0, "{}", ended.err);
    let [red, green] = [0, 1].map(|index| f32::from(saved(&texels).bytes()[index]) / 255.0);
    assert_eq!(saved(&color).bytes(), [red, green, 0.0, 1.0].as_bytes());
    for (image, cause) in [
        ("image:zeros:u8:3x5x3", "1, 2 or 4 channels; the shape is [3, 5, 3]"),
        ("image:unorm:zeros:u32:3x5", "which is no unorm format"),
        ("image:zeros:u8:1x20000", "each length must be from 1 to [16384, 16384]"),
        ("zeros:u8:3x5", "takes an image, and was given a buffer"),
    ] {
        let ended = launch(image);
        assert!(ended.code == 2 && ended.err.contains(cause), "{}", ended.err);
    }
}

#[test]
fn expect_and_profile_give_their_status_and_json() {
    let launch = "--kernel axpy --global 32 --arg tests/run/arrays/f32.npy --arg zeros:f32:24 --arg f32:1.5 --arg i32:24";
    let run_with = |options: &str| {
        run("launch.bmg", &format!("{launch} --expect 1=tests/run/arrays/{options}"))
    };
    let ended = run_with("f32.npy --profile --json");
    let report: Value = serde_json::from_str(&ended.out).unwrap();
    let (values, totals) = (&report["findings"][0]["values"], &report["profile"]["totals"]);
    assert_eq!((ended.code, &values["wrong_count"]), (1, &23.into()));
    assert_eq!([&values["actual"], &values["expected"]], [1.5, 1.0]);
    assert_eq!([&totals["global_bytes_read"], &totals["global_bytes_written"]], [192, 96]);
    assert_eq!(run_with("f32.npy --rtol 0.5").code, 0);

    for (options, cause) in
        [("scalar.npy", "it is f32 [24], but the file has"), ("f32.npy --atol nan", "finite")]
    {
        let ended = run_with(options);
        assert!(ended.code == 2 && ended.err.contains(cause), "{}", ended.err);
    }
}
