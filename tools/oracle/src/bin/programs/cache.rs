//! Keeps binaries and the peer's results on disk, so that a second run costs only simulation.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// The bytes that `make` gives, which depend on `key` alone.
pub fn cached(
    folder: Option<&Path>,
    key: impl Hash,
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(folder) = folder else { return make() };
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let path = folder.join(format!("{:016x}", hasher.finish()));
    fs::read(&path).or_else(|_| {
        let bytes = make()?;
        store(folder, &path, &bytes).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(bytes)
    })
}

fn store(folder: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
