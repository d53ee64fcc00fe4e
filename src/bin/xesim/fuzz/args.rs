//! The options of `xesim fuzz`.

use std::time::Duration;

use xesim::data::Spec;
use xesim::fuzz::kernel::Variable;
use xesim::parse_number;

use super::reference::ReferenceFunction;
use super::typed::Typed;
use crate::arch_list::BinaryArchs;
use crate::simulation::Simulation;

/// Fuzz a kernel's launches; or, with no file, the block engine's messages.
#[derive(clap::Args)]
#[command(
    mut_args = configure_argument,
    after_help = format!(
        "Variables (--let):\n{}\n\nArguments (--arg):\n{}\n\n{EXAMPLES}",
        Variable::FORMS,
        Spec::FORMS
    )
)]
pub struct Args {
    #[command(flatten)]
    pub(super) typed: Typed,
    #[command(flatten)]
    pub(super) archs: BinaryArchs,
    /// The seed, which decides every case.
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_number::<u64>)]
    pub(super) seed: u64,
    /// How many cases [default: 1000000 messages, or 10000 if traced; 1000 launches, if 5 seconds allow].
    #[arg(long, value_name = "N", value_parser = parse_case_count)]
    pub(super) cases: Option<u64>,
    /// Stop after this long, even within a launch [default: 5, or no limit with --cases].
    #[arg(long, value_name = "SECONDS", value_parser = parse_time_limit)]
    pub(super) time_limit: Option<Duration>,
    /// Compare each launch's buffers with a Python function's [default function: reference].
    #[arg(long, value_name = "FILE[:FUNCTION]")]
    pub(super) reference: Option<ReferenceFunction>,
    /// The absolute tolerance of --reference [default: by type].
    #[arg(long, value_name = "X", requires = "reference", value_parser = parse_tolerance)]
    pub(super) atol: Option<f64>,
    /// The relative tolerance of --reference [default: by type].
    #[arg(long, value_name = "X", requires = "reference", value_parser = parse_tolerance)]
    pub(super) rtol: Option<f64>,
    /// The number of the first message, to split a seed's cases between jobs.
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_number::<u64>)]
    pub(super) first: u64,
    #[command(flatten)]
    pub(super) launch: Launch,
    #[command(flatten)]
    pub(super) simulation: Simulation,
}

#[derive(clap::Args)]
#[command(
    next_help_heading = "Launches (the grid, the arguments and --options may hold {expressions})"
)]
pub struct Launch {
    /// The kernel, if the file has several.
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// A size, pitch or offset to vary, in one of the forms below.
    #[arg(long = "let", alias = "var", value_name = "NAME=VALUES")]
    pub variables: Vec<Variable>,
    /// Work-items along each axis, as in OpenCL.
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub global: Option<String>,
    /// Work-items in a work-group [default: the required size, or one that divides the grid].
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub local: Option<String>,
    /// The global id of the first work-item.
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub offset: Option<String>,
    /// The kernel's next argument, in one of the forms below.
    #[arg(long = "arg", value_name = "ARG")]
    pub arguments: Vec<String>,
}

const EXAMPLES: &str = "Examples:
  xesim fuzz --seed 7 --cases 10000000
  xesim fuzz copy.cl --let N=32..512 --let M=1..64 --global '{round_up(N,16)},{M}' \\
    --arg 'zeros:f16:{M}x{N}' --arg 'i32:{N}' --arg 'i32:{M}'";

fn parse_case_count(text: &str) -> Result<u64, &'static str> {
    parse_number(text).ok().filter(|&count| count > 0).ok_or("give a whole number from 1")
}

fn parse_time_limit(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("give a positive number of seconds")
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let is_valid = |tolerance: &f64| (0.0..f64::INFINITY).contains(tolerance);
    text.parse().ok().filter(is_valid).ok_or("give a finite number that is not negative")
}

/// Makes the file optional, and rejects the options that do not apply with it, or without it.
fn configure_argument(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        "file" => arg.required(false).requires("global"),
        "arch" => BinaryArchs::extend_argument(arg)
            .help("The chips, or all [default: each in turn; bmg for a source or a trace]"),
        "trace" => arg.conflicts_with("file").help("Record the legal messages, for a device"),
        "first" => arg.conflicts_with("file"),
        "seed" | "cases" | "threads" | "simd" | "json" => arg,
        id if id.starts_with("trace") => arg.hide(true).conflicts_with_all(["file", "trace"]),
        _ => arg.requires("file"),
    }
}
