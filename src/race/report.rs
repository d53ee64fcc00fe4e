//! The races of a launch, one for each pair of instructions, and their messages.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::history::{Access, Kind};
use crate::machine::{
    AccessRange, Buffer, DATA_RACE, Dispatch, Fault, Finding, LINE_BYTES, LoadedLine, Program,
    Replay, Site,
};

/// The most lines of racing loads that a replay follows. With more, their races are reported.
const MAX_REPLAY_LINES: usize = 1 << 18;

/// What two accesses lack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Nothing puts one before the other. Both may follow a `barrier`, given by the offsets of its
    /// signal and its wait.
    Unordered { barrier: Option<[u32; 2]> },
    /// A store comes first, but no fence makes it visible.
    Unfenced,
    /// A store comes first, but its fence has work-group scope.
    NarrowFence,
    /// They are lanes of one store.
    Lanes,
}

#[derive(Clone, Copy)]
pub struct Race {
    /// In the order of the code, whichever ran first.
    accesses: [Access; 2],
    /// The index of the one that ran first.
    first: usize,
    offset: usize,
    cause: Cause,
}

impl Race {
    /// The `accesses` are in the order that they ran.
    pub fn new(mut accesses: [Access; 2], offset: usize, cause: Cause) -> Self {
        let earlier = accesses[0];
        accesses.sort_by_key(|access| (access.instruction, access.group, access.thread));
        Self { accesses, first: usize::from(accesses[0] != earlier), offset, cause }
    }

    /// The least of a pair of instructions' races is the one to show.
    fn get_sort_key(&self) -> impl Ord {
        let [a, b] = self.accesses;
        (self.cause == Cause::Lanes, b.group, a.group, b.thread, a.thread, self.offset)
    }

    /// Whether the first in the code is a loop iteration ahead of the other: both follow a barrier
    /// that lies between them in the loop's body.
    fn spans_iterations(&self, dispatch: &Dispatch, program: &Program) -> bool {
        let Cause::Unordered { barrier: Some(barrier) } = self.cause else { return false };
        let [head, tail] = self.accesses.map(|access| get_site(access, dispatch).address);
        let [signal, wait] = barrier.map(|offset| get_address(offset, dispatch));
        head < signal
            && wait < tail
            && program.find_loop(head, wait).is_some_and(|body| body.contains(&tail))
    }

    fn to_fault(
        self,
        allocation: Option<&Buffer>,
        spans_iterations: bool,
        dispatch: &Dispatch,
    ) -> Fault {
        let noun = |access: Access| match access.kind {
            Kind::Load => "load",
            Kind::Store | Kind::Overwritten => "store",
            Kind::Atomic => "atomic",
        };
        let [other, this] = self.accesses;
        let (name, flag) = match allocation {
            Some(buffer) => (&*buffer.name, "CLK_GLOBAL_MEM_FENCE"),
            None => ("local memory", "CLK_LOCAL_MEM_FENCE"),
        };
        let (location, is_across_groups) =
            (format!("offset {} of {name}", self.offset), this.group != other.group);
        let mut fault = if self.cause == Cause::Lanes {
            Fault::error(
                DATA_RACE,
                format!("work-items of one sub-group store different values at {location}"),
            )
        } else {
            let scope = if is_across_groups { "work-group" } else { "sub-group" };
            let headline = format!(
                "{} at {location} races with another {scope}'s {}",
                noun(this),
                noun(other)
            );
            let note = match (self.cause, is_across_groups) {
                (Cause::Unfenced, _) => format!(
                    "the store comes first, but no fence of this memory ({flag}) follows it"
                ),
                (Cause::NarrowFence, _) => "the store comes first, but the fence after it has \
                    work-group scope, as `barrier` and `mem_fence` do; it needs memory_scope_device"
                    .into(),
                (_, true) => {
                    "only a fence and then atomics on one address can order two work-groups".into()
                }
                (_, false) => "no barrier comes between them".into(),
            };
            let mut fault = Fault::error(DATA_RACE, headline).note(note);
            let names = [format!("the other {}", noun(other)), format!("this {}", noun(this))];
            if matches!(self.cause, Cause::Unordered { .. }) {
                fault = fault.note(format!("in this run {} came first", names[self.first]));
            }
            if spans_iterations {
                fault = fault.note(format!(
                    "they are in different iterations of a loop: {} is in a later one than {}",
                    names[0], names[1]
                ));
            }
            Fault {
                other: Some((get_site(other, dispatch), format!("{} is here", names[0]))),
                ..fault
            }
        };
        fault.buffer = allocation.cloned();
        fault
    }
}

