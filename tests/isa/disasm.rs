use std::process::{Command, Output, Stdio};

use xesim::zebin::Module;

const GEMM: &str = "opencl/bin/gemm.bmg.zebin";

fn disasm(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
    command.arg("disasm").args(args);
    command
}

/// The exit status, output and errors.
fn run(args: &[&str]) -> (i32, String, String) {
    let Output { status, stdout, stderr } = disasm(args).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn lists_a_kernel_with_its_arguments_source_lines_and_2d_messages() {
    let (status, listing, errors) = run(&[GEMM, "--kernel", "gemm_bf16"]);
    assert_eq!((status, errors.as_str()), (0, ""));
    assert!(listing.starts_with("// kernel gemm_bf16: bmg, SIMD 16, "));
    assert_eq!(listing.matches("// kernel ").count(), 1);
    for part in [
        "//   argument 2: float* c (buffer)\n//   argument 3: int m (4-byte value)\n",
        "dpas.8x8 (16|M0)",
        "// gemm.cl:",
        ": 2D load, d16, VNNI, ",
        ": 2D store, d32, 8 registers",
    ] {
        assert!(listing.contains(part), "{part} is missing");
    }
}

#[test]
fn lists_every_kernel_and_defines_each_label() {
    for arch in xesim::Arch::SIMULATED {
        let file = format!("opencl/bin/gemm.{arch}.zebin");
        let (status, listing, _) = run(&[&file]);
        assert_eq!(status, 0);
        assert!(listing.matches("// kernel gemm_").count() >= 4);
        for kernel in listing.split("// kernel ").skip(1) {
            let labels = kernel.split_whitespace().filter(|word| {
                word.strip_prefix('L').is_some_and(|offset| offset.parse::<i64>().is_ok())
            });
            assert!(
                labels.map(|label| assert!(kernel.contains(&format!("\n{label}:\n")))).count() > 0
            );
        }
    }
}

#[test]
fn unusable_input_is_named() {
    for (args, cause) in [
        (&["missing.zebin"][..], "missing.zebin: "),
        (&["Cargo.toml"], "Cargo.toml: not a zebin"),
        (&[GEMM, "--kernel", "gem"], "no kernel is named `gem`; the binary has gemm_"),
        (&[GEMM, "--arch", "pvc"], "holds code for bmg"),
    ] {
        let (status, listing, errors) = run(args);
        assert_eq!((status, listing.as_str()), (2, ""));
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn damaged_code_is_marked_and_the_rest_still_listed() {
    let mut bytes = std::fs::read(GEMM).unwrap();
    let module = Module::parse(&bytes).unwrap();
    let code = module.code(module.kernel("gemm_bf16").unwrap());
    let start = bytes.windows(code.len()).position(|window| window == code).unwrap();
    bytes[start] = 0x7f;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();

    let (status, listing, errors) = run(&[file.path().to_str().unwrap()]);
    assert_eq!(status, 2);
    assert!(listing.contains("/* 0x0000 */ // not an instruction: 0x7f is not a valid opcode"));
    assert!(
        listing.contains("dpas.8x8") && errors.contains("1 of its instructions did not decode")
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut child = disasm(&[GEMM]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
