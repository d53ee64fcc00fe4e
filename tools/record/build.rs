//! Links against the OpenCL loader that a driver's package brings, with no development package.
//! A machine that has none gets the one in Intel's toolchain.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, os};

const LOADER: &str = "libOpenCL.so.1";

fn path_from(command: &mut Command) -> Option<PathBuf> {
    let done = command.stderr(Stdio::inherit()).output().ok()?;
    let path = PathBuf::from(String::from_utf8(done.stdout).ok()?.trim());
    path.is_absolute().then_some(path)
}

fn main() {
    let loader = path_from(Command::new("cc").arg(format!("-print-file-name={LOADER}")))
        .or_else(|| {
            Some(path_from(&mut Command::new("../intel-toolchain"))?.join("lib").join(LOADER))
        })
        .expect("no OpenCL loader: install your GPU's OpenCL driver");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let link = out.join("libOpenCL.so");
    let _ = fs::remove_file(&link);
    os::unix::fs::symlink(&loader, link).expect("OUT_DIR is writable");
    println!("cargo::rustc-link-search={}", out.display());
    println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{}", loader.with_file_name("").display());
    println!("cargo::rerun-if-changed={}", loader.display());
}
