//! Random descriptors that keep every rule, or all but one.

use std::iter::repeat_with;
use std::ops::Range;

use fastrand::Rng;

use super::draw;
use crate::Arch;
use crate::block::{Descriptor, Field, Rule, RuleSet};

/// Tries at breaking a rule before the chip is taken not to have it. The rarest succeeds once in 50.
const ATTEMPTS: usize = 4096;

/// A generated descriptor, with the chip and the allocation that it is judged by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The descriptor.
    pub descriptor: Descriptor,
    /// The chip.
    pub arch: Arch,
    /// The size of the allocation that starts at the descriptor's base.
    pub allocation_bytes: u64,
}

impl Sample {
    /// One that breaks no rule on `arch`, biased to edges, limits and odd shapes.
    pub fn legal(rng: &mut Rng, arch: Arch) -> Self {
        Self::allocated(draw::legal(rng, arch), arch).with_registers()
    }

    /// One that breaks `rule` and no other, or `None` if none does on `arch`.
    ///
    /// Three rules cannot be broken alone. `pitch-min` comes with `width-min`, `width-max` with
    /// `pitch-max`, and `vnni-transpose` with `vnni-element`.
    pub fn breaking(rng: &mut Rng, rule: Rule, arch: Arch) -> Option<Self> {
        let companion = match rule {
            Rule::PitchMin => Rule::WidthMin,
            Rule::WidthMax => Rule::PitchMax,
            Rule::VnniTranspose => Rule::VnniElement,
            _ => rule,
        };
        let wanted = RuleSet::from_iter([rule, companion]);
        let attempts = repeat_with(|| Self::attempt(rng, rule, arch)).take(ATTEMPTS);
        attempts.flatten().find(|sample| sample.broken() == wanted)
    }

    /// The guest addresses of the allocation.
    pub fn allocation(&self) -> Range<u64> {
        self.descriptor.base..self.descriptor.base.saturating_add(self.allocation_bytes)
    }

    /// The rules that it breaks on its own chip.
    pub fn broken(&self) -> RuleSet {
        self.descriptor.faults(self.arch, Some(self.allocation())).broken()
    }

    fn attempt(rng: &mut Rng, rule: Rule, arch: Arch) -> Option<Self> {
        let legal = draw::legal(rng, arch);
        let sample = match rule.field() {
            Field::AllocationBytes => {
                let allocation_bytes = draw::up_to_limit(rng, legal.footprint()?.last - legal.base);
                Self { descriptor: legal, arch, allocation_bytes }
            }
            Field::Registers => {
                let stated = Self::allocated(legal, arch).with_registers().descriptor;
                return Some(Self::allocated(draw::spoil(rng, stated, rule, arch)?, arch));
            }
            _ => Self::allocated(draw::spoil(rng, legal, rule, arch)?, arch),
        };
        Some(sample.with_registers())
    }

    /// With an allocation that holds the whole surface, and all that the message touches.
    pub(super) fn allocated(descriptor: Descriptor, arch: Arch) -> Self {
        let Descriptor { base, width_bytes, height, pitch_bytes, .. } = descriptor;
        let surface = height.saturating_sub(1).saturating_mul(pitch_bytes);
        let surface = surface.saturating_add(width_bytes).max(0).cast_unsigned();
        let touched = descriptor.footprint().map_or(0, |bytes| bytes.last - base + 1);
        Self { descriptor, arch, allocation_bytes: surface.max(touched) }
    }

    /// With the register count that its shape needs, so that it survives encoding unchanged.
    pub(super) fn with_registers(mut self) -> Self {
        self.descriptor.encoding.registers = Some(self.descriptor.get_encoded_register_count());
        self
    }
}
