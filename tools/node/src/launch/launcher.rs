//! One launch, from its dispatch to its report.

use std::sync::Arc;
use std::time::Instant;

use xesim::host::SharedBytes;
use xesim::inspection::{Inspector, LaunchInspection};
use xesim::machine::{Buffer, Dispatch, Observer, Options};
use xesim::report::{Finding, Report, Unsupported};
use xesim::toolchain::preload::{Message, Settings};
use xesim::trace::Tracer;
use xesim::{Checks, LaunchView};

use super::arguments::{apply_arguments, apply_pieces, get_local_size};
use super::arrays::list_arrays;
use super::command_races::{Agent, CommandFootprint, CommandRaces, KernelLaunch};
use super::footprint::{BufferUse, FootprintRecorder};
use super::kernels::{KernelCache, KernelCode};
use super::origin::{Attribution, BatchOrigins, DeferredLaunches};
use super::source_texts::SourceTexts;
use super::trace::TracePart;
use super::watchdog::HangWatchdog;
use crate::error::DeviceError;
use crate::memory::{AddressSpace, Bounds, PoolPieces};
use crate::reporter::Reporter;
use crate::sync::{Activity, ApiCommand, CommandGraph, HostWait};

pub struct Launcher {
    settings: Settings,
    activity: Arc<Activity>,
    reporter: Arc<Reporter>,
    kernels: KernelCache,
    watchdog: HangWatchdog,
    races: CommandRaces,
    inspector: Inspector,
    pub deferred: DeferredLaunches,
}

impl Launcher {
    pub fn new(
        mut settings: Settings,
        activity: Arc<Activity>,
        host_wait: Arc<HostWait>,
        reporter: Arc<Reporter>,
    ) -> Self {
        settings.options.cancel = Some(activity.share_cancel_flag());
        let watchdog = HangWatchdog::new(settings.hang_timeout, host_wait);
        let inspector = Inspector::new(settings.inspection.clone());
        let (kernels, races, deferred) = Default::default();
        Self { settings, activity, reporter, kernels, watchdog, races, inspector, deferred }
    }

    pub fn get_options(&self) -> &Options {
        &self.settings.options
    }

    /// Registers a binary that the driver has built or loaded, or reports that it cannot be parsed.
    pub fn register_binary(&self, zebin: &[u8], texts: SourceTexts) {
        if let Err(error) = self.kernels.add_binary(self.settings.arch, zebin, texts) {
            self.reporter.send_message(&Message::UnreadableBinary { cause: error.to_string() });
        }
    }

    /// Reports the races of a copy or a fill, which the API function `call` has submitted.
    pub fn add_transfer(&self, call: &'static str, command: Arc<ApiCommand>, uses: Vec<BufferUse>) {
        let footprint = CommandFootprint { command, uses, agent: Agent::Transfer(call) };
        self.races.add_command(footprint, &self.reporter);
    }

    /// Runs a kernel until it ends or is cancelled.
    pub fn run_kernel(
        &self,
        space: &Arc<AddressSpace>,
        dispatch: Dispatch,
        origins: &mut BatchOrigins,
    ) -> Result<(), DeviceError> {
        let entry = dispatch.bases.instruction.wrapping_add(dispatch.entry.into());
        let mut code = self.kernels.load_code(space, entry, None)?;
        let attribution = origins.attribute_dispatch(&dispatch, &code.kernel_names, &self.deferred);
        if dispatch.group_count() == 0 {
            return Ok(());
        }
        if let Some(name) = attribution.get_kernel_name().filter(|&name| name != code.name()) {
            code = self.kernels.load_code(space, entry, Some(name))?;
        }
        let mut status_file = None;
        if let Some(kernel) = &code.kernel {
            code.first_launch.call_once(|| {
                self.reporter
                    .send_message(&Message::KernelStarted { kernel: kernel.name().into() });
            });
            status_file =
                self.reporter.record_running(kernel.name()).map_err(DeviceError::Status)?;
        }
        let result = self.simulate_kernel(space, &code, dispatch, attribution);
        // A kernel that the end of the process interrupts stays recorded as running.
        let is_interrupted = self.activity.is_cancelled() && !self.activity.is_lost();
        if let Some(status_file) = status_file.filter(|_| !is_interrupted) {
            self.reporter.record_ended(status_file).map_err(DeviceError::Status)?;
        }
        result?;
        if self.activity.is_cancelled() { Err(DeviceError::Aborted) } else { Ok(()) }
    }

