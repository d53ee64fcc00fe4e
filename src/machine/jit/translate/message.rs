//! What the translation of one load, store or atomic needs to know.

use std::ops::Range;

use super::request::Request;
use crate::machine::analysis::{AnalyzedFunction, ResultUse};
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Effect, ExecutionMask, Space, Untyped};
use crate::machine::jit::frame::{Exit, ExitReason, get_flat_tag};
use crate::machine::jit::profile::AddressPattern;
use crate::machine::log::{EntryHeader, EntryKind};

/// The most bytes of a lane in a logged message, other than a block.
const MAX_LOGGED_SPAN: usize = 64;

/// One message of a segment.
pub struct Access<'a> {
    pub message: &'a Untyped,
    pub mask: &'a ExecutionMask,
    pub pattern: Option<&'a AddressPattern>,
    pub result_use: ResultUse,
    /// See [`get_flat_tag`](crate::machine::jit::get_flat_tag).
    pub flat_tag: u64,
    /// The exits for a TLB miss, and for an access that only the interpreter can do.
    pub exits: [Exit; 2],
    /// The header of its entries, if it is logged.
    pub log_header: Option<EntryHeader>,
    /// Whether it reads or writes the shadow of on-chip memory.
    pub has_shadow: bool,
    /// If either holds: the parts of a lane's span that it stores, or that it loads and are used.
    pub lane_runs: Vec<Range<usize>>,
    /// Generated code may send it only if no two lanes have one address.
    pub has_distinct_lanes: bool,
}

/// The message at `index`, unless generated code cannot give its checks what they need.
pub fn describe_access<'a>(
    request: &Request<'a>,
    index: usize,
    message: &'a Untyped,
) -> Option<Access<'a>> {
    let &Request { function, start, instrumentation, .. } = request;
    let (instruction, space) = (&function.instructions[index], message.space);
    let terms = function.get_provenance().get_address_terms(index);
    let kind = match message.effect {
        Effect::Load => Some(EntryKind::Load),
        Effect::Store => Some(EntryKind::Store),
        Effect::Atomic(_) => Some(EntryKind::Atomic),
        Effect::Prefetch => None,
    };
    let is_logged = instrumentation.logs_accesses
        && !instrumentation.unlogged_terms.contains(terms)
        || instrumentation.checks_definedness
            && kind == Some(EntryKind::Store)
            && !space.is_on_chip();
    let log_header =
        kind.filter(|_| is_logged && !space.is_scratch() && !space.is_payload()).map(|kind| {
            EntryHeader::new()
                .with_kind(kind)
                .with_is_local(space == Space::Local)
                .with_compares(
                    matches!(message.effect, Effect::Atomic(atomic) if atomic.compares()),
                )
                .with_instruction(instruction.address as u32)
        });
    let has_shadow = instrumentation.checks_definedness
        && space.is_on_chip()
        && matches!(message.effect, Effect::Load | Effect::Store);
    // The interpreter finds the lanes that add to one counter. An unmasked store is for all of them.
    let has_distinct_lanes = log_header.is_some()
        && instrumentation.checks_increments
        && function.find_incremented_load(index).is_some();
    if has_distinct_lanes && !instruction.mask.is_masked() {
        return None;
    }
    let lane_runs = match log_header.is_some() || has_shadow {
        true if function.is_flag(index)
            || !message.is_block && message.get_span() > MAX_LOGGED_SPAN =>
        {
            return None;
        }
        true => find_lane_runs(function, index, message)?,
        false => Vec::new(),
    };
    Some(Access {
        message,
        mask: &instruction.mask,
        pattern: request.profile.get_pattern(index).filter(|_| request.speculates),
        result_use: request.liveness.get_response_use(index),
        flat_tag: get_flat_tag(
            function,
            index,
            message.get_kind(),
            instrumentation.checks_definedness,
        ),
        exits: [
            ExitReason::TlbMiss.at(start).with_distance(index - start),
            ExitReason::Interpret.at(start),
        ],
        log_header,
        has_shadow,
        lane_runs,
        has_distinct_lanes,
    })
}

/// See [`Access::lane_runs`]. They must be the same for each lane, and a store's must be whole dwords or one element.
fn find_lane_runs(
    function: &AnalyzedFunction,
    index: usize,
    message: &Untyped,
) -> Option<Vec<Range<usize>>> {
    let Some(response) = message.response.filter(|_| message.effect == Effect::Load) else {
        let is_packed =
            message.get_span() == message.components.count_ones() as usize * message.size;
        let has_dwords = message.size >= 4 || message.components == 1 || message.is_block;
        return (is_packed && has_dwords)
            .then(|| Vec::from_iter(std::iter::once(0..message.get_span())));
    };
    let unused = function.find_unused_bytes(index);
    let find_runs = |lane| {
        let used = message.get_elements(lane).flat_map(|(distance, cell)| {
            let start = response + cell;
            unused
                .gaps(start..start + message.size)
                .map(move |gap| distance + gap.start - start..distance + gap.end - start)
        });
        merge_runs(std::iter::once(0), &Vec::from_iter(used))
    };
    let (runs, lanes) = (find_runs(0), function.instructions[index].mask.all);
    (message.is_block || unused.is_empty() || lanes_in(lanes).all(|lane| find_runs(lane) == runs))
        .then_some(runs)
}

/// The bytes of `lane_runs` from each of `starts`, as the fewest runs.
pub fn merge_runs(
    starts: impl Iterator<Item = usize>,
    lane_runs: &[Range<usize>],
) -> Vec<Range<usize>> {
    let shift = |start| lane_runs.iter().map(move |run| start + run.start..start + run.end);
    let mut runs = Vec::from_iter(starts.flat_map(shift));
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let is_joined = next.start <= run.end;
        run.end = run.end.max(if is_joined { next.end } else { 0 });
        is_joined
    });
    runs
}
