//! Attaches the profiler and the value debuggers to launches, and collects their results.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::debug::{ExpectationCheck, NanChecker, PrintOptions, Printer, Printout};
use crate::host::lock;
use crate::machine::{Dispatch, Memory, Observer, Options, Outcome, Program, Unsupported};
use crate::profile::{CodeMapCache, LaunchProfiler, Profile, ProfileOptions};
use crate::report::{Finding, Report};
use crate::{Checks, LaunchView, simulator};

/// What to collect from launches, besides findings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InspectionOptions {
    /// A profile.
    pub profile: Option<ProfileOptions>,
    /// The values at some source lines.
    pub print: Option<PrintOptions>,
}

/// What has been collected. It serialises to the `profile` and `print` keys of `--json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InspectionResults {
    /// `None` unless it was requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// `None` unless it was requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub print: Option<Printout>,
}

impl InspectionResults {
    /// Whether neither was requested.
    pub fn is_empty(&self) -> bool {
        self.profile.is_none() && self.print.is_none()
    }

    /// Adds the results of later launches, which had these `options`.
    pub fn merge(&mut self, other: Self, options: &InspectionOptions) {
        if let Some(profile) = other.profile {
            self.profile.get_or_insert_default().merge(profile);
        }
        if let Some((printout, options)) = other.print.zip(options.print.as_ref()) {
            self.print.get_or_insert_default().merge(printout, options.limit);
        }
    }
}

/// Collects the results of any number of launches, from any threads.
#[derive(Default)]
pub struct Inspector {
    options: InspectionOptions,
    code_maps: CodeMapCache,
    results: Mutex<InspectionResults>,
}

impl Inspector {
    /// An inspector with no results yet.
    pub fn new(options: InspectionOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// The options that it was created with.
    pub fn get_options(&self) -> &InspectionOptions {
        &self.options
    }

    /// The results since the previous call.
    pub fn take_results(&self) -> InspectionResults {
        let InspectionResults { profile, print } = std::mem::take(&mut *lock(&self.results));
        InspectionResults {
            profile: self.options.profile.as_ref().map(|_| profile.unwrap_or_default()),
            print: self.options.print.as_ref().map(|_| print.unwrap_or_default()),
        }
    }

    fn add_results(&self, results: InspectionResults) {
        lock(&self.results).merge(results, &self.options);
    }
}

/// The inspection of one launch, which may have several dispatches.
#[doc(hidden)]
pub struct LaunchInspection<'a> {
    inspector: Option<&'a Inspector>,
    view: LaunchView<'a>,
    profiler: Option<LaunchProfiler<'a>>,
    pub(crate) expectations: Vec<ExpectationCheck<'a>>,
    findings: Vec<Finding>,
}

impl<'a> LaunchInspection<'a> {
    /// Whether a launch with these options reads [`LaunchView::arrays`].
    pub fn needs_arrays(inspector: Option<&Inspector>, options: &Options) -> bool {
        options.has_check(Checks::NAN)
            || inspector
                .is_some_and(|it| it.options.profile.is_some() || it.options.print.is_some())
    }

    /// Starts the inspection of the launch that `view` describes.
    pub fn new(inspector: Option<&'a Inspector>, view: LaunchView<'a>) -> Self {
        let profiler = inspector.and_then(|Inspector { options, code_maps, .. }| {
            Some(LaunchProfiler::new(options.profile.as_ref()?, code_maps, view))
        });
        Self { inspector, view, profiler, expectations: Vec::new(), findings: Vec::new() }
    }

    /// As [`simulator::launch`], with the observers of this inspection too.
    pub fn run_dispatch(
        &mut self,
        program: &Program,
        dispatch: &Dispatch,
        memory: &Memory,
        options: &Options,
        observers: &[&dyn Observer],
    ) -> Result<Outcome, Unsupported> {
        let nan_checker =
            options.has_check(Checks::NAN).then(|| NanChecker::new(self.view, dispatch, memory));
        let print_options = self.inspector.and_then(|inspector| inspector.options.print.as_ref());
        let printer =
            print_options.map(|options| Printer::new(options, self.view, dispatch, memory));
        let outcome = {
            let collector =
                self.profiler.as_ref().map(|profiler| profiler.observe(dispatch, memory));
            let mut observers: Vec<&dyn Observer> = observers.to_vec();
            observers.extend(collector.as_ref().map(|collector| collector as &dyn Observer));
            observers.extend(nan_checker.as_ref().map(|checker| checker as &dyn Observer));
            observers.extend(printer.as_ref().map(|printer| printer as &dyn Observer));
            observers.extend(self.expectations.iter().map(ExpectationCheck::get_observer));
            simulator::launch(program, dispatch, memory, options, &observers)
        };
        self.findings.extend(nan_checker.into_iter().flat_map(NanChecker::finish));
        if let Some((inspector, printer)) = self.inspector.zip(printer) {
            inspector
                .add_results(InspectionResults { print: Some(printer.finish()), profile: None });
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.add_dispatch(dispatch, memory);
        }
        outcome
    }

    /// Adds the findings to `report`, and the profile to the inspector.
    pub fn finish(self, report: &mut Report) {
        report.merge_findings(self.findings);
        // One line may write several wrong arrays or exceed several budgets, so these are not merged.
        report.findings.extend(
            self.expectations.iter().filter_map(|check| check.find_finding(self.view.locate)),
        );
        if let Some((inspector, (kernel, findings))) =
            self.inspector.zip(self.profiler.and_then(LaunchProfiler::finish))
        {
            report.findings.extend(findings);
            let profile = Profile { totals: kernel.totals, kernels: vec![kernel] };
            inspector.add_results(InspectionResults { profile: Some(profile), print: None });
        }
    }
}
