//! `xesim toolchain`. It embeds the Python package `tools/setup`, which the build scripts also use.

use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use xesim::toolchain;

use crate::console;
use crate::verdict::{CommandResult, Verdict};

const SETUP_PACKAGE: [(&str, &str); 4] = [
    ("__init__.py", include_str!("../../../tools/setup/__init__.py")),
    ("debian.py", include_str!("../../../tools/setup/debian.py")),
    ("glibc.py", include_str!("../../../tools/setup/glibc.py")),
    ("intel.py", include_str!("../../../tools/setup/intel.py")),
];

/// Imports the package from the directory in the first argument, and deletes that directory, so
/// that an interrupt leaves nothing behind.
const ENTRY_POINT: &str = "\
import shutil, sys
if sys.version_info < (3, 10):
    sys.exit('error: `xesim toolchain install` needs Python 3.10, not ' + sys.version.split()[0])
sys.path.insert(0, sys.argv.pop(1))
from setup import intel, run_main
shutil.rmtree(sys.path.pop(0))
run_main(lambda: intel.main('xesim toolchain install'))";

/// Set up Intel's compiler and GPU driver, which `exec` and source files need.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install them in a cache directory, without root, and print its path.
    #[command(disable_help_flag = true)]
    Install {
        /// `xesim toolchain install --help` lists the options.
        #[arg(allow_hyphen_values = true)]
        options: Vec<OsString>,
    },
}

pub fn main(Args { action: Action::Install { options } }: Args) -> CommandResult {
    let output = run_installer(&options)?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    console::out(&stdout)?;
    match output.status.code() {
        Some(0) => warn_if_shadowed(Path::new(stdout.trim_end())),
        // The installer has printed the cause.
        Some(_) => return Err(console::Rendered(String::new()).into()),
        None => return Err(format!("the installer ended with {}", output.status).into()),
    }
    Ok(Verdict::Clean)
}

fn run_installer(options: &[OsString]) -> Result<Output, Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let package = scratch.path().join("setup");
    fs::create_dir(&package)?;
    for (name, source) in SETUP_PACKAGE {
        fs::write(package.join(name), source)?;
    }
    let mut python = Command::new(find_python());
    // `-I` keeps modules in the working directory and PYTHONPATH from replacing the standard ones.
    python.args(["-I", "-c", ENTRY_POINT]).arg(scratch.path()).args(options);
    let output = python.stderr(Stdio::inherit()).output();
    Ok(output
        .map_err(|error| format!("cannot start python3, which the installer needs: {error}"))?)
}

/// The interpreter of the environment that the wheel is installed in, or else the one on `PATH`.
fn find_python() -> PathBuf {
    let sibling = env::current_exe().ok().map(|program| program.with_file_name("python3"));
    sibling.filter(|path| path.is_file()).unwrap_or("python3".into())
}

/// A recent `ocloc` on `PATH` takes precedence over the installation in `directory`.
fn warn_if_shadowed(directory: &Path) {
    if directory.is_dir()
        && let Ok(ocloc) = toolchain::ocloc()
        && !ocloc.starts_with(directory)
    {
        let (ocloc, directory) = (ocloc.display(), directory.display());
        console::err(&format!(
            "warning: xesim uses {ocloc} from PATH unless you set XESIM_TOOLCHAIN={directory}\n"
        ));
    }
}
