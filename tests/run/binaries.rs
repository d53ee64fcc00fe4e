//! Zebins, and files that are not.

use xesim::Arch;
use xesim::runtime::Executable;
use xesim::zebin::{Error, Module};

use crate::{assert_refused, fixture, zebin};

#[test]
fn chips_and_signatures_are_the_compilers() {
    for arch in [Arch::Pvc, Arch::Bmg, Arch::Ptl] {
        let module = Module::parse(&zebin(&format!("launch.{arch}"))).unwrap();
        let kernel = |name| module.kernel(name).unwrap();
        assert_eq!(module.arch, arch);
        assert_eq!(kernel("axpy").to_string(), "axpy(float* x, float* y, float a, int n)");
        assert_eq!(kernel("locals").to_string(), "locals(int* out, local char* a, local int* b)");
        assert_eq!(kernel("fixed").required_group_size, Some([16, 2, 1]));
        assert_refused(module.kernel(None), "has axpy, ids,");
        assert_refused(module.kernel("saxpy"), "no kernel is named `saxpy`");
    }
}

#[test]
fn instructions_lead_to_their_own_kernels_lines() {
    let module = Module::parse(&zebin("launch.bmg")).unwrap();
    let source = std::fs::read_to_string(fixture("kernels/launch.cl")).unwrap();
    for (kernel, text) in
        [("axpy", "y[i] += a * x[i]"), ("ids_in_call", "depth - 1"), ("locals", "own[j]")]
    {
        let kernel = module.kernel(kernel).unwrap();
        let line = source.lines().position(|line| line.contains(text)).unwrap() as u32 + 1;
        let offsets = (0..module.code(kernel).len() as u64).step_by(8);
        let mut places = offsets.filter_map(|offset| module.source_line(kernel.section, offset));
        assert!(places.any(|at| at.line == line && at.file.ends_with("launch.cl")), "{kernel}");
    }
}

#[test]
fn every_truncation_is_called_one() {
    let bytes = zebin("tile.bmg");
    for len in 4..bytes.len() {
        assert!(matches!(Module::parse(&bytes[..len]), Err(Error::Truncated { .. })), "{len}");
    }
}

#[test]
fn foreign_files_are_named() {
    let mut host = zebin("tile.bmg");
    host[18] = 62;
    assert_refused(Module::parse(&host), "host's CPU");
    assert_refused(Module::parse(b""), "empty");
    assert_refused(Module::parse(b"\x03\x02\x23\x07\0\0"), "SPIR-V");
    assert_refused(Module::parse(b"CTNI\0\0\0\0"), "patch-token");
    assert_refused(Module::parse(b"kernel void f() {}"), "not an ELF file");
}

/// A BMG binary that claims another graphics version.
fn relabelled(major: u32, minor: u32) -> Vec<u8> {
    let mut bytes = zebin("tile.bmg");
    let note = b"\x06\0\0\0IntelGT\0";
    let at = bytes.windows(note.len()).position(|window| window == note).unwrap() + note.len();
    bytes[at..at + 4].copy_from_slice(&(major << 22 | minor << 14).to_le_bytes());
    bytes
}

#[test]
fn other_chips_are_named() {
    assert_refused(Executable::load(&relabelled(12, 55)), "graphics version 12.55");
    assert_refused(Executable::load(&relabelled(40, 1)), "graphics version 40.1");
    assert_refused(Module::parse_for(&zebin("tile.bmg"), Some(Arch::Pvc)), "code for bmg; pvc was");
}

#[test]
fn an_archive_gives_the_chip_asked_for() {
    let mut archive = b"!<arch>\n".to_vec();
    for member in [zebin("launch.pvc"), relabelled(12, 55), b"IR".into(), zebin("tile.bmg")] {
        archive.extend(
            format!("{:16}{:12}{:6}{:6}{:8}{:<10}`\n", "a/", "0", "0", "0", "644", member.len())
                .bytes(),
        );
        archive.extend(member);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    assert_eq!(Module::parse_for(&archive, Some(Arch::Bmg)).unwrap().kernels[0].name, "tile");
    assert_refused(Module::parse(&archive), "code for pvc, bmg; name one");
}

#[test]
fn damage_is_refused_or_harmless() {
    let (original, mut random) = (zebin("tile.bmg"), fastrand::Rng::with_seed(1));
    let loaded = (0..3000).filter_map(|_| {
        let mut bytes = original.clone();
        for _ in 0..3 {
            bytes[random.usize(..original.len())] =
                [0, 0xff, b'9', random.u8(..)][random.usize(..4)];
        }
        let executable = Executable::load(&bytes).ok()?;
        executable.module().source_line(executable.kernel(None).ok()?.info().section, 0x100)
    });
    assert!((100..2900).contains(&loaded.count()));
}
