//! Fuzzing a kernel over the sizes, pitches and offsets that it may be launched with.

mod coverage;
mod error;
mod expression;
mod launch;
mod reference;
mod shrink;
mod variable;
mod watchdog;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use coverage::{BasicBlock, BlockRecorder, LineCoverage};
pub use error::Error;
pub use expression::Values;
use fastrand::Rng;
pub use launch::Launch;
pub use reference::{CheckLaunch, Reference};
use shrink::{Point, get_size, list_smaller_points};
use variable::Domain;
pub use variable::Variable;

use crate::Severity;
use crate::data::Inputs;
use crate::report::{Finding, Report, Sources, merge_launches};
use crate::runtime::{self, Executable, Options, Watch};
use crate::zebin::{Module, SourceLine};

/// The cases between one doubling of the largest choice and the next. Small launches are quick.
const CASES_PER_DOUBLING: u64 = 4;
/// The most builds with different options that are kept at once.
const MAX_CACHED_BUILDS: usize = 256;
/// A cancelled launch is reported as slow if it took more than this share of the time limit.
const SLOW_SHARE: f64 = 0.1;

/// Random launches of one kernel.
#[derive(Clone, Debug)]
pub struct Campaign<'a> {
    /// The binary. If the build options vary, it has those of [`substitute_smallest`].
    pub module: &'a Module,
    /// Where findings get their source lines.
    pub sources: &'a Sources,
    /// The kernel, if it has several.
    pub kernel: Option<&'a str>,
    /// What varies. Each may use those before it.
    pub variables: Vec<Variable>,
    /// How the grid and the arguments follow from the variables.
    pub launch: Launch,
    /// How to run and what to check.
    pub options: Options,
    /// The seed.
    pub seed: u64,
    /// How many cases to generate. One that is generated twice runs once.
    pub cases: u64,
    /// When to cancel the running launch, and shrink what has been found. Shrinking has as long again.
    pub time_limit: Option<Duration>,
    /// Whether to stop generating at the first error, and shrink it.
    pub fail_fast: bool,
}

/// Compiles the kernel's source with some build options.
pub type Compile<'a> = &'a dyn Fn(&str) -> Result<Module, String>;

/// What a campaign calls while it runs.
#[derive(Clone, Copy, Default)]
pub struct Callbacks<'a> {
    /// Receives the number of launches so far.
    pub progress: Option<&'a dyn Fn(u64)>,
    /// Needed if [`Launch::build_options`] is set.
    pub compile: Option<Compile<'a>>,
    /// What the buffers of each launch with no error are compared with.
    pub reference: Option<Reference<'a>>,
}

/// A launch that the time limit cancelled.
#[derive(Clone, Debug)]
pub struct SlowCase {
    /// Its variables.
    pub values: Values,
    /// Its grid and arguments.
    pub launch: Launch,
    /// How long it had run.
    pub seconds: f64,
}

/// The smallest launch found that breaks one rule on one buffer.
#[derive(Clone, Debug)]
pub struct Find {
    /// Its variables.
    pub values: Values,
    /// Its grid and arguments.
    pub launch: Launch,
    /// What it does wrong.
    pub finding: Finding,
    point: Point,
}

/// What a campaign found.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The cases generated, which are fewer than were asked for if time ran out.
    pub cases: u64,
    /// The different launches that ran, those of shrinking included.
    pub launches: u64,
    /// One for each kind of fault, errors first.
    pub finds: Vec<Find>,
    /// The merged findings and the totals of all launches.
    pub report: Report,
    /// The first launch that used a large share of the time limit, and did not finish.
    pub slow_case: Option<SlowCase>,
    /// Whether the time limit ended shrinking, so that smaller launches may have the same faults.
    pub is_shrinking_incomplete: bool,
    /// The kernel's source lines that have code. It is 0 for a binary with no line tables.
    pub line_count: usize,
    /// Those of them that no launch executed.
    pub unreached_lines: Vec<SourceLine>,
}

