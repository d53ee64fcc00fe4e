//! Links the programs that call OpenCL against the loader in Intel's toolchain.

use std::process::{Command, Stdio};

fn main() {
    let setup = Command::new("../intel-toolchain").stderr(Stdio::inherit()).output();
    let setup = setup.expect("tools/intel-toolchain starts");
    assert!(setup.status.success(), "tools/intel-toolchain failed");
    let libraries = format!("{}/lib", String::from_utf8_lossy(&setup.stdout).trim());
    println!("cargo::rustc-link-search={libraries}");
    println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{libraries}");
    println!("cargo::rerun-if-changed={libraries}/libOpenCL.so.1");
}
