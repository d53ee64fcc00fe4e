//! The runs of consecutive bytes that the lanes of a message access.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::BankModel;
use crate::machine::{MessageView, lanes_in};

/// Consecutive bytes, and the number of lanes that access them.
#[derive(Clone)]
pub struct Run {
    pub bytes: Range<u64>,
    pub lane_count: u64,
}

/// The latest message of one instruction. The next usually differs only by a constant, and then reuses its runs.
#[derive(Default)]
pub struct Pattern {
    lanes: u32,
    span_bytes: u64,
    addresses: [u64; 32],
    /// In ascending order, with gaps between them.
    runs: ArrayVec<Run, 32>,
    /// The distance from `addresses` to those of the latest message.
    shift: u64,
    /// The phase of `shift` for which bank conflicts were counted, and their number.
    conflicts: Option<(u64, u64)>,
}

impl Pattern {
    #[inline]
    pub fn update(&mut self, view: &MessageView) {
        let (first, span_bytes) =
            (view.lanes.trailing_zeros() as usize, view.get_span_bytes() as u64);
        let shift = view.addresses[first].wrapping_sub(self.addresses[first]);
        let get_difference =
            |lane: usize| view.addresses[lane].wrapping_sub(shift) ^ self.addresses[lane];
        let combine = |differences, lane| differences | get_difference(lane);
        let differences = match view.lanes {
            0xffff => (0..16).fold(0, combine),
            u32::MAX => (0..32).fold(0, combine),
            lanes => lanes_in(lanes).fold(0, combine),
        };
        if differences == 0 && (view.lanes, span_bytes) == (self.lanes, self.span_bytes) {
            self.shift = shift;
        } else {
            (self.lanes, self.span_bytes, self.addresses) =
                (view.lanes, span_bytes, *view.addresses);
            self.find_runs();
        }
    }

    fn find_runs(&mut self) {
        let mut starts: ArrayVec<u64, 32> =
            lanes_in(self.lanes).map(|lane| self.addresses[lane]).collect();
        starts.sort_unstable();
        (self.shift, self.conflicts) = (0, None);
        self.runs.clear();
        for start in starts {
            let end = start.saturating_add(self.span_bytes);
            match self.runs.last_mut() {
                Some(run) if start <= run.bytes.end => {
                    (run.bytes.end, run.lane_count) = (end, run.lane_count + 1);
                }
                _ => self.runs.push(Run { bytes: start..end, lane_count: 1 }),
            }
        }
    }

    /// The runs of the latest message.
    #[inline]
    pub fn list_runs(&self) -> impl Iterator<Item = Run> + Clone {
        self.runs.iter().map(|&Run { ref bytes, lane_count }| {
            let start = bytes.start.wrapping_add(self.shift);
            Run { bytes: start..start.saturating_add(bytes.end - bytes.start), lane_count }
        })
    }

    /// The bank conflicts of the latest message.
    #[inline]
    pub fn count_conflicts(&mut self, model: BankModel) -> u64 {
        let phase = model.get_phase(self.shift);
        let known = self.conflicts.filter(|&(known_phase, _)| known_phase == phase);
        let count = || (phase, model.count_conflicts(self.list_runs().map(|run| run.bytes)));
        let conflicts = known.unwrap_or_else(count);
        self.conflicts.insert(conflicts).1
    }
}
