//! The environment in which a program, and its children, find the simulated GPU and no other.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use xesim::toolchain::{self, preload, preload::Settings};

/// Settings of the driver and of what sits on it. One that the user has set stays.
const DEFAULTS: &[(&str, &str)] = &[
    // One ioctl for each submission, and no ring that the device would have to poll.
    ("EnableDirectSubmission", "0"),
    // Each buffer in pages of its own, which go when it is freed, and a gap after each of USM.
    ("EnableDeviceUsmAllocationPool", "0"),
    ("EnableHostUsmAllocationPool", "0"),
    ("ExperimentalSmallBufferPoolAllocator", "0"),
    ("ExperimentalEnableDeviceAllocationCache", "0"),
    ("ExperimentalEnableHostAllocationCache", "0"),
    ("ExperimentalEnableSharedAllocationCache", "0"),
    ("ForceExtendedUSMBufferSize", "1"),
    ("UR_L0_DISABLE_USM_ALLOCATOR", "1"),
    ("XLA_PYTHON_CLIENT_ALLOCATOR", "platform"),
    ("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
    // tinygrad's cache of freed buffers, and its arenas.
    ("LRU", "0"),
    ("NO_MEMORY_PLANNER", "1"),
    // YUV images are not modelled.
    ("EnableNV12", "0"),
    ("EnablePackedYuv", "0"),
    // A binary that it cached outside `xesim exec` would come without its source.
    ("PYOPENCL_NO_CACHE", "1"),
    ("NEOReadDebugKeys", "1"),
];

/// Fills the settings' directory, and points `program` at it.
pub fn prepare(program: &mut Command, settings: &Settings) -> Result<(), Box<dyn Error>> {
    let (library, drivers) = (preload::library()?, toolchain::drivers()?);
    let vendors = settings.directory.join("vendors");
    fs::create_dir(&vendors)?;
    for (name, driver) in
        [("gpu.icd", Some(drivers.opencl.clone())), ("xcpu.icd", find_cpu_runtime())]
    {
        let line = driver.map(|driver| [driver.as_os_str().as_bytes(), b"\n"].concat());
        line.map_or(Ok(()), |line| fs::write(vendors.join(name), line))?;
    }
    fs::write(settings.by_path_directory().join(preload::NODE_NAME), "")?;

    // A list of libraries cannot hold a path with a space or a colon, so such a one gets a link.
    let make_listable = |path: &Path| -> Result<OsString, Box<dyn Error>> {
        let is_plain =
            |path: &Path| !path.as_os_str().as_bytes().iter().any(|c| b" :;".contains(c));
        let link = settings.directory.join(path.file_name().unwrap_or_default());
        match (is_plain(path), is_plain(&link)) {
            (true, _) => Ok(path.into()),
            (false, true) => Ok(symlink(path, &link).map(|()| link.into())?),
            _ => {
                Err(format!("cannot preload from {}: it has a space or a colon", path.display())
                    .into())
            }
        }
    };
    let library = make_listable(&library)?;
    let mut preloaded = library.clone();
    if let Some(directory) = &drivers.private_libraries {
        let directory = make_listable(directory)?;
        // The drivers need their C++ runtime, which a program's own older one would hide.
        preloaded.extend([":".as_ref(), directory.as_os_str(), "/libstdc++.so.6".as_ref()]);
        prepend_entry(program, "LD_LIBRARY_PATH", &directory);
    }
    prepend_entry(program, "LD_PRELOAD", &preloaded);
    prepend_entry(program, "OPENCL_LAYERS", &library);
    prepend_entry(program, "ASAN_OPTIONS", OsStr::from_bytes(preload::ASAN_OPTION.to_bytes()));
    if settings.arch.is_xe3p() {
        // Its image messages are not modelled.
        program.env("ForceImagesSupport", "0");
    }
    program
        .envs(DEFAULTS.iter().copied().filter(|(name, _)| env::var_os(name).is_none()))
        .env("OCL_ICD_VENDORS", vendors)
        // The ocl-icd loader would list a driver that is also named here twice.
        .env_remove("OCL_ICD_FILENAMES")
        .env("ZE_ENABLE_ALT_DRIVERS", make_listable(&drivers.level_zero)?)
        .env("ZE_ENABLE_TRACING_LAYER", "1")
        .env("XESIM_SIMULATED", settings.arch.to_string())
        .env(Settings::VARIABLE, serde_json::to_string(settings)?);
    Ok(())
}

/// Intel's OpenCL runtime for CPUs, if the loader would find it. oneDNN's SYCL build needs it.
fn find_cpu_runtime() -> Option<PathBuf> {
    let named = env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let vendors = env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
    let files = fs::read_dir(vendors).into_iter().flatten().flatten();
    let listed =
        files.flat_map(|file| fs::read_to_string(file.path())).map(|line| line.trim().into());
    let mut drivers = env::split_paths(&named).chain(listed);
    drivers.find(|driver| driver.to_string_lossy().contains("libintelocl"))
}

/// Puts an entry at the front of a list.
fn prepend_entry(program: &mut Command, variable: &str, entry: &OsStr) {
    let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
    let entries: Vec<_> = [entry].into_iter().chain(rest.as_deref()).collect();
    program.env(variable, entries.join(":".as_ref()));
}