fn get_address(offset: u32, dispatch: &Dispatch) -> u64 {
    dispatch.bases.instruction.wrapping_add(offset.into())
}

fn get_site(access: Access, dispatch: &Dispatch) -> Site {
    Site {
        address: get_address(access.instruction, dispatch),
        group: dispatch.group_id(access.group.into()),
        thread: access.thread.into(),
    }
}

#[derive(Default)]
pub struct Races {
    /// By instruction, the later first: an example, its allocation and a count.
    pairs: BTreeMap<[u32; 2], (Race, Option<Buffer>, u64)>,
    /// Instructions that act as atomics: they race neither with those nor with each other.
    exempt: HashSet<u32>,
    /// The racing bytes of each load in any epoch, by the allocation's address and the line's index.
    loads: HashMap<(Access, Option<u64>, usize), u64>,
}

impl Races {
    /// `bytes` is the mask of the racing ones in their line.
    #[cold]
    pub fn add(&mut self, race: Race, range: &AccessRange, bytes: u64) {
        if let Some(&load) = race.accesses.iter().find(|access| access.kind == Kind::Load)
            && self.loads.len() <= MAX_REPLAY_LINES
        {
            let allocation = range.allocation.map(|allocation| allocation.get_address());
            let key = (Access { epoch: 0, ..load }, allocation, race.offset / LINE_BYTES);
            *self.loads.entry(key).or_default() |= bytes;
        }
        let [earlier, later] = race.accesses.map(|access| access.instruction);
        let buffer = || range.allocation.map(Buffer::from);
        let pair = self.pairs.entry([later, earlier]).or_insert_with(|| (race, buffer(), 0));
        pair.2 += 1;
        if race.get_sort_key() < pair.0.get_sort_key() {
            (pair.0, pair.1) = (race, buffer());
        }
    }

    pub fn exempt(&mut self, access: Access) {
        self.exempt.insert(access.instruction);
    }

    /// A replay of the racing loads that are not exempt, if there are some and not too many.
    pub fn create_replay(&self, dispatch: &Dispatch) -> Option<Replay> {
        let loads = self.loads.iter().filter(|(key, _)| !self.exempt.contains(&key.0.instruction));
        let mut lines = loads
            .map(|(&(load, allocation, index), &bytes)| {
                (LoadedLine { site: get_site(load, dispatch), allocation, index }, bytes)
            })
            .peekable();
        (lines.peek().is_some() && self.loads.len() <= MAX_REPLAY_LINES).then(|| Replay::new(lines))
    }

    /// Removes the races of the loads that a replay follows.
    pub fn remove_load_races(&mut self) {
        let is_replayed = |access: &Access| {
            access.kind == Kind::Load && !self.exempt.contains(&access.instruction)
        };
        self.pairs.retain(|_, (race, ..)| !race.accesses.iter().any(is_replayed));
    }

    /// One for each instruction that races with itself or with one before it: the nearest.
    pub fn to_findings(&self, dispatch: &Dispatch, program: &Program) -> Vec<Finding> {
        let is_exempt = |Race { accesses, .. }: &Race| {
            accesses.iter().all(|access| {
                access.kind == Kind::Atomic || self.exempt.contains(&access.instruction)
            })
        };
        let pairs: Vec<_> = self.pairs.iter().filter(|(_, pair)| !is_exempt(&pair.0)).collect();
        let finding = |pairs: &[(_, &(Race, Option<Buffer>, u64))]| {
            let (race, allocation, _) = pairs[pairs.len() - 1].1;
            let spans_iterations = race.spans_iterations(dispatch, program);
            Finding {
                site: get_site(race.accesses[1], dispatch),
                count: pairs.iter().map(|(_, pair)| pair.2).sum(),
                fault: race.to_fault(allocation.as_ref(), spans_iterations, dispatch),
            }
        };
        pairs.chunk_by(|a, b| a.0[0] == b.0[0]).map(finding).collect()
    }
}