/// A finding's severity, rule and buffer.
type Kind = (Reverse<Severity>, &'static str, Option<Arc<str>>);

/// `text` with its `{expressions}` evaluated at the smallest value of each variable.
pub fn substitute_smallest(text: &str, variables: &[Variable]) -> Result<String, Error> {
    // The variables after one whose range is empty have no value.
    let (_, values) = choose_values(variables, |_, _, _| 0)?;
    values.fill(text).map_err(|cause| Error::with_values(&values, &cause))
}

/// Chooses a value for each variable up to the first that has none. `choose` gets the variable's
/// index, its domain and the last choice in that.
fn choose_values(
    variables: &[Variable],
    mut choose: impl FnMut(usize, &Domain, u64) -> u64,
) -> Result<(Point, Values), Error> {
    let (mut point, mut values) = (Point::new(), Values::default());
    for (index, variable) in variables.iter().enumerate() {
        let domain =
            variable.domain(&values).map_err(|cause| Error::with_values(&values, &cause))?;
        let Some(last) = domain.last() else { break };
        point.push(choose(index, &domain, last).min(last));
        values.0.push((variable.name.clone(), domain.value(point[index])));
    }
    Ok((point, values))
}

impl Campaign<'_> {
    /// The default number of cases.
    pub const DEFAULT_CASES: u64 = 1000;
    /// The default time limit, which applies only with the default number of cases.
    pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(5);

    /// Generates launches, and shrinks each kind of fault. `progress` gets the launches so far.
    pub fn run(&self, progress: &dyn Fn(u64)) -> Result<Summary, Error> {
        self.run_with(Callbacks { progress: Some(progress), ..Callbacks::default() })
    }

    /// Like [`run`](Self::run), with varying build options or a reference.
    pub fn run_with(&self, callbacks: Callbacks<'_>) -> Result<Summary, Error> {
        let mut names = HashSet::new();
        if let Some(twice) = self.variables.iter().find(|variable| !names.insert(&variable.name)) {
            return Err(Error::Invalid(format!("`{}` is declared twice", twice.name)));
        }
        let mut search = Search::new(self, callbacks)?;
        let (rng, mut cases) = (&mut Rng::with_seed(self.seed), 0);
        search.restart_clock();
        while cases < self.cases && (cases == 0 || !search.is_expired()) {
            let max_choice = 2u64.saturating_pow((cases / CASES_PER_DOUBLING).min(64) as u32) - 1;
            search.visit(|_, domain, last| domain.generate_choice(rng, last.min(max_choice)))?;
            cases += 1;
            if self.fail_fast && search.finds.keys().any(|kind| kind.0.0 == Severity::Error) {
                break;
            }
        }
        search.restart_clock();
        let is_shrinking_incomplete = !search.shrink()?;
        let Search { launches, finds, report, slow_case, coverage, .. } = search;
        match (launches, slow_case) {
            (0, Some(SlowCase { values, seconds, .. })) => Err(Error::with_values(
                &values,
                &format!("the first launch did not finish in the time limit, after {seconds:.1} s"),
            )),
            (0, None) => {
                Err(Error::Invalid("nothing ran: every case has an empty range or grid".into()))
            }
            (_, slow_case) => Ok(Summary {
                cases,
                launches,
                finds: finds.into_values().collect(),
                report,
                slow_case,
                is_shrinking_incomplete,
                line_count: coverage.count_lines(),
                unreached_lines: coverage.into_unreached(),
            }),
        }
    }
}

/// The binary for one value of the build options.
struct Build {
    module: Module,
    /// The blocks whose lines are already in the coverage.
    executed_blocks: HashSet<BasicBlock>,
}

