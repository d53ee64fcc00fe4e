//! Where the tools are: the directory that `XESIM_TOOLCHAIN` names, and no other; or else a recent
//! enough system installation, and then the directory that `xesim toolchain install` fills.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::Error;
use super::constants::MIN_RELEASE;

/// Where distributions put the drivers.
const SYSTEM_LIBRARIES: [&str; 4] =
    ["/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

/// Intel's user-mode GPU drivers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drivers {
    /// The OpenCL driver, for an `.icd` file.
    pub opencl: PathBuf,
    /// The Level Zero driver, for `ZE_ENABLE_ALT_DRIVERS`.
    pub level_zero: PathBuf,
    /// The directory to prepend to `LD_LIBRARY_PATH`, unless the drivers are the system's. It holds
    /// both API loaders too, and the `libstdc++.so.6` that the drivers need.
    pub private_libraries: Option<PathBuf>,
}

/// Intel's offline compiler.
pub fn ocloc() -> Result<PathBuf, Error> {
    match find_system_ocloc() {
        Ok(system) => Ok(system),
        Err(refusal) => find_installed_file("bin/ocloc").ok_or(refusal),
    }
}

/// Intel's assembler and disassembler.
pub fn iga64() -> Result<PathBuf, Error> {
    let system = find_system_ocloc().ok().and_then(|_| find_on_path("iga64"));
    system.or_else(|| find_installed_file("bin/iga64")).ok_or(Error::Missing("assembler (iga64)"))
}

/// Intel's drivers. The system's count as recent if its compiler does: they are released together.
pub fn drivers() -> Result<Drivers, Error> {
    let find = |directory: &Path, opencl: &str, private: bool| {
        Some(Drivers {
            opencl: filter_file(directory.join(opencl))?,
            level_zero: filter_file(directory.join("libze_intel_gpu.so.1"))?,
            private_libraries: private.then(|| directory.to_owned()),
        })
    };
    let system = |directory: &&str| find(Path::new(directory), "intel-opencl/libigdrcl.so", false);
    (find_system_ocloc().ok().and_then(|_| SYSTEM_LIBRARIES.iter().find_map(system)))
        .or_else(|| find(&find_installation()?.join("lib"), "libigdrcl.so", true))
        .ok_or(Error::Missing("GPU driver"))
}

fn find_system_ocloc() -> Result<PathBuf, Error> {
    let path = find_on_path("ocloc").filter(|_| get_path_variable("XESIM_TOOLCHAIN").is_none());
    let path = path.ok_or(Error::Missing("compiler (ocloc)"))?;
    let version = query_version(&path)?;
    if is_recent(&version) { Ok(path) } else { Err(Error::TooOld { path, version }) }
}

/// Asks in the one way that old releases know too, which answers in a file.
fn query_version(ocloc: &Path) -> Result<String, Error> {
    const QUERY: &str = "OCL_DRIVER_VERSION";
    let scratch = tempfile::tempdir().map_err(Error::wrap_io(env::temp_dir()))?;
    let asked = Command::new(ocloc).args(["query", QUERY]).current_dir(&scratch).output();
    asked.map_err(Error::wrap_io(ocloc))?;
    let answer = fs::read_to_string(scratch.path().join(QUERY));
    Ok(answer.as_deref().unwrap_or("of no known version").trim_end_matches(['\0', '\n']).to_owned())
}

fn is_recent(version: &str) -> bool {
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|release| release >= MIN_RELEASE)
}

fn find_installation() -> Option<PathBuf> {
    let cache =
        || get_path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let directory =
        get_path_variable("XESIM_TOOLCHAIN").or_else(|| Some(cache()?.join("xesim/intel")))?;
    // The list of versions is written last: without it, the directory is unfinished.
    filter_file(directory.join("versions.txt")).and(directory.canonicalize().ok())
}

fn find_installed_file(file: &str) -> Option<PathBuf> {
    filter_file(find_installation()?.join(file))
}

fn find_on_path(name: &str) -> Option<PathBuf> {
    let found =
        env::split_paths(&env::var_os("PATH")?).find_map(|dir| filter_file(dir.join(name)))?;
    std::path::absolute(found).ok()
}

fn get_path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn filter_file(path: PathBuf) -> Option<PathBuf> {
    path.is_file().then_some(path)
}

#[cfg(test)]
mod tests {
    use super::is_recent;

    #[test]
    fn releases_compare_by_year_and_then_week() {
        for version in ["25.18.33578", "25.40.1", "26.05.37020", "26.27.039122"] {
            assert!(is_recent(version), "{version}");
        }
        for version in ["22.43.24595", "24.52.32224", "25.9.1", "1.0.0", "26", ""] {
            assert!(!is_recent(version), "{version}");
        }
    }
}
