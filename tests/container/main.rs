//! Kernels in SYCL executables and libraries, which the host's C compiler links here.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod sycl;

use std::fs;
use std::path::Path;
use std::process::Command;

use sycl::{Image, link};
use xesim::Arch::{Bmg, Pvc};
use xesim::container::Container;
use xesim::container::Target::{Native, Other, Spirv};
use xesim::zebin::Module;

const SHARED: &[&str] = &["-shared", "-fPIC"];

fn read_zebin(name: &str) -> Vec<u8> {
    fs::read(format!("tests/run/kernels/bin/{name}.zebin")).unwrap()
}

fn create_archive(members: &[Vec<u8>]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for member in members {
        archive.extend(format!("{:48}{:<10}`\n", "member/", member.len()).bytes());
        archive.extend(member);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

/// A SPIR-V header, and an `OpEntryPoint Kernel` for each name.
fn create_spirv(names: &[&str]) -> Vec<u8> {
    let mut bytes = [0x0723_0203u32, 0x1_0000, 0, 9, 0].map(u32::to_le_bytes).concat();
    for name in names {
        let name_words = name.len() / 4 + 1;
        bytes.extend([(3 + name_words as u32) << 16 | 15, 6, 1].map(u32::to_le_bytes).concat());
        bytes.extend(name.bytes().chain([0; 4]).take(4 * name_words));
    }
    bytes
}

/// `tile.bmg`, with the graphics version of Alchemist.
fn create_alchemist_zebin() -> Vec<u8> {
    let (mut bytes, note) = (read_zebin("tile.bmg"), b"\x06\0\0\0IntelGT\0");
    let offset = bytes.windows(note.len()).position(|window| window == note).unwrap() + note.len();
    bytes[offset..][..4].copy_from_slice(&(12u32 << 22 | 55 << 14).to_le_bytes());
    bytes
}

fn create_images(version: u16) -> Vec<Image> {
    let archive = create_archive(&[read_zebin("launch.pvc"), read_zebin("launch.bmg")]);
    let spirv = create_spirv(&["_ZTS5ScaleIfE", "_ZTS5ScaleIdE", "tile"]);
    let images = [
        ("spir64_gen", zstd::encode_all(&*archive, 1).unwrap()),
        ("spir64_gen", read_zebin("tile.bmg")),
        ("spir64_gen", create_alchemist_zebin()),
        ("spir64", spirv),
        ("spir64", create_spirv(&[])),
        ("nvptx64", b"not for Intel".into()),
    ];
    images.map(|(target, bytes)| Image { version, ..Image::new(target, bytes) }).into()
}

/// Returns the exit status, and standard output followed by standard error.
fn run_xesim(command: &str, file: &Path, options: &str) -> (i32, String) {
    let mut xesim = Command::new(env!("CARGO_BIN_EXE_xesim"));
    let output = xesim.arg(command).arg(file).args(options.split_whitespace()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[test]
fn every_link_mode_and_descriptor_version_gives_the_same_kernels() {
    let link_modes: [&[&str]; _] = [
        SHARED,
        &["-pie", "-fPIE", "-s"],
        &["-no-pie", "-fno-PIE"],
        &["-Wl,-z,pack-relative-relocs"],
    ];
    let mut expected = Module::parse(&read_zebin("launch.bmg")).unwrap().kernels.len();
    expected += ["Scale<float>", "Scale<double>", "tile"].len();
    for (flags, version) in link_modes.into_iter().zip([3, 2, 1, 3]) {
        let container = Container::open(link(&create_images(version), flags)).unwrap();
        let kernels: Vec<_> = container.list_kernels().collect();
        assert_eq!(kernels.len(), expected, "{flags:?}");
        assert!(kernels.contains(&("axpy", vec![Native(Pvc), Native(Bmg)])));
        assert!(kernels.contains(&("tile", vec![Native(Bmg), Other, Spirv])));
        assert!(kernels.contains(&("_ZTS5ScaleIfE", vec![Spirv])));
        for (kernel, arch, file) in [
            ("axpy", None, "launch.bmg"),
            ("axpy", Some(Pvc), "launch.pvc"),
            ("tile", None, "tile.bmg"),
        ] {
            let build = container.extract_zebin(Some(kernel), arch, "").unwrap();
            assert!(build.zebin == read_zebin(file), "{file} with {flags:?}");
        }
    }
}

#[test]
fn commands_list_disassemble_and_run_a_librarys_kernels() {
    let library = link(&create_images(3), SHARED);
    let (status, table) = run_xesim("disasm", &library, "");
    assert_eq!(status, 0, "{table}");
    let get_row =
        |name| table.lines().find(|line| line.ends_with(name)).unwrap().split_whitespace();
    assert_eq!(get_row(" Scale<float>").nth(1), Some("spirv"));
    assert_eq!(get_row(" tile").nth(1), Some("bmg,other,spirv"));

    let id = get_row(" axpy").next().unwrap();
    let zebin = Path::new("tests/run/kernels/bin/launch.pvc.zebin");
    assert_eq!(
        run_xesim("disasm", &library, &format!("--kernel {id} --arch pvc")),
        run_xesim("disasm", zebin, "--kernel axpy")
    );
    let arguments = "--global 32 --arg zeros:f32:32 --arg zeros:f32:32 --arg f32:1 --arg i32:32";
    let (status, text) = run_xesim("run", &library, &format!("--kernel {id} {arguments}"));
    assert_eq!((status, text.as_str()), (0, "kernel `axpy` on bmg has no findings\n"));

    for (options, causes) in [
        ("", ["name a kernel with --kernel", "axpy"]),
        ("--kernel axp", ["no kernel is named `axp`", "axpy"]),
        ("--kernel Scale", ["`Scale` matches 2 kernels", "Scale<double>"]),
        ("--kernel axpy --arch ptl", ["code for pvc, bmg", "ptl was asked for"]),
        ("--kernel axpy --options -DN", ["apply only to SPIR-V", "compiled for bmg"]),
    ] {
        let (status, text) = run_xesim("run", &library, &format!("--global 1 {options}"));
        assert!(status == 2 && causes.iter().all(|cause| text.contains(cause)), "{text}");
    }
}

#[test]
fn unusable_files_are_refused_with_the_cause() {
    let get_error = |bytes| Container::parse(bytes).err().unwrap().to_string();
    let link_image = |image, flags| fs::read(link(&[image], flags)).unwrap();
    let truncate = |mut bytes: Vec<u8>| bytes.drain(..bytes.len() - 6).collect::<Vec<_>>();
    let (tile, spirv) = (read_zebin("tile.bmg"), create_spirv(&["a_kernel"]));
    let compressed = zstd::encode_all(&*tile, 1).unwrap();
    for (image, cause) in [
        (Image::new("spir64", create_spirv(&[])), "with no SYCL kernel"),
        (Image::new("spir64", truncate(spirv.clone())), "image 0: malformed SPIR-V"),
        (Image::new("spir64_gen", truncate(tile)), "image 0: the binary is truncated"),
        (Image::new("spir64_gen", truncate(compressed)), "image 0: cannot decompress"),
        (Image { version: 4, ..Image::new("spir64", spirv.clone()) }, "has version 4"),
    ] {
        let error = get_error(link_image(image, SHARED));
        assert!(error.contains(cause), "{error}");
    }
    let image = Image::new("spir64", spirv);
    assert!(get_error(link_image(image.clone(), &["-c"])).contains("object file"));
    assert!(get_error(link_image(image, SHARED)[..4096].into()).contains("truncated"));
}

#[test]
fn corruption_never_panics() {
    let images = [Image::new("spir64", create_spirv(&["_ZTS5ScaleIfE"]))];
    let flags = ["-shared", "-fPIC", "-nostdlib", "-s", "-Wl,-z,noseparate-code,-z,norelro"];
    let (original, mut random) =
        (fs::read(link(&images, &flags)).unwrap(), fastrand::Rng::with_seed(1));
    let accepted = (0..20_000).filter(|_| {
        let mut bytes = original.clone();
        for _ in 0..4 {
            let word = [0, u64::MAX, 1 << 63, random.u64(..4096)][random.usize(..4)];
            bytes[random.usize(..original.len() / 8) * 8..][..8]
                .copy_from_slice(&word.to_le_bytes());
        }
        Container::parse(bytes).is_ok()
    });
    assert!((1000..19_000).contains(&accepted.count()));
}
