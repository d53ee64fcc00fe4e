//! What the commands that run kernels share: their options, progress and report.

use std::error::Error;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use xesim::debug::HostArray;
use xesim::host::{Level, Simd, output};
use xesim::machine::Tier;
use xesim::report::{Report, Session, Sources};
use xesim::runtime::{self, Argument, Grid, Kernel, Options, Watch};
use xesim::trace::{self, Filter, Groups, Header, Recording, Sites, Source, Writer};
use xesim::{Checks, RuleName, parse_number};

use crate::console;
use crate::gate::Gate;
use crate::inspection::Inspection;
use crate::progress::Progress;

/// How long a run goes before it shows progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const MAX_THREADS: usize = 1024;

#[derive(clap::Args)]
#[command(next_help_heading = "Simulation")]
pub struct Simulation {
    /// Make a rule's warnings errors. May be repeated.
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    deny: Vec<RuleName>,
    /// Make every warning an error.
    #[arg(long)]
    deny_warnings: bool,
    /// Slower checks to add to the default ones, with commas between them. May be repeated.
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = create_check_parser())]
    check: Vec<Checks>,
    /// Make the checks of --check, or else all, only in this kernel; * stands for any text. May be repeated.
    #[arg(long, value_name = "NAME")]
    check_kernel: Vec<String>,
    /// Host threads to use [default: one for each core].
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<usize>,
    /// Host vector instructions: portable, avx2 or avx512 [default: the widest].
    #[arg(long, value_name = "LEVEL", value_parser = simd)]
    simd: Option<Simd>,
    /// When to compile kernels to host code: auto, interpreter (never) or compiled (at once).
    #[arg(long, value_name = "TIER", default_value_t)]
    tier: Tier,
    /// Stop with an error when a hardware thread has run this many instructions.
    #[arg(long, value_name = "N", value_parser = parse_number::<u64>)]
    #[arg(default_value_t = Options::default().step_limit)]
    step_limit: u64,
    /// Print one JSON object instead of text.
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub gate: Gate,
    #[command(flatten)]
    pub tracing: Tracing,
    #[command(flatten)]
    pub inspection: Inspection,
}

/// The trace is opened by the first launch, and ended when this is dropped.
#[derive(clap::Args)]
#[command(next_help_heading = "Tracing")]
pub struct Tracing {
    /// Record every 2D block message in FILE, compressed if its name ends in .zst.
    #[arg(id = "trace", long, value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Record every dpas too.
    #[arg(long, requires = "trace")]
    trace_dpas: bool,
    /// Record only this kernel; * stands for any text. May be repeated.
    #[arg(long, value_name = "NAME", requires = "trace")]
    trace_kernel: Vec<String>,
    /// Record only these work-groups; an axis is N, FIRST-LAST or *. May be repeated.
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "trace")]
    trace_group: Vec<Groups>,
    /// Record only the instruction at this offset, or those of this line. May be repeated.
    #[arg(long, value_name = "OFFSET|FILE:LINE", requires = "trace")]
    trace_site: Vec<Sites>,
    #[arg(skip)]
    recording: Mutex<Option<Recording>>,
}

impl Tracing {
    pub fn filter(&self) -> Filter {
        Filter {
            dpas: self.trace_dpas,
            kernels: self.trace_kernel.clone(),
            groups: self.trace_group.clone(),
            sites: self.trace_site.clone(),
        }
    }

    fn recording(&self) -> Result<MutexGuard<'_, Option<Recording>>, trace::Error> {
        let mut recording = self.recording.lock().unwrap_or_else(PoisonError::into_inner);
        if let (Some(path), None) = (&self.path, &*recording) {
            let writer = Writer::create(path, &Header::new(Source::Simulator))?;
            *recording = Some(Recording::new(writer, self.filter()));
        }
        Ok(recording)
    }
}

