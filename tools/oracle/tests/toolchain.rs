//! Finding and running Intel's compiler.

use std::fs;
use std::process::Command;

use xesim::zebin::Module;
use xesim::{Arch, toolchain};

const KERNEL: &str = "kernel void one(global int *p) { *p = 1; }";

#[test]
fn a_source_keeps_its_name_its_includes_and_its_warnings() {
    let folder = tempfile::Builder::new().prefix("my kernels é").tempdir().unwrap();
    let source = folder.path().join("a kernel.cl");
    fs::write(folder.path().join("value.h"), "#define VALUE (OPTION + 1)\n").unwrap();
    let text = "#include \"value.h\"\nkernel void k(global int *p) {\n*p == 0;\n*p = VALUE; }";
    fs::write(&source, text).unwrap();

    let build = toolchain::build(&source, Arch::Ptl, "-DOPTION=2").unwrap();
    assert!(build.log.starts_with(&format!("{}:3:4: warning", source.display())), "{}", build.log);
    let module = Module::parse(&build.zebin).unwrap();
    assert_eq!(module.arch, Arch::Ptl);
    let kernel = module.kernel("k").unwrap();
    let offsets = 0..module.code(kernel).len() as u64;
    let mut lines = offsets.filter_map(|offset| module.source_line(kernel.section, offset));
    assert!(lines.any(|line| line.directory.join(&line.file) == source && line.line == 4));

    let error = toolchain::compile(&source, Arch::Ptl, "").unwrap_err().to_string();
    assert!(error.contains("undeclared identifier 'OPTION'"), "{error}");
}

#[test]
fn spirv_is_known_by_its_contents() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("one.cl"), KERNEL).unwrap();
    let mut ocloc = Command::new(toolchain::ocloc().unwrap());
    ocloc.args(["-q", "-file", "one.cl", "-device", "pvc", "-spv_only", "-o", "module"]);
    assert!(ocloc.current_dir(&folder).status().unwrap().success());
    let zebin = toolchain::compile(folder.path().join("module"), Arch::Bmg, "").unwrap();
    let module = Module::parse(&zebin).unwrap();
    assert_eq!((module.arch, module.kernels[0].name.as_str()), (Arch::Bmg, "one"));
}

#[test]
fn the_drivers_load_into_a_program_and_its_children() {
    let drivers = toolchain::drivers().unwrap();
    for driver in [&drivers.opencl, &drivers.level_zero] {
        let name = driver.file_name().unwrap().to_str().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", "cat /proc/self/maps; true"]);
        shell.env("LD_LIBRARY_PATH", driver.parent().unwrap());
        let output = shell.env("LD_PRELOAD", name).env("LD_BIND_NOW", "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(name), "{output:?}");
    }
}
