//! One kernel: what it needs of the driver, and its launch.

use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::argument::Bindings;
use super::context::describe_launch;
use super::grid::Part;
use super::payload::{Inputs, Payload};
use super::space::{AlignedBytes, Slot};
use super::{Argument, Error, Executable, Grid, Options, Report, implicit, printf, surface};
use crate::debug::{HostArray, check_argument_types};
use crate::inspection::{Inspector, LaunchInspection};
use crate::machine::{Allocation, Bases, Dispatch, Fault, Memory, Observer, WrittenBytes};
use crate::report::{Finding, Frame, Unsupported};
use crate::trace::{Recording, Tracer};
use crate::{Checks, LaunchView, zebin};

/// The most scratch memory that a surface state can give a thread, before Xe3p and on it.
const MAX_SCRATCH_BYTES: [u32; 2] = [256 << 10, 16 << 20];
/// Room for a barrier across all work-groups, beyond a byte for each.
const SYNC_BYTES: u64 = 4096;

/// Who follows a launch.
pub struct Watch<'a> {
    /// Is told the work-groups done, and their total.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
    /// Is given the launch's records and findings.
    pub recording: Option<&'a mut Recording>,
    /// Is given the launch's profile and printed values.
    pub inspector: Option<&'a Inspector>,
    /// The types, shapes and expected values of the arrays among the arguments, as far as they are known.
    pub arrays: &'a [HostArray<'a>],
}

impl Default for Watch<'_> {
    fn default() -> Self {
        Self { progress: &|_, _| {}, recording: None, inspector: None, arrays: &[] }
    }
}

impl Executable {
    /// The kernel called `name`; with no name, the only kernel.
    pub fn kernel<'n>(&self, name: impl Into<Option<&'n str>>) -> Result<Kernel<'_>, Error> {
        Kernel::new(self, self.module.kernel(name)?)
    }
}

/// A kernel that is ready to launch, any number of times.
#[derive(Clone, Copy)]
pub struct Kernel<'e> {
    executable: &'e Executable,
    info: &'e zebin::Kernel,
    /// The version of the implicit-argument structure, if it needs one.
    implicit: Option<u32>,
    scratch_bytes: u32,
    private_bytes: u64,
    observer: Option<&'e dyn Observer>,
}

impl<'e> Kernel<'e> {
    fn new(executable: &'e Executable, info: &'e zebin::Kernel) -> Result<Self, Error> {
        let refuse = |what: &str| Error::Feature(format!("kernel `{}` uses {what}", info.name));
        if let Some(feature) = unmodelled_feature(info) {
            return Err(refuse(feature));
        }
        let module = &executable.module;
        let needs_implicit = implicit::size(module, info)? != 0;
        let implicit = needs_implicit.then_some(module.implicit_arguments_version);
        let (mut scratch_bytes, mut private_bytes) = (0, 0);
        for buffer in &info.info.per_thread_memory_buffers {
            match (buffer.r#type.as_str(), buffer.slot, buffer.size) {
                ("global", _, size) => {
                    let copies = if buffer.is_simt_thread { info.simd } else { 1 };
                    private_bytes = u64::from(size) * u64::from(copies);
                }
                // The driver rounds up to a size that the hardware can express.
                ("scratch", 0, size)
                    if size <= MAX_SCRATCH_BYTES[usize::from(module.arch.is_xe3p())] =>
                {
                    scratch_bytes = size.max(64).next_power_of_two();
                }
                (kind, slot, size) => {
                    return Err(refuse(&format!("{size} bytes of {kind} memory in slot {slot}")));
                }
            }
        }
        Ok(Self { executable, info, implicit, scratch_bytes, private_bytes, observer: None })
    }