struct Search<'a> {
    campaign: &'a Campaign<'a>,
    callbacks: Callbacks<'a>,
    deadline: Option<Instant>,
    tried: HashSet<Point>,
    finds: BTreeMap<Kind, Find>,
    launches: u64,
    /// The merged findings and the totals.
    report: Report,
    builds: HashMap<Option<String>, Build>,
    coverage: LineCoverage,
    slow_case: Option<SlowCase>,
}

impl<'a> Search<'a> {
    fn new(campaign: &'a Campaign<'a>, callbacks: Callbacks<'a>) -> Result<Self, Error> {
        let Campaign { module, kernel, variables, launch, .. } = campaign;
        let kernel = module.kernel(*kernel).map_err(runtime::Error::from)?;
        let (deadline, tried, finds, launches, builds, coverage, slow_case) = Default::default();
        let report = Report::new(&kernel.name, module.arch);
        let mut search = Self {
            campaign,
            callbacks,
            deadline,
            tried,
            finds,
            launches,
            report,
            builds,
            coverage,
            slow_case,
        };
        let options =
            launch.build_options.as_ref().map(|text| substitute_smallest(text, variables));
        search.add_build(options.transpose()?, Module::clone(module))?;
        Ok(search)
    }

    fn restart_clock(&mut self) {
        self.deadline =
            self.campaign.time_limit.and_then(|limit| Instant::now().checked_add(limit));
    }

    fn is_expired(&self) -> bool {
        watchdog::is_expired(self.deadline, &self.campaign.options)
    }

    fn add_build(&mut self, options: Option<String>, module: Module) -> Result<(), Error> {
        let kernel = module.kernel(self.campaign.kernel).map_err(runtime::Error::from)?;
        self.coverage.add_lines(&module, kernel, None);
        if self.builds.len() == MAX_CACHED_BUILDS {
            self.builds.clear();
        }
        self.builds.insert(options, Build { module, executed_blocks: HashSet::new() });
        Ok(())
    }

    /// Runs `launch`, which has `values`, unless its grid is empty or it outlasts the deadline.
    fn run_case(&mut self, launch: &Launch, values: &Values) -> Result<Option<Report>, Error> {
        let add_context = |cause: &dyn Display| Error::with_values(values, cause);
        let Campaign { sources, kernel, options, time_limit, .. } = self.campaign;
        let Some(grid) = launch.parse_grid().map_err(|cause| add_context(&cause))? else {
            return Ok(None);
        };
        let specs = launch.parse_arguments().map_err(|cause| add_context(&cause))?;
        if !self.builds.contains_key(&launch.build_options) {
            let compile =
                self.callbacks.compile.ok_or_else(|| add_context(&"there is no compiler"))?;
            let module = compile(launch.build_options.as_deref().unwrap_or_default());
            self.add_build(
                launch.build_options.clone(),
                module.map_err(|cause| add_context(&cause))?,
            )?;
        }
        let build = self.builds.get_mut(&launch.build_options).expect("it has been added");
        // Loaded afresh, as `xesim run` will load it: program-scope variables start again.
        let executable =
            Executable::new(build.module.clone())?.with_sources(Sources::clone(sources));
        let kernel = executable.kernel(*kernel)?;
        let load_inputs =
            || Inputs::load(kernel.info(), specs.clone()).map_err(|cause| add_context(&cause));
        let (start, mut inputs) = (Instant::now(), load_inputs()?);

        let recorder = BlockRecorder::new(kernel.get_code_address());
        let result = watchdog::run_until(self.deadline, options, |options| {
            let kernel = kernel.with_observer(&recorder);
            kernel.launch_watched(&grid, &inputs.arguments(), options, Watch::default())
        });
        for block in recorder.into_blocks() {
            if build.executed_blocks.insert(block) {
                self.coverage.add_lines(&build.module, kernel.info(), Some(block));
            }
        }
        let mut report = match result {
            Some(Ok(report)) => report,
            Some(Err(unsupported @ runtime::Error::Unsupported(_))) => {
                return Err(unsupported.into());
            }
            Some(Err(cause)) => return Err(add_context(&cause)),
            None => {
                let seconds = start.elapsed().as_secs_f64();
                if time_limit.is_some_and(|limit| seconds > SLOW_SHARE * limit.as_secs_f64()) {
                    let (values, launch) = (values.clone(), launch.clone());
                    self.slow_case.get_or_insert(SlowCase { values, launch, seconds });
                }
                return Ok(None);
            }
        };
        if let Some(reference) = self.callbacks.reference.filter(|_| !report.has_errors()) {
            let mismatch = reference.compare(values, &specs, [&load_inputs()?, &inputs]);
            report.findings.extend(mismatch.map_err(|cause| add_context(&cause))?);
        }
        Ok(Some(report))
    }

