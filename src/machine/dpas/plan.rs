//! Cuts a run of `dpas` into batches whose parts can execute in any order.
//!
//! Places are in 32-bit words of the registers.

use std::ops::Range;

use super::operands::{COLUMNS, ROWS, find_scales, footprint, slot_bits};
use crate::isa::{Dpas, Precision, Type};

/// The most distinct factors of each kind in a batch. Unpacked, they should stay in the L1 cache.
pub(super) const FACTORS: usize = 16;
/// The most accumulators in a batch, which bounds the time to plan it.
const CHAINS: usize = 32;

/// Instructions of one precision, none of which reads another's result except along a chain.
#[derive(Clone, Debug)]
pub(super) struct Batch {
    pub a: Factors,
    pub b: Factors,
    /// The bits that the array gives each element.
    pub slot_bits: usize,
    /// Chains in place that multiply the same As, so that each load of A can serve both.
    pub pairs: Vec<[Chain; 2]>,
    /// The other chains.
    pub singles: Vec<Chain>,
    /// The instructions, if they are `bdpas`: only the reference computes with extreme scales.
    pub scaled: Vec<Dpas>,
}

/// The distinct As, or Bs, of a batch.
#[derive(Clone, Debug)]
pub(super) struct Factors {
    pub precision: Precision,
    pub places: Vec<Range<usize>>,
    /// For each, the bytes of its scales; none for scales of 1.
    pub scales: Vec<Range<usize>>,
}

/// Instructions that add to one accumulator in turn.
#[derive(Clone, Debug)]
pub(super) struct Chain {
    /// C of the first; empty for zero.
    pub c: Accumulator,
    /// D of them all.
    pub d: Accumulator,
    /// Whether C and D are the same eight rows of 32-bit elements.
    pub in_place: bool,
    pub links: Vec<Link>,
}

/// C or D.
#[derive(Clone, Debug)]
pub(super) struct Accumulator {
    pub place: Range<usize>,
    pub ty: Type,
}

/// The factors of one instruction, as indices into the batch's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub a: usize,
    pub b: usize,
}

/// The batches that do what the instructions do.
pub(super) fn batches(instructions: &[Dpas]) -> Vec<Batch> {
    let mut batches = Vec::new();
    let mut rest = instructions;
    while let Some(first) = rest.first() {
        let mut batch = Batch::new(first);
        let taken = rest.iter().take_while(|dpas| batch.admit(dpas)).count();
        batch.pair_up();
        batches.push(batch);
        rest = &rest[taken..];
    }
    batches
}

impl Batch {
    fn new(first: &Dpas) -> Self {
        let factors = |precision| Factors { precision, places: Vec::new(), scales: Vec::new() };
        Self {
            a: factors(first.a.ty),
            b: factors(first.b.ty),
            slot_bits: slot_bits(first),
            pairs: Vec::new(),
            singles: Vec::new(),
            scaled: Vec::new(),
        }
    }

    /// Adds the instruction, unless it has to wait for the batch. An empty batch takes any.
    ///
    /// Factors are copied before anything is written, so an instruction may overwrite them.
    fn admit(&mut self, dpas: &Dpas) -> bool {
        let place = footprint(dpas);
        let words = |bytes: Range<usize>| bytes.start / 4..bytes.end / 4;
        let [a, b, c, d] = [place.a, place.b, place.c, place.d].map(words);
        let [a_scales, b_scales] = find_scales(dpas);
        // A 16-bit accumulator is rounded after each instruction, so it never forms a chain.
        let accumulates = c == d && dpas.destination.ty.bytes() == 4;
        let continued = self
            .singles
            .iter()
            .position(|chain| accumulates && chain.d.place == d && chain.d.ty.bytes() == 4);
        let waits_for = |(index, chain): (usize, &Chain)| {
            let writes = |place| overlap(&chain.d.place, place);
            let shares_sums = writes(&c) || writes(&d) || overlap(&chain.c.place, &d);
            let writes_scales = |bytes: &Range<usize>| {
                overlap(&chain.d.place, &(bytes.start / 4..bytes.end.div_ceil(4)))
            };
            writes(&a)
                || writes(&b)
                || writes_scales(&a_scales)
                || writes_scales(&b_scales)
                || (shares_sums && continued != Some(index))
        };
        if !self.a.has_room(dpas.a.ty, &a, &a_scales)
            || !self.b.has_room(dpas.b.ty, &b, &b_scales)
            || !self.singles.is_empty() && self.scaled.is_empty() == dpas.scales.is_some()
            || self.singles.len() == CHAINS
            || self.singles.iter().enumerate().any(waits_for)
        {
            return false;
        }
        let link = Link { a: self.a.index(a, a_scales), b: self.b.index(b, b_scales) };
        self.scaled.extend(dpas.scales.map(|_| *dpas));
        match continued {
            Some(index) => self.singles[index].links.push(link),
            None => self.singles.push(Chain {
                in_place: accumulates && d.len() == ROWS * COLUMNS,
                c: Accumulator { place: c, ty: dpas.c.ty },
                d: Accumulator { place: d, ty: dpas.destination.ty },
                links: vec![link],
            }),
        }
        true
    }

    fn pair_up(&mut self) {
        for chain in std::mem::take(&mut self.singles) {
            let suits = |other: &Chain| {
                let [ours, theirs] = [&chain, other].map(|c| c.links.iter().map(|link| link.a));
                chain.in_place && other.in_place && ours.eq(theirs)
            };
            match self.singles.iter().position(suits) {
                Some(index) => self.pairs.push([self.singles.remove(index), chain]),
                None => self.singles.push(chain),
            }
        }
    }
}

impl Factors {
    fn has_room(&self, precision: Precision, place: &Range<usize>, scales: &Range<usize>) -> bool {
        precision == self.precision
            && (self.places.len() < FACTORS || self.find_index(place, scales).is_some())
    }

    fn find_index(&self, place: &Range<usize>, scales: &Range<usize>) -> Option<usize> {
        self.places.iter().zip(&self.scales).position(|known| known == (place, scales))
    }

    fn index(&mut self, place: Range<usize>, scales: Range<usize>) -> usize {
        self.find_index(&place, &scales).unwrap_or_else(|| {
            self.places.push(place);
            self.scales.push(scales);
            self.places.len() - 1
        })
    }
}

fn overlap(x: &Range<usize>, y: &Range<usize>) -> bool {
    x.start < y.end && y.start < x.end
}
