//! Buffers that Intel's compiler reaches through surface states, by binding table or bindless.

use std::process::Command;

use xesim::runtime::{Argument, Executable, Grid, Options, Pointer};
use xesim::{Arch, toolchain};

const SOURCE: &str = "
    constant int squares[] = {0, 1, 4, 9};
    kernel void add(global const int* from, global int* to) {
        int i = get_global_id(0);
        to[i] = from[i] + squares[i & 3];
    }";

fn compile(arch: Arch, mode: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("add.cl"), SOURCE).unwrap();
    let mut ocloc = Command::new(toolchain::ocloc().unwrap());
    ocloc.current_dir(&folder).args(["compile", "-q", "-file", "add.cl", "-o", "add.zebin"]);
    ocloc.args(["-device", arch.ocloc_device(), "-force_stos_opt", "-stateful_address_mode", mode]);
    assert!(ocloc.status().unwrap().success());
    std::fs::read(folder.path().join("add.zebin")).unwrap()
}

#[test]
fn stateful_and_bindless_buffers_are_reached_at_their_offsets() {
    for (arch, mode, evidence) in [
        (Arch::Pvc, "bindful", "bti_value"),
        (Arch::Bmg, "bindful", "bti_value"),
        (Arch::Bmg, "bindless", "bindless"),
        (Arch::Ptl, "bindless", "bindless"),
    ] {
        let zebin = compile(arch, mode);
        assert!(String::from_utf8_lossy(&zebin).contains(evidence), "{arch} is not {mode}");
        let mut from: Vec<i32> = (0..70_000).collect();
        let mut to = [0; 64];
        let arguments =
            [Pointer::to(&mut from[..]).at(4 * 69_936).into(), Argument::buffer(&mut to)];
        let executable = Executable::load(&zebin).unwrap();
        let kernel = executable.kernel(None).unwrap();
        let report = kernel.launch(&Grid::new([64]), &arguments, &Options::default()).unwrap();
        assert!(report.findings.is_empty(), "{arch} {mode}: {report}");
        assert_eq!(
            to,
            std::array::from_fn(|i| (69_936 + i + (i & 3).pow(2)) as i32),
            "{arch} {mode}"
        );
    }
}
