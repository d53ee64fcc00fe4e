//! The checked-in kernel binaries were built from the sources beside them.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

const REMEDY: &str = "run tools/build-kernels";

/// The OpenCL files under `folder` that ask to be built.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "cl")
            && fs::read_to_string(&path).unwrap().lines().any(|line| line.starts_with("// chips:"))
        {
            found.push(path);
        }
    }
    found
}

#[test]
fn sources_and_binaries_have_their_recorded_hashes() {
    let sources =
        ["benches", "opencl", "tests", "tools"].map(|folder| sources(Path::new(folder))).concat();
    assert!(sources.iter().any(|source| source.ends_with("gemm.cl")));
    for source in sources {
        let record = fs::read_to_string(source.with_extension("built"))
            .unwrap_or_else(|_| panic!("{source:?} was never built: {REMEDY}"));
        let (compiler, files) = record.split_once('\n').unwrap();
        assert!(compiler.starts_with("# intel-ocloc ") && files.contains(".zebin"), "{source:?}");
        for (recorded, name) in files.lines().map(|line| line.split_once("  ").unwrap()) {
            let path = source.with_file_name(name);
            let digest = Sha256::digest(fs::read(&path).unwrap_or_default());
            let hash: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
            assert_eq!(hash, recorded, "{path:?} has changed: {REMEDY}");
        }
    }
}
