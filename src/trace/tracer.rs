//! Taking records from a run.

use std::sync::{Mutex, MutexGuard, PoisonError};

use zerocopy::IntoBytes;

use super::block::gather;
use super::line::Form;
use super::queue::{Entry, Group, Queue};
use super::spool::{Spool, Tape};
use super::{Buffer, DpasForm, Error, FastMap, Filter, Finding, Launch, Place, Writer};
use crate::machine::{
    self, AllocationView, Dispatch, Event, EventMask, Findings, Memory, Observer, Site, Subscriber,
};
use crate::report::{self, Report};

/// A trace that launches are added to, one after another.
pub struct Recording {
    writer: Writer,
    filter: Filter,
}

impl Recording {
    /// Records what `filter` keeps.
    pub fn new(writer: Writer, filter: Filter) -> Self {
        Self { writer, filter }
    }

    /// The observer of one dispatch. `locate` describes the instruction at a guest address.
    pub fn tracer<'a>(
        &'a mut self,
        kernel: &str,
        dispatch: &Dispatch,
        memory: &'a Memory<'a>,
        locate: &'a (dyn Fn(u64) -> report::Place + Sync),
    ) -> Tracer<'a> {
        let Self { writer, filter } = self;
        let launch =
            Launch { index: writer.next_launch(), kernel: kernel.into(), arch: dispatch.arch };
        let groups = if filter.keeps_kernel(kernel) { dispatch.group_count() } else { 0 };
        let (queue, spool) = (Queue::new(writer, launch, groups).into(), Spool::default());
        Tracer { filter, memory, locate, is_idle: groups == 0, queue, spool }
    }

    /// Adds a launch's findings, and makes the trace so far readable.
    pub fn report(&mut self, report: &Report) -> Result<(), Error> {
        for finding in report.findings.iter().filter(|_| self.filter.keeps_kernel(&report.kernel)) {
            self.writer.finding(Finding::new(&report.kernel, finding))?;
        }
        self.writer.flush()
    }

    /// Whether a launch has ended or has written a record. Until then an old file is intact.
    pub fn is_started(&self) -> bool {
        self.writer.is_started()
    }

    /// Whether nothing has been recorded.
    pub fn is_empty(&self) -> bool {
        self.writer.next_launch() == 0
    }

    /// Ends the trace.
    pub fn finish(self) -> Result<(), Error> {
        self.writer.finish()
    }
}

/// Follows one dispatch. Call [`Tracer::finish`] however the dispatch ends.
pub struct Tracer<'a> {
    filter: &'a Filter,
    memory: &'a Memory<'a>,
    locate: &'a (dyn Fn(u64) -> report::Place + Sync),
    is_idle: bool,
    queue: Mutex<Queue<'a>>,
    spool: Spool,
}

impl<'a> Tracer<'a> {
    /// Writes what is left. A dispatch that stopped early leaves the trace cut short.
    pub fn finish(self) -> Result<(), Error> {
        self.queue().finish(&self.spool)
    }

    fn queue(&self) -> MutexGuard<'_, Queue<'a>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The queue's index for an instruction and its buffer, if the filter keeps it.
    fn add_site(
        &self,
        address: u64,
        form: Form,
        allocation: Option<AllocationView>,
    ) -> Option<u64> {
        let place =
            Some((self.locate)(address).into()).filter(|at: &Place| self.filter.keeps_site(at))?;
        let buffer = allocation.map(machine::Buffer::from).map(|buffer| {
            Buffer { name: buffer.name.to_string(), address: buffer.address, bytes: buffer.size }
                .into()
        });
        Some(self.queue().add_site((place.into(), form, buffer)))
    }
}

impl Observer for Tracer<'_> {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let (group, counts, sites, touched) = Default::default();
        let mask = EventMask::new().with_block(true).with_dpas(self.filter.dpas);
        let recorder = GroupRecorder { tracer: self, group, counts, sites, touched };
        (!self.is_idle).then(|| (Box::new(recorder) as _, mask))
    }
}

/// Records what one group after another does.
struct GroupRecorder<'t, 'a> {
    tracer: &'t Tracer<'a>,
    group: Option<Group>,
    /// For each thread, the `step` and `dpas` of its last position.
    counts: Vec<(u64, u64)>,
    /// What [`Tracer::add_site`] gave for each instruction and buffer.
    sites: FastMap<(u64, Form, u64), Option<u64>>,
    touched: Vec<u8>,
}

impl GroupRecorder<'_, '_> {
    fn record_event(&mut self, at: Site, event: &Event) -> Option<()> {
        let Self { tracer, group, counts, sites, touched } = self;
        let (form, allocation) = match *event {
            Event::Block { message, payload, allocation, .. } => {
                let meant =
                    allocation.or_else(|| tracer.memory.find(payload.base.get()).map(Into::into));
                (Form::Block(*message), meant)
            }
            Event::Dpas { dpas, keeps_denormals, .. } => {
                (Form::Dpas(DpasForm::of(dpas, keeps_denormals)), None)
            }
            _ => return None,
        };
        let Group { tapes, .. } =
            group.as_mut().filter(|group| tracer.filter.keeps_group(group.id))?;
        let thread = at.thread as usize;
        if thread >= tapes.len() {
            tapes.resize_with(thread + 1, Tape::default);
            counts.resize(thread + 1, (0, 0));
        }
        let (step, dpas) = match (form, counts[thread]) {
            (Form::Block(_), (step, _)) => (step + 1, 0),
            (_, (step, dpas)) => (step, dpas + 1),
        };
        counts[thread] = (step, dpas);

        let buffer = allocation.map_or(0, AllocationView::get_address);
        let site = sites.entry((at.address, form, buffer));
        let site = (*site.or_insert_with(|| tracer.add_site(at.address, form, allocation)))?;
        let mut entry = Entry { step, dpas, site, ..Entry::default() };
        let images @ [a, b, c, d] = match *event {
            Event::Block { payload, access, registers, .. } => {
                entry.payload = *payload;
                touched.clear();
                gather(
                    access,
                    buffer,
                    allocation.map_or([][..].into(), AllocationView::get_bytes),
                    touched,
                );
                [&touched[..], registers, &[], &[]]
            }
            Event::Dpas { a, b, c, d, .. } => [a, b, c, d],
            _ => return None,
        };
        entry.image_bytes = images.map(|image| image.len() as u16);
        tapes[thread].push(&[entry.as_bytes(), a, b, c, d], &tracer.spool);
        Some(())
    }

    fn submit_group(&mut self, is_finished: bool) {
        if let Some(group) = self.group.take() {
            self.tracer.queue().add(group, is_finished, &self.tracer.spool);
        }
    }
}

impl Subscriber for GroupRecorder<'_, '_> {
    fn start_group(&mut self, index: u64, id: [u32; 3]) {
        self.group = Some(Group { index, id, tapes: Vec::new() });
        self.counts.clear();
    }

    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        self.record_event(site, event);
    }

    fn finish_group(&mut self) {
        self.submit_group(true);
    }
}

/// A group that is stopped midway keeps what it has done.
impl Drop for GroupRecorder<'_, '_> {
    fn drop(&mut self) {
        self.submit_group(false);
    }
}
