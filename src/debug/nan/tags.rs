//! The tags of register bytes, and the history that they refer to.

use std::collections::HashMap;
use std::ops::Range;

use arrayvec::ArrayVec;
use foldhash::fast::FixedState;

use crate::arch::REGISTER_BYTES;
use crate::machine::{OperationView, Site};
use crate::{Number, ValueType};

/// The most steps that a work-group records. Beyond that, an instruction reuses its latest one.
const MAX_STEP_COUNT: usize = 1 << 18;

/// A bit in each byte of `bits` that could be the top byte of a NaN or an infinity.
#[inline(always)]
pub fn find_candidates(bits: u64) -> u64 {
    ((bits & 0x7f7f_7f7f_7f7f_7f7f) + 0x0404_0404_0404_0404) & 0x8080_8080_8080_8080
}

/// The indices of those bytes.
pub fn list_candidates(bits: u64) -> impl Iterator<Item = usize> {
    crate::machine::lanes_in(find_candidates(bits)).map(|bit| bit / 8)
}

/// An instruction, in one thread of the current work-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub address: u64,
    pub thread: u32,
}

impl From<Site> for Origin {
    fn from(site: Site) -> Self {
        Self { address: site.address, thread: site.thread }
    }
}

/// Where a byte came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tag {
    /// The kernel's arguments, or a register that nothing wrote.
    #[default]
    Initial,
    /// A constant, or integer arithmetic.
    Bits(Origin),
    /// A load of the byte at this guest address.
    Load(Origin, u64),
    /// The float instruction at this index of the [`History`].
    Step(u32),
}

/// What a float instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StepKind {
    /// It made a NaN of operands that were none. Its cause is the tag of an infinite operand.
    NanResult,
    /// It was the first to use the NaN of its cause.
    NanOperand,
    /// It made an infinity of finite operands.
    InfiniteResult,
    /// It did that by narrowing a value.
    Overflow,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub origin: Origin,
    pub kind: StepKind,
    pub operands: ArrayVec<Number, 3>,
    pub result_type: ValueType,
    pub cause: Tag,
}

/// The steps of one work-group.
#[derive(Default)]
pub struct History {
    steps: Vec<Step>,
    /// The index of the latest step of each instruction and kind.
    latest: HashMap<(u64, StepKind), u32, FixedState>,
}

impl History {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.latest.clear();
    }

    pub fn add_step(&mut self, step: Step) -> Tag {
        let next = self.steps.len() as u32;
        let latest = self.latest.entry((step.origin.address, step.kind)).or_insert(next);
        if self.steps.len() < MAX_STEP_COUNT || *latest == next {
            *latest = next;
            self.steps.push(step);
        }
        Tag::Step(*latest)
    }

    pub fn find_step(&self, tag: Tag) -> Option<&Step> {
        if let Tag::Step(index) = tag { self.steps.get(index as usize) } else { None }
    }

    /// The step of `tag`, if it has shown the value to be a NaN.
    pub fn find_nan_step(&self, tag: Tag) -> Option<&Step> {
        self.find_step(tag)
            .filter(|step| matches!(step.kind, StepKind::NanResult | StepKind::NanOperand))
    }
}

/// The tags of one thread's registers, allocated a register at a time.
pub struct RegisterTags(Vec<Option<Box<[Tag; REGISTER_BYTES]>>>);

impl RegisterTags {
    pub fn new() -> Self {
        Self(vec![None; OperationView::REGISTER_FILE_BYTES.div_ceil(REGISTER_BYTES)])
    }

    #[inline]
    pub fn get(&self, offset: usize) -> Tag {
        self.0[offset / REGISTER_BYTES]
            .as_ref()
            .map_or(Tag::Initial, |tags| tags[offset % REGISTER_BYTES])
    }

    #[inline]
    pub fn set(&mut self, offset: usize, tag: Tag) {
        let tags =
            self.0[offset / REGISTER_BYTES].get_or_insert_with(|| Box::new([Tag::Initial; _]));
        tags[offset % REGISTER_BYTES] = tag;
    }

    pub fn copy(&mut self, from: Range<usize>, to: usize) {
        from.zip(to..).for_each(|(from, to)| self.set(to, self.get(from)));
    }
}