    fn simulate_kernel(
        &self,
        space: &Arc<AddressSpace>,
        code: &Arc<KernelCode>,
        mut dispatch: Dispatch,
        attribution: &Attribution,
    ) -> Result<(), DeviceError> {
        dispatch.local_bytes = code.local_bytes.unwrap_or(u32::MAX).min(dispatch.local_bytes);
        let indirect = dispatch.bases.general.wrapping_add(dispatch.indirect_data);
        // The walker's length leaves out the implicit arguments, which precede the others.
        let span = space.find_span(indirect);
        let indirect = span.as_ref().map_or(SharedBytes::from(&[][..]), |span| *span.bytes());
        let kernel = code.kernel.as_ref();
        dispatch.checks_pointers = kernel.is_some();
        if let Some((kernel, span)) = kernel.zip(span.as_ref()) {
            let get_size = |index| get_local_size(&attribution.get_origin()?.arguments, index);
            kernel.describe_dispatch(&mut dispatch, indirect);
            kernel.bound_local_arguments(&mut dispatch, span.bytes(), get_size);
        }
        dispatch.checks_image_fetches = kernel.is_some_and(|kernel| !kernel.may_sample_border());
        if let Some(address) = kernel.and_then(|kernel| kernel.private_memory(&dispatch, indirect))
        {
            space.label_allocation(address, "private memory", false);
        }
        let snapshot =
            space.take_snapshot(if kernel.is_some() { Bounds::Exact } else { Bounds::Pages });
        let (memory, name) = (snapshot.memory(), code.name());
        let origin = attribution.get_origin();
        if let Some((kernel, origin)) = kernel.zip(origin) {
            apply_arguments(&mut dispatch, &origin.arguments, (kernel, indirect), memory);
        }
        let pieces = origin.map(|origin| &origin.pieces).filter(|pieces| !pieces.is_empty());
        pieces.into_iter().for_each(|pieces| apply_pieces(&mut dispatch, indirect, pieces));
        let options = &*self.settings.options.select_for_kernel(name);
        let locate = |address| code.locate_instruction(dispatch.arch, space, address);

        let mut part = kernel.and_then(|_| TracePart::create(&self.settings, name)).transpose()?;
        let tracer =
            part.as_mut().map(|part| part.recording.tracer(name, &dispatch, memory, &locate));
        let (monitor, start) = (self.watchdog.monitor_launch(), Instant::now());
        let progress = self.reporter.observe_progress(name, dispatch.group_count());
        let mut observers: Vec<&dyn Observer> = vec![&monitor, &progress];
        observers.extend(tracer.as_ref().map(|tracer| tracer as &dyn Observer));
        let command = origin.and_then(|origin| origin.command.clone()).filter(|_| {
            options.has_check(Checks::RACE)
                && CommandGraph::lock().is_some_and(|graph| graph.allows_concurrency())
        });
        let footprint = FootprintRecorder::default();
        observers.extend(command.is_some().then_some(&footprint as &dyn Observer));
        let inspector = kernel.map(|_| &self.inspector);
        let arrays = (kernel.filter(|_| LaunchInspection::needs_arrays(inspector, options)))
            .map_or_default(|kernel| list_arrays(kernel, &dispatch, indirect, memory));
        let view =
            LaunchView { kernel: name, locate: &locate, sources: &code.sources, arrays: &arrays };
        let mut inspection = LaunchInspection::new(inspector, view);
        let outcome =
            inspection.run_dispatch(&code.program, &dispatch, memory, options, &observers);
        tracer.map_or(Ok(()), Tracer::finish)?;

        let mut report = Report::new(name, dispatch.arch);
        let outcome = outcome.map(|mut outcome| {
            if let Some(kernel) = kernel {
                kernel.name_buffers(&mut outcome, &dispatch, indirect);
            }
            report.add(outcome, start.elapsed(), &locate);
            inspection.finish(&mut report);
        });
        if let Some(results) = inspector.map(Inspector::take_results).filter(|it| !it.is_empty()) {
            self.reporter.send_message(&Message::Inspection(results.into()));
        }
        if !report.findings.is_empty() {
            let arguments =
                kernel.map_or_default(|it| it.list_arguments(&dispatch, indirect, memory));
            report.set_launch(&attribution.build_context(&dispatch, arguments));
            report.findings.iter_mut().for_each(|finding| attach_history(finding, space, pieces));
        }
        let part_path = part.map(|part| part.finish(&report)).transpose();
        if !report.findings.is_empty() {
            self.reporter.report_findings(report, &code.sources);
        }
        if let Some(command) = command {
            let (code, space, dispatch, attribution) =
                (code.clone(), space.clone(), dispatch.clone(), attribution.clone());
            let agent = Agent::Kernel(KernelLaunch { code, space, dispatch, attribution }.into());
            let uses = footprint.into_uses();
            self.races.add_command(CommandFootprint { command, uses, agent }, &self.reporter);
        }
        if let Some(path) = part_path? {
            self.reporter.send_message(&Message::TracePart { path });
        }
        outcome.map_err(|unsupported| {
            self.reporter
                .report_unsupported(&Unsupported::new(unsupported, &locate), &code.sources);
            self.activity.mark_device_lost();
            DeviceError::Aborted
        })
    }
}

/// Adds the backtraces of the allocation and, if it is gone, the deallocation of a finding's buffer.
fn attach_history(finding: &mut Finding, space: &AddressSpace, pieces: Option<&PoolPieces>) {
    finding.other_buffers.iter_mut().for_each(|other| attach_history(other, space, pieces));
    let find_history = |buffer: &Buffer| {
        let find_piece = || Some((pieces?.find_piece(buffer.address)?.1.history.clone(), false));
        space.find_history(buffer).or_else(find_piece)
    };
    if let Some((history, is_live)) = finding.buffer.as_ref().and_then(find_history) {
        let freed_at = history.freed_at.get().filter(|_| !is_live);
        finding.allocation_backtrace =
            history.allocated_at.as_ref().map_or_default(|it| it.symbolize());
        finding.free_backtrace = freed_at.map_or_default(|it| it.symbolize());
    }
}
