//! Races between a launch and another launch, copy or fill that nothing orders.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use xesim::machine::{AccessKind, Dispatch, Fault, Site};
use xesim::report::{self, Finding, Place, Report};
use xesim::zebin::demangle;

use super::footprint::BufferUse;
use super::kernels::KernelCode;
use super::origin::Attribution;
use crate::memory::AddressSpace;
use crate::reporter::Reporter;
use crate::sync::{ApiCommand, CommandGraph};

/// A command is compared with this many earlier ones, as long as they have this many ranges in all.
const MAX_COMMANDS: usize = 64;
const MAX_RANGES: usize = 1 << 21;

/// A finished launch, or a submitted copy or fill.
pub struct CommandFootprint {
    pub command: Arc<ApiCommand>,
    pub uses: Vec<BufferUse>,
    pub agent: Agent,
}

pub enum Agent {
    Kernel(Box<KernelLaunch>),
    /// The name of an API function.
    Transfer(&'static str),
}

pub struct KernelLaunch {
    pub code: Arc<KernelCode>,
    pub space: Arc<AddressSpace>,
    pub dispatch: Dispatch,
    pub attribution: Attribution,
}

/// The latest commands, latest last.
#[derive(Default)]
pub struct CommandRaces(Mutex<VecDeque<CommandFootprint>>);

impl CommandRaces {
    /// Reports the races of `new` with the latest commands, and adds it to them.
    pub fn add_command(&self, new: CommandFootprint, reporter: &Reporter) {
        let mut recent = self.0.lock();
        let is_unordered = |old: &&CommandFootprint| {
            CommandGraph::lock().is_some_and(|it| !it.may_be_ordered(&old.command, &new.command))
        };
        for old in recent.iter().filter(is_unordered) {
            // The finding is that of a kernel, and of the later one if both are.
            let mut pair = [old, &new];
            pair.sort_by_key(|each| (matches!(each.agent, Agent::Kernel(_)), each.command.id));
            report_race(pair[1], pair[0], reporter);
        }
        let count_ranges = |each: &CommandFootprint| -> usize {
            each.uses.iter().map(|each| each.offsets.len()).sum()
        };
        let mut range_count = count_ranges(&new) + recent.iter().map(count_ranges).sum::<usize>();
        while (recent.len() >= MAX_COMMANDS || range_count > MAX_RANGES)
            && let Some(oldest) = recent.pop_front()
        {
            range_count -= count_ranges(&oldest);
        }
        recent.push_back(new);
    }
}

/// The first conflict, unless the two commands synchronize through memory.
fn find_conflict<'a>(
    uses: &'a [BufferUse],
    other_uses: &'a [BufferUse],
) -> Option<(&'a BufferUse, &'a BufferUse, u64)> {
    let pairs = uses.iter().flat_map(|this| other_uses.iter().map(move |other| (this, other)));
    let mut overlaps = pairs
        .filter(|(this, other)| this.kind != AccessKind::Load || other.kind != AccessKind::Load)
        .filter_map(|(this, other)| Some((this, other, this.find_overlap(other)?)));
    // A copy or a fill may set a flag that a kernel waits for.
    let synchronizes = |(this, other, _): (&BufferUse, &BufferUse, u64)| {
        this.synchronizes
            && (other.synchronizes || other.site.is_none() && this.kind == AccessKind::Load)
    };
    let first = overlaps.clone().next()?;
    (!overlaps.any(synchronizes)).then_some(first)
}

fn report_race(
    this: &CommandFootprint,
    other: &CommandFootprint,
    reporter: &Reporter,
) -> Option<()> {
    let Agent::Kernel(launch) = &this.agent else { return None };
    let (BufferUse { buffer, kind, site, .. }, other_use, offset) =
        find_conflict(&this.uses, &other.uses)?;
    let (other_name, other_location) = match &other.agent {
        Agent::Kernel(launch) => (
            format!("a launch of `{}`", demangle(launch.code.name())),
            other_use.site.and_then(|site| launch.locate_site(site).source),
        ),
        Agent::Transfer(call) => ((*call).into(), None),
    };
    let other_kind = other_use.kind;
    let headline = format!(
        "{kind} at offset {offset} of {} races with the {other_kind} of {other_name}",
        buffer.name
    );
    let mut fault = Fault { buffer: Some(buffer.clone()), ..Fault::error("data-race", headline) };
    fault.notes.extend(
        other_location
            .map(|at| format!("the other {other_kind} is at {}:{}", at.file.display(), at.line)),
    );
    let order = if this.command.id < other.command.id { "earlier" } else { "later" };
    let fault = fault
        .note(format!("this launch was submitted {order}, but no event, barrier, in-order queue or host wait orders the two"))
        .note("the thread shown ran this instruction, perhaps at another offset");
    let site @ Site { group, thread, .. } = (*site)?;
    let (place, mut report) =
        (launch.locate_site(site), Report::new(launch.code.name(), launch.dispatch.arch));
    report.findings.push(Finding {
        offsets: [place.offset].into(),
        site: Some(report::Site { place, source_text: None, source_path: None, group, thread }),
        launch: Some(launch.attribution.build_context(&launch.dispatch, Vec::new())),
        ..Finding::from_fault(fault, 1)
    });
    reporter.report_findings(report, &launch.code.sources);
    Some(())
}

impl KernelLaunch {
    fn locate_site(&self, site: Site) -> Place {
        self.code.locate_instruction(self.dispatch.arch, &self.space, site.address)
    }
}