    /// Its name, parameters and requirements.
    pub fn info(&self) -> &'e zebin::Kernel {
        self.info
    }

    /// The guest address of its first instruction.
    pub(crate) fn get_code_address(&self) -> u64 {
        Slot::Code.address() + u64::from(self.executable.image.start(self.info))
    }

    /// Makes `observer` follow its launches.
    pub(crate) fn with_observer(self, observer: &'e dyn Observer) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Runs it to its end. What it does wrong is in the report, and is no `Err`.
    #[track_caller]
    pub fn launch(
        &self,
        grid: &Grid,
        arguments: &[Argument<'_>],
        options: &Options,
    ) -> Result<Report, Error> {
        let caller = Location::caller();
        let mut report = self.launch_watched(grid, arguments, options, Watch::default())?;
        let (file, line) = (Some(caller.file().into()), Some(caller.line()));
        report.set_backtrace(&[Frame { file, line, ..Frame::default() }]);
        Ok(report)
    }

    /// Like [`launch`](Self::launch), with progress and a trace, and without the caller's location.
    pub fn launch_watched(
        &self,
        grid: &Grid,
        arguments: &[Argument<'_>],
        options: &Options,
        Watch { progress, mut recording, inspector, arrays }: Watch<'_>,
    ) -> Result<Report, Error> {
        let Executable { module, image, program, sources } = self.executable;
        let options = &*options.select_for_kernel(&self.info.name);
        let mut bindings = Bindings::new(self.info, arguments)?;
        for buffer in
            bindings.buffers.iter_mut().filter(|_| options.has_check(Checks::UNINITIALISED))
        {
            buffer.written = WrittenBytes::from_pattern(*buffer.bytes).map(Into::into);
        }
        let shape = grid.resolve(self.info)?;
        let (total, done) = (shape.group_count(), AtomicU64::new(0));
        let advance = |groups| progress(done.fetch_add(groups, Ordering::Relaxed) + groups, total);
        let locate = |address| image.locate(module, address);

        let needs = |field| self.implicit.is_some() || self.info.info.has_field(field);
        let outputs = [(Slot::Printf, "printf_buffer"), (Slot::Assert, "assert_buffer")];
        let outputs = outputs.into_iter().filter(|(_, field)| needs(field));
        let mut outputs: Vec<_> =
            outputs.map(|(slot, _)| printf::Buffer::new(slot)).collect::<Result<_, _>>()?;
        let threads = u64::from(module.arch.resident_threads());
        let mut private = AlignedBytes::zeroed(self.private_bytes * threads)?;
        let sync_bytes = if needs("sync_buffer") { total.min(1 << 24) + SYNC_BYTES } else { 0 };
        let mut sync = AlignedBytes::zeroed(sync_bytes)?;

        let own: Vec<_> = image.allocations().collect();
        let readable = [&own[..], &bindings.buffers].concat();
        let mut shared = readable.clone();
        let printed =
            outputs.iter_mut().map(|o| o.slot.holding("a buffer for printing", &mut o.bytes[..]));
        let driver = [
            Slot::Private.holding("private memory", &mut private[..]),
            Slot::Sync.holding("the grid barrier's buffer", &mut sync[..]),
        ];
        shared.extend(printed.chain(driver).filter(|allocation| !allocation.bytes.is_empty()));

        let mut report = Report::new(&self.info.name, module.arch);
        let needs_arrays = LaunchInspection::needs_arrays(inspector, options);
        let guest_arrays =
            if needs_arrays { bindings.list_arrays(self.info, arrays) } else { Vec::new() };
        let view =
            LaunchView { kernel: &self.info.name, locate: &locate, sources, arrays: &guest_arrays };
        let mut inspection = LaunchInspection::new(inspector, view);
        inspection.expectations = bindings.create_expectation_checks(self.info, arrays)?;
        for mut fault in check_argument_types(&self.info.parameters, arrays) {
            if options.is_denied(fault.rule) {
                fault.deny();
            }
            report.findings.push(Finding::from_fault(fault, 1));
        }
        for part in shape.parts() {
            let (kernel, implicit) = (self.info, self.implicit);
            let inputs = Inputs { kernel, bindings: &bindings, image: &own, shape, part, implicit };
            let mut payload = inputs.payload()?;
            let dispatch = self.dispatch(&part, &payload, &bindings);
            let heaps: [Allocation<'_>; 2] = [
                Slot::IndirectData.holding("the kernel's arguments", &mut payload.indirect[..]),
                Slot::Surfaces.holding("the surface states", &mut payload.surfaces.0[..]),
            ];
            let memory = Memory::new([&shared[..], &heaps].concat());
            let tracer =
                recording.as_mut().map(|to| to.tracer(&kernel.name, &dispatch, &memory, &locate));
            let mut observers: Vec<&dyn Observer> = vec![&advance];
            observers.extend(self.observer);
            observers.extend(tracer.as_ref().map(|tracer| tracer as &dyn Observer));
            let start = Instant::now();
            let outcome = inspection.run_dispatch(program, &dispatch, &memory, options, &observers);
            tracer.map_or(Ok(()), Tracer::finish)?;
            let outcome = outcome
                .map_err(|stop| Error::Unsupported(Box::new(Unsupported::new(stop, &locate))))?;
            report.add(outcome, start.elapsed(), &locate);
        }
        if !report.has_errors() {
            let faults = bindings.buffers.iter().filter_map(Fault::find_partly_unwritten);
            report.findings.extend(faults.map(|fault| Finding::from_fault(fault, 1)));
        }
        inspection.finish(&mut report);
        for buffer in outputs {
            match (buffer.slot, buffer.text(&readable)) {
                (Slot::Assert, text) => report.findings.extend(Finding::failed_assertions(&text)),
                (_, text) => report.output = text,
            }
        }
        if !report.findings.is_empty() {
            report.set_launch(&describe_launch(self.info, &shape, arguments));
            report.attach_sources(sources);
        }
        recording.map_or(Ok(()), |recording| recording.report(&report))?;
        report.suppress(&options.allow);
        Ok(report)
    }

    fn dispatch(&self, part: &Part, payload: &Payload, bindings: &Bindings) -> Dispatch {
        let (items, simd) = (part.local.iter().product::<u32>(), self.info.simd);
        let lanes = if simd == 1 { 32 } else { simd };
        let last_lanes = if items.is_multiple_of(simd) { lanes } else { items % simd };
        let skip = self.info.info.execution_env.offset_to_skip_per_thread_data_load;
        let surfaces = Slot::Surfaces.address();
        let has_pointer = self.info.info.has_field("indirect_data_pointer");
        let general = if has_pointer { 0 } else { Slot::IndirectData.address() };
        Dispatch {
            arch: self.executable.module.arch,
            bases: Bases {
                general,
                instruction: Slot::Code.address(),
                surface: surfaces,
                bindless: surfaces,
                sampler: surfaces,
                sampler_table: surface::SAMPLER_TABLE,
            },
            entry: self.executable.image.start(self.info)
                + payload.generated_ids.map_or(0, |_| skip.into()),
            indirect_data: Slot::IndirectData.address() - general,
            inline_data: payload.inline.clone(),
            local_ids: payload.generated_ids,
            groups: part.groups,
            first_group: part.first_group,
            threads_per_group: items.div_ceil(simd),
            lanes,
            last_thread_mask: u32::MAX >> (32 - last_lanes),
            registers: self.info.registers,
            local_bytes: bindings.local_bytes,
            barrier_count: self.info.info.execution_env.barrier_count,
            scratch_bytes: self.scratch_bytes,
            scratch_surface: surface::SCRATCH,
            binding_table: surfaces,
            checks_pointers: true,
            checks_image_fetches: !self.info.may_sample_border(),
            views: Vec::new(),
            local_arguments: bindings.local_arguments.clone(),
            data_segments: self.executable.module.list_data_segments(self.info, |field| {
                Some(
                    if field.arg_type == "const_base" { Slot::Constants } else { Slot::Globals }
                        .address(),
                )
            }),
            has_work_item_lanes: self.info.has_work_item_lanes(),
            replay: None,
        }
    }
}

fn unmodelled_feature(kernel: &zebin::Kernel) -> Option<&str> {
    let (info, env) = (&kernel.info, &kernel.info.execution_env);
    let used = (env.has_rtcalls || info.has_field("rt_global_buffer")).then_some("ray tracing");
    used.or(info.user_attributes.invalid_kernel.as_deref())
}
