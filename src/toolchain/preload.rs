//! What `xesim exec` and the library that it preloads agree on.

use std::ffi::CStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache};
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Error;
pub use super::constants::LIBRARY;
use crate::inspection::{InspectionOptions, InspectionResults};
use crate::machine::Options;
use crate::report::Finding;
use crate::{Arch, trace};

/// The device's name in `/dev/dri/by-path`. Its PCI address is made up, so that the driver reads no
/// real device's files.
pub const NODE_NAME: &str = "pci-ee00:ee:00.0-render";
/// Lets AddressSanitizer start although its runtime is not the first library.
pub const ASAN_OPTION: &CStr = c"verify_asan_link_order=0";
const VERSION_SECTION: &str = ".xesim.version";

/// The library that belongs to this executable: beside it, or in `lib/xesim` of the same prefix.
pub fn library() -> Result<PathBuf, Error> {
    let program = env::current_exe().map_err(Error::wrap_io("xesim"))?;
    let candidates = [LIBRARY.into(), Path::new("../lib/xesim").join(LIBRARY)];
    let mut paths = candidates.iter().map(|candidate| program.with_file_name(candidate));
    let path = paths.find(|path| path.is_file()).ok_or(Error::NoLibrary)?;
    let file = ReadCache::new(File::open(&path).map_err(Error::wrap_io(&path))?);
    let elf = ElfFile64::<Endianness, _>::parse(&file).ok();
    match elf.and_then(|elf| elf.section_by_name(VERSION_SECTION)?.data().ok()) {
        Some(version) if version == env!("CARGO_PKG_VERSION").as_bytes() => Ok(path),
        version => {
            let version = String::from_utf8_lossy(version.unwrap_or(b"no known version")).into();
            Err(Error::OtherLibrary { path, version })
        }
    }
}

/// How the program's processes simulate. They inherit it in an environment variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The chip.
    pub arch: Arch,
    /// A private directory, which lasts as long as `xesim exec`.
    pub directory: PathBuf,
    /// What to trace, if anything.
    pub trace: Option<trace::Filter>,
    /// The options of each launch.
    pub options: Options,
    /// What to profile and print.
    pub inspection: InspectionOptions,
    /// How long the program may be blocked on stalled kernels before they count as hung.
    pub hang_timeout: Option<Duration>,
}

impl Settings {
    /// The variable that holds them, as JSON.
    pub const VARIABLE: &str = "XESIM_EXEC";

    /// Those of the `xesim exec` that this process runs under.
    pub fn from_environment() -> Option<Self> {
        serde_json::from_str(&env::var(Self::VARIABLE).ok()?).ok()
    }

    /// Where `xesim exec` listens for [`Message`]s, one to a connection.
    pub fn socket(&self) -> PathBuf {
        self.directory.join("socket")
    }

    /// The directory that lists [`NODE_NAME`].
    pub fn by_path_directory(&self) -> PathBuf {
        self.directory.join("by-path")
    }

    /// The directory of the launches' traces that have not been merged yet.
    pub fn trace_directory(&self) -> PathBuf {
        self.directory.join("traces")
    }

    /// A directory with a file for each process: a [`KernelStatus`] and a name for each kernel.
    pub fn status_directory(&self) -> PathBuf {
        self.directory.join("status")
    }

    /// Creates those three directories.
    pub fn create_directories(&self) -> io::Result<()> {
        let directories =
            [self.by_path_directory(), self.trace_directory(), self.status_directory()];
        directories.iter().try_for_each(fs::create_dir)
    }

    /// The records in [`status_directory`](Self::status_directory), with their kernels' names.
    pub fn read_kernel_statuses(&self) -> Vec<(String, KernelStatus)> {
        let mut statuses = Vec::new();
        for file in fs::read_dir(self.status_directory()).into_iter().flatten().flatten() {
            let bytes = fs::read(file.path()).unwrap_or_default();
            let mut rest = &bytes[..];
            while let Ok((status, tail)) = KernelStatus::read_from_prefix(rest)
                && let Some((name, tail)) = tail.split_at_checked(status.name_length as usize)
            {
                statuses.push((String::from_utf8_lossy(name).into(), status));
                rest = tail;
            }
        }
        statuses
    }
}

/// One process's launches of one kernel.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct KernelStatus {
    /// The launches that have started.
    pub launch_count: u64,
    /// Those that have not ended.
    pub running_count: u64,
    /// The wall time of those that have.
    pub nanoseconds: u64,
    /// The finished work-groups of the latest launch.
    pub groups_done: u64,
    /// All of its work-groups; 0 if unknown.
    pub group_count: u64,
    /// The bytes of the name that follows.
    pub name_length: u64,
}

/// What a process tells `xesim exec`.
#[derive(Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Message {
    /// A kernel is about to run, perhaps for the first time.
    KernelStarted { kernel: String },
    /// A launch's findings, and the test that launched it.
    Findings { kernel: String, findings: Vec<Finding>, test: Option<String> },
    /// The device is lost, to something that xesim does not model or to a fault of its own.
    DeviceLost { reason: String, text: String },
    /// The driver has loaded a binary that xesim cannot parse.
    UnreadableBinary { cause: String },
    /// The explanation of a segmentation fault in device memory.
    HostAccess { text: String },
    /// A launch's profile and printed values.
    Inspection(Box<InspectionResults>),
    /// A file holds a launch's trace.
    TracePart { path: PathBuf },
    /// From the pytest plugin: a test suppresses each `RULE[@KERNEL]` of `allow`.
    AllowInTest { test: String, allow: Vec<String> },
    /// From the pytest plugin: a request for a test's new findings. The reply is a JSON object with
    /// `has_errors` and `text`.
    TakeTestFindings { test: String },
}
