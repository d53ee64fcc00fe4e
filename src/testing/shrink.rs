//! Simpler samples that break the same rules.

use quickcheck::Arbitrary;

use super::Sample;
use crate::block::{Descriptor, Field};

impl Sample {
    /// Samples with one field closer to zero that break just the same rules, simplest first.
    pub fn simpler(&self) -> impl Iterator<Item = Self> + use<> {
        let (this, broken) = (self.clone(), self.broken());
        let d = this.descriptor;
        let descriptors = Field::in_descriptor().flat_map(move |field| {
            closer_to_zero(d.value(field)).filter_map(move |value| d.with(field, value))
        });
        let descriptors = descriptors.filter(move |other| stays_encodable(&d, other));
        let samples = descriptors.flat_map(move |descriptor| {
            let refitted = Self::allocated(descriptor, this.arch);
            let cut_short = descriptor.footprint().map(|bytes| Self {
                allocation_bytes: bytes.last - descriptor.base,
                ..refitted.clone()
            });
            [Some(refitted), cut_short].into_iter().flatten()
        });
        // The count of registers follows the shape, unless it is itself at fault.
        let follows = broken.iter().all(|rule| rule.field() != Field::Registers);
        samples
            .map(move |sample| if follows { sample.with_registers() } else { sample })
            .filter(move |sample| sample.descriptor != d && sample.broken() == broken)
    }
}

fn stays_encodable(before: &Descriptor, after: &Descriptor) -> bool {
    let encodes = |d: &Descriptor| d.encode().and_then(|(message, _)| message.to_send()).is_ok();
    encodes(after) || !encodes(before)
}

/// Powers of two and single steps keep a field's alignment, where halving the distance does not.
fn closer_to_zero(value: i64) -> impl Iterator<Item = i64> {
    let powers = (0..value.unsigned_abs().checked_ilog2().unwrap_or(0)).map(|power| 1i64 << power);
    let steps = powers.clone().rev().map(move |step| value - step * value.signum());
    value.shrink().take(1).chain(powers).chain(steps)
}
