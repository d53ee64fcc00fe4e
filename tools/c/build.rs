//! Gives the shared library the name that `install` gives its file.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg=-Wl,-soname,libxesim.so.0");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
