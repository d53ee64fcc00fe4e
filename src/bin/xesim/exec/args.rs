//! The options of `xesim exec`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::arch_list::ArchList;
use crate::simulation::Simulation;

/// Run an OpenCL, Level Zero or SYCL program, unmodified, on a simulated GPU.
#[derive(clap::Args)]
#[command(
    mut_arg("json", |json| json.hide(true)),
    after_help = "Exit status: the program's. If that is 0: 1 after an error finding, and 2 if the \
                  check is incomplete: no kernel ran, one was still running at exit, or the \
                  program used something that xesim does not model."
)]
pub struct Args {
    /// The chips, for each of which the program runs once: bmg, pvc, lnl, ptl, cri, nvl-p, nvl-s,
    /// nvl-u, wcl or all.
    #[arg(long, value_name = "CHIP,...", default_value = "bmg")]
    #[arg(value_parser = ArchList::parse)]
    pub(super) arch: ArchList,
    /// Also write the findings to FILE, as JSON.
    #[arg(long, value_name = "FILE")]
    pub(super) findings: Option<PathBuf>,
    /// Do not exit with status 2 when the program runs no kernel.
    #[arg(long)]
    pub(super) allow_no_kernels: bool,
    /// Report a kernel that polls memory as hung once the program has been blocked on the device for
    /// this long with no kernel making progress; 0 disables the timeout.
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    pub(super) hang_timeout: Duration,
    /// The program and its arguments.
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub(super) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) simulation: Simulation,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a non-negative number of seconds")
}
