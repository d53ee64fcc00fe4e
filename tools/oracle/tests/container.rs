//! Images from Intel's compiler in a shared library, and SPIR-V with no kernel.

#[path = "../../../tests/container/sycl.rs"]
mod sycl;

use std::fs;
use std::process::Command;

use sycl::{Image, link};
use xesim::Arch::{Bmg, Ptl, Pvc};
use xesim::container::Container;
use xesim::container::Target::{Native, Other, Spirv};
use xesim::runtime::{Argument, Executable, Grid, Options};
use xesim::toolchain;
use xesim::zebin::Module;

const KERNEL: &str =
    "kernel void square(global int *p) { int i = get_global_id(0); p[i] = i * i; }";
const SPIRV_ONLY: &[&str] = &["-device", "pvc", "-spv_only"];

fn run_ocloc(source: impl AsRef<[u8]>, options: &[&str]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("source.cl"), source).unwrap();
    let mut ocloc = Command::new(toolchain::ocloc().unwrap());
    ocloc.args(["-q", "-file", "source.cl", "-o", "output"]).args(options);
    assert!(ocloc.current_dir(&directory).status().unwrap().success());
    fs::read(directory.path().join("output")).unwrap()
}

fn open_library(images: &[Image]) -> Container {
    Container::open(link(images, &["-shared", "-fPIC"])).unwrap()
}

/// Runs the kernel `square`, verifies its result, and returns its register count.
fn run_square(library: &Container, arch: xesim::Arch) -> u32 {
    let build = library.extract_zebin(Some("square"), Some(arch), "").unwrap();
    let executable = Executable::load(&build.zebin).unwrap();
    assert_eq!(executable.module().arch, arch);
    let (kernel, mut values) = (executable.kernel("square").unwrap(), [0i32; 4]);
    let arguments = [Argument::buffer(&mut values[..])];
    kernel.launch(&Grid::new([4]), &arguments, &Options::default()).unwrap();
    drop(arguments);
    assert_eq!(values, [0, 1, 4, 9]);
    kernel.info().registers
}

#[test]
fn an_archive_falls_back_to_its_spirv_and_options() {
    let spirv = run_ocloc(KERNEL, SPIRV_ONLY);
    let options =
        ["-spirv_input", "-device", "pvc,dg2", "-options", "-cl-intel-256-GRF-per-thread"];
    let library = open_library(&[Image::new("spir64_gen", run_ocloc(spirv, &options))]);
    let kernels: Vec<_> = library.list_kernels().collect();
    assert_eq!(kernels, [("square", vec![Native(Pvc), Other, Spirv])]);
    let default = library.extract_zebin(None, None, "").unwrap();
    assert_eq!(Module::parse(&default.zebin).unwrap().arch, Pvc);
    assert_eq!(run_square(&library, Bmg), 256);
}

#[test]
fn spirv_is_compiled_with_the_images_options_and_properties() {
    let image = Image::new("spir64", run_ocloc(KERNEL, SPIRV_ONLY));
    let options = "-ftarget-register-alloc-mode=pvc:-ze-opt-large-register-file";
    let library = open_library(&[Image { options, ..image.clone() }]);
    assert_eq!([Pvc, Bmg].map(|arch| run_square(&library, arch)), [256, 128]);
    let library = open_library(&[Image { property: ("sycl-grf-size", 256), ..image }]);
    assert_eq!(run_square(&library, Bmg), 256);
}

#[test]
fn imported_functions_are_linked_from_other_images() {
    let sources = [
        "int multiply(int a, int b) { return a * b; }",
        "int get_square(int);
        kernel void square(global int *p) { p[get_global_id(0)] = get_square(get_global_id(0)); }",
        "int multiply(int, int); int get_square(int x) { return multiply(x, x); }",
    ];
    let images = sources.map(|source| Image::new("spir64", run_ocloc(source, SPIRV_ONLY)));
    run_square(&open_library(&images), Bmg);
}

#[test]
fn spirv_with_no_kernel_is_not_malformed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, run_ocloc("int increment(int x) { return x + 1; }", SPIRV_ONLY)).unwrap();
    let executable = Executable::load(&toolchain::compile(&file, Ptl, "").unwrap()).unwrap();
    assert_eq!(executable.kernel(None).err().unwrap().to_string(), "the binary has no kernel");
}