    /// Launches a point, if it is new, and keeps it for each fault whose smallest case it is.
    /// `choose` is as for [`choose_values`].
    fn visit(&mut self, choose: impl FnMut(usize, &Domain, u64) -> u64) -> Result<(), Error> {
        let Campaign { variables, launch, .. } = self.campaign;
        let (point, values) = choose_values(variables, choose)?;
        if point.len() < variables.len() || !self.tried.insert(point.clone()) {
            return Ok(());
        }
        let launch =
            launch.substitute(&values).map_err(|cause| Error::with_values(&values, &cause))?;
        let Some(mut report) = self.run_case(&launch, &values)? else { return Ok(()) };
        self.launches += 1;
        self.callbacks.progress.inspect(|progress| progress(self.launches));
        self.report.kernel_seconds += report.kernel_seconds;
        self.report.statistics += report.statistics;
        // Fuzzing answers by the published rules.
        let apply_published_rules = |finding: &mut Finding| {
            if finding.is_tolerated {
                (finding.severity, finding.is_denied) = (Severity::Error, true);
            }
        };
        report.findings.iter_mut().for_each(apply_published_rules);
        merge_launches(&mut self.report.findings, report.findings.iter().cloned());
        merge_launches(&mut self.report.suppressed, report.suppressed);
        // Each buffer that a line misuses is shrunk separately.
        let findings = report.findings.into_iter().flat_map(|mut finding| {
            let others = std::mem::take(&mut finding.other_buffers).into_iter();
            let launch = finding.launch.clone();
            let others = others.map(move |other| Finding { launch: launch.clone(), ..other });
            [finding].into_iter().chain(others)
        });
        for mut finding in findings {
            apply_published_rules(&mut finding);
            let buffer = finding.buffer.as_ref().map(|buffer| buffer.name.clone());
            let kind = (Reverse(finding.severity), finding.rule, buffer);
            if self.finds.get(&kind).is_none_or(|known| get_size(&point) < get_size(&known.point)) {
                let (values, launch, point) = (values.clone(), launch.clone(), point.clone());
                self.finds.insert(kind, Find { values, launch, finding, point });
            }
        }
        Ok(())
    }

    /// Tries smaller points until none improves on any find, and returns whether time allowed that.
    /// A smaller point may show a new kind of fault.
    fn shrink(&mut self) -> Result<bool, Error> {
        let mut minimal_points = HashSet::new();
        let find_candidate = |search: &Self, minimal_points: &HashSet<Point>| {
            let mut finds = search.finds.iter();
            let (kind, find) = finds.find(|(_, find)| !minimal_points.contains(&find.point))?;
            Some((kind.clone(), find.point.clone()))
        };
        'finds: while let Some((kind, point)) = find_candidate(self, &minimal_points) {
            for smaller in list_smaller_points(&point) {
                self.visit(|index, _, _| smaller[index])?;
                if self.is_expired() {
                    return Ok(false);
                } else if self.finds[&kind].point != point {
                    continue 'finds;
                }
            }
            minimal_points.insert(point);
        }
        Ok(true)
    }
}