impl Drop for Tracing {
    fn drop(&mut self) {
        let recording = self.recording.get_mut().ok().and_then(Option::take);
        let recording = recording.filter(Recording::is_started);
        let Some(recording) = recording.filter(|_| !std::thread::panicking()) else { return };
        if recording.is_empty() {
            console::err(
                "note: the trace has no records: nothing that ran passed its filters, or sent a 2D block message\n",
            );
        }
        if let Err(error) = recording.finish() {
            console::err(&format!("error: {error}\n"));
            std::process::exit(2);
        }
    }
}

fn create_check_parser() -> impl TypedValueParser<Value = Checks> {
    let names = Checks::NAMED.iter().map(|named| named.0);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Checks>())
}

fn threads(text: &str) -> Result<usize, String> {
    let count = parse_number(text).ok().filter(|count| (1..=MAX_THREADS).contains(count));
    count.ok_or(format!("give a number from 1 to {MAX_THREADS}"))
}

fn simd(text: &str) -> Result<Simd, String> {
    let level: Level = text.parse().map_err(|_| "the levels are portable, avx2 and avx512")?;
    Simd::new(level).ok_or(format!("this host has no {level}"))
}

impl Simulation {
    pub fn options(&self) -> Options {
        let checks = self.check.iter().copied().collect();
        Options {
            simd: self.simd.unwrap_or_default(),
            tier: self.tier,
            threads: self.threads.unwrap_or(0),
            checks,
            check_all: checks == Checks::NONE && !self.check_kernel.is_empty(),
            check_kernels: self.check_kernel.clone(),
            allow: self.gate.list_suppressions(),
            deny: self.deny.clone(),
            deny_warnings: self.deny_warnings,
            step_limit: self.step_limit,
            ..Options::default()
        }
    }

    /// Refuses an output, of these or of the options', that is unwritable, an input or another output.
    pub fn check_paths(
        &self,
        inputs: &[PathBuf],
        outputs: &[PathBuf],
    ) -> Result<(), output::Error> {
        let inputs = inputs.iter().map(PathBuf::as_path).chain(self.gate.list_inputs());
        let outputs = outputs.iter().chain(&self.tracing.path).map(PathBuf::as_path);
        let outputs =
            outputs.chain(self.gate.list_outputs()).chain(self.inspection.get_output_path());
        output::check_paths(inputs, outputs)?;
        self.inspection.check_output()?;
        self.gate.list_outputs().try_for_each(|path| {
            output::check_replaceable(path)
                .map_err(|cause| output::Error::Unwritable { output: path.into(), cause })
        })
    }

    /// Runs a kernel, with progress on a terminal if it takes long.
    pub fn launch(
        &self,
        kernel: &Kernel<'_>,
        grid: &Grid,
        arguments: &[Argument<'_>],
        arrays: &[HostArray<'_>],
        sources: &Sources,
    ) -> Result<Report, Box<dyn Error>> {
        let (start, display) = (Instant::now(), Progress::new());
        let progress = |done, total| {
            if display.is_enabled && start.elapsed() > PROGRESS_DELAY {
                display.show(&kernel.info().name, done, total);
            }
        };
        let mut recording = self.tracing.recording()?;
        let inspector = Some(self.inspection.get_inspector());
        let watch = Watch { progress: &progress, recording: recording.as_mut(), inspector, arrays };
        kernel.launch_watched(grid, arguments, &self.options(), watch).map_err(
            |error| match error {
                runtime::Error::Unsupported(stop) => {
                    console::Rendered(stop.render(sources, console::style())).into()
                }
                error => error.into(),
            },
        )
    }

    /// Notes on what was suppressed, and on the options that matched nothing.
    pub fn format_notes(&self, session: &Session) -> String {
        let unmatched = self.check_kernel.iter().filter(|pattern| !session.has_launched(pattern));
        let notes =
            unmatched.map(|name| format!("warning: --check-kernel {name} matched no kernel\n"));
        session.format_suppression_summary() + &String::from_iter(notes)
    }
}
