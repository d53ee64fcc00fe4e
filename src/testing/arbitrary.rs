//! Samples as `quickcheck` arguments.

use fastrand::Rng;
use quickcheck::{Arbitrary, Gen};

use super::Sample;
use crate::Arch;
use crate::block::Rule;

const EVERY_CHIP: usize = Arch::ALL.len();

/// A sample that breaks no rule: `Legal` on any chip, or `Legal<{ Arch::Bmg as usize }>` on one.
#[derive(Clone, Debug)]
pub struct Legal<const CHIP: usize = EVERY_CHIP>(pub Sample);

/// A sample from [`Sample::breaking`], as in `Breaking<{ Rule::PitchAlignment as usize }>`.
///
/// A chip may follow the rule, as for [`Legal`]. Generating panics if that chip lacks the rule.
#[derive(Clone, Debug)]
pub struct Breaking<const RULE: usize, const CHIP: usize = EVERY_CHIP>(pub Sample);

impl<const CHIP: usize> Arbitrary for Legal<CHIP> {
    fn arbitrary(g: &mut Gen) -> Self {
        let rng = &mut seeded(g);
        let arch = chips(rng, CHIP)[0];
        Self(Sample::legal(rng, arch))
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        Box::new(self.0.simpler().map(Self))
    }
}

impl<const RULE: usize, const CHIP: usize> Arbitrary for Breaking<RULE, CHIP> {
    fn arbitrary(g: &mut Gen) -> Self {
        let (rng, rule) = (&mut seeded(g), Rule::ALL[RULE]);
        let chips = chips(rng, CHIP);
        let sample = chips.iter().find_map(|&arch| Sample::breaking(rng, rule, arch));
        Self(sample.unwrap_or_else(|| panic!("{rule} cannot be broken alone on {}", chips[0])))
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        Box::new(self.0.simpler().map(Self))
    }
}

/// The chip at that index, or else all of them in a random order.
fn chips(rng: &mut Rng, index: usize) -> Vec<Arch> {
    let mut chips = Arch::ALL.get(index..=index).unwrap_or(&Arch::ALL).to_vec();
    rng.shuffle(&mut chips);
    chips
}

/// `quickcheck`'s own integers favour a few extreme values, but its choices are even.
fn seeded(g: &mut Gen) -> Rng {
    let bytes: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    Rng::with_seed(u64::from_le_bytes(std::array::from_fn(|_| *g.choose(&bytes).unwrap_or(&0))))
}
