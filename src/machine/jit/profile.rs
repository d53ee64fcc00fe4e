//! What the interpreter saw in the executions of a segment that had no code. The compiler
//! specialises on it, and guards each assumption.

use std::collections::BTreeMap;

use crate::machine::bits::lanes_in;
use crate::machine::ir::{Effect, Untyped};
use crate::machine::registers::{CONTROL, ENABLED, Registers};

/// The value of most samples, found with Boyer and Moore's vote.
#[derive(Default)]
struct Vote<T> {
    candidate: Option<T>,
    lead: u32,
    sample_count: u32,
}

impl<T: PartialEq> Vote<T> {
    fn add(&mut self, sample: T) {
        self.sample_count += 1;
        if self.lead == 0 {
            (self.candidate, self.lead) = (Some(sample), 1);
        } else if self.candidate.as_ref() == Some(&sample) {
            self.lead += 1;
        } else {
            self.lead -= 1;
        }
    }

    /// The candidate, if a clear majority of the samples had it.
    fn get_majority(&self) -> Option<&T> {
        self.candidate.as_ref().filter(|_| 3 * self.lead >= self.sample_count)
    }
}

/// The lanes of a message, and each one's distance from the address of its anchor lane.
#[derive(Clone, PartialEq, Eq)]
pub struct AddressPattern {
    pub lanes: u32,
    /// The lanes that are anchors. Each other lane has the nearest below it.
    pub anchors: u32,
    pub distances: [i32; 32],
}

impl AddressPattern {
    /// `lanes` at a constant `stride`.
    pub fn strided(lanes: u32, stride: i32) -> Self {
        let first = lanes.trailing_zeros() as i32;
        let distances = std::array::from_fn(|lane| (lane as i32 - first) * stride);
        Self { lanes, anchors: lanes.isolate_lowest_one(), distances }
    }

    /// The pattern of a message that is about to be sent, unless its addresses are irregular.
    fn find(message: &Untyped, lanes: u32, registers: &Registers) -> Option<Self> {
        /// The most anchors, and the most distinct steps from lane to lane.
        const MAX_ANCHORS: u32 = 4;
        const MAX_STEPS: usize = 4;
        /// A step beyond this that differs from the one before is probably to another row, whose
        /// pitch another launch may change.
        const MAX_IRREGULAR_STEP: u32 = 128;
        // The elements of a load may overlap in part.
        let granularity =
            if message.effect == Effect::Load { message.get_alignment() } else { message.size };
        let mut pattern = Self { lanes, anchors: 0, distances: [0; 32] };
        let (mut steps, mut previous) = (arrayvec::ArrayVec::<i32, MAX_STEPS>::new(), None);
        for lane in lanes_in(lanes) {
            let address = message.get_address(lane, registers);
            let follows = previous.and_then(|(before, distance): (u64, i32)| {
                let step = i32::try_from(address.wrapping_sub(before).cast_signed()).ok()?;
                let is_regular = step.unsigned_abs() <= MAX_IRREGULAR_STEP
                    || message.space.is_on_chip()
                    || steps.first().is_none_or(|&first| first == step);
                (is_regular && step.unsigned_abs() < 1 << 22).then_some((step, distance))
            });
            match follows {
                Some((step, _)) if step % granularity as i32 != 0 => return None,
                Some((step, distance)) => {
                    if !steps.contains(&step) {
                        steps.try_push(step).ok()?;
                    }
                    pattern.distances[lane] = distance + step;
                }
                None => pattern.anchors |= 1 << lane,
            }
            previous = Some((address, pattern.distances[lane]));
        }
        (pattern.anchors.count_ones() <= MAX_ANCHORS).then_some(pattern)
    }

    /// The lanes of each anchor.
    pub fn groups(&self) -> impl Iterator<Item = u32> {
        lanes_in(self.anchors).map(|anchor| {
            let later = self.anchors & (u32::MAX << anchor << 1);
            self.lanes & u32::MAX << anchor & later.isolate_lowest_one().wrapping_sub(1)
        })
    }
}

#[derive(Default)]
pub struct Profile {
    execution_mask: Vote<u32>,
    control: Vote<u32>,
    /// By instruction.
    patterns: BTreeMap<usize, Vote<Option<AddressPattern>>>,
}

impl Profile {
    /// Samples a thread at the start of the segment.
    pub fn sample_entry(&mut self, registers: &Registers) {
        self.execution_mask.add(registers.read(ENABLED));
        self.control.add(registers.read(CONTROL));
    }

    /// Samples the message at `index`.
    pub fn sample_message(
        &mut self,
        index: usize,
        message: &Untyped,
        lanes: u32,
        registers: &Registers,
    ) {
        self.patterns
            .entry(index)
            .or_default()
            .add(AddressPattern::find(message, lanes, registers));
    }

    pub(super) fn get_sample_count(&self) -> u32 {
        self.control.sample_count
    }

    pub(super) fn get_execution_mask(&self) -> Option<u32> {
        self.execution_mask.get_majority().copied()
    }

    pub(super) fn get_control(&self) -> u32 {
        self.control.candidate.unwrap_or(0)
    }

    pub(super) fn get_pattern(&self, index: usize) -> Option<&AddressPattern> {
        self.patterns.get(&index)?.get_majority()?.as_ref()
    }
}
