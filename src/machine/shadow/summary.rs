//! Consecutive instructions whose shadow is updated at once: if all that they read is defined, so is all
//! that they write.

use super::registers::Shadow;
use crate::arch::REGISTER_BYTES;
use crate::host::{Body, Simd, Specialised};
use crate::machine::analysis::{AnalyzedFunction, RegisterByteSet};
use crate::machine::ir::{Action, Op, OpKind, Opcode};
use crate::machine::registers::{ENABLED, PARKED, Registers};
use crate::machine::semantics::lanes;

/// The most instructions of arithmetic in a summary. One undefined input slows them all.
const MAX_LENGTH: usize = 24;

/// Either arithmetic with no action, or one run of `dpas`.
pub struct BlockSummary {
    /// The index of the instruction after it.
    pub end: usize,
    /// The lanes that must be on for it to write all of `writes`.
    lanes: u32,
    /// What it reads before it writes it.
    reads: Vec<Mask>,
    writes: Vec<Mask>,
}

/// Some bits of the register at an offset.
struct Mask(Register, usize);

type Register = [u64; REGISTER_BYTES / 8];

impl BlockSummary {
    /// The summary of the instructions from `first` on, if they have one.
    pub fn find(function: &AnalyzedFunction, first: usize) -> Option<Self> {
        let is_plain = |&index: &usize| {
            function.get_ops(index).iter().all(has_fixed_bytes)
                && function.get_def_uses(index).iter().all(|def_use| {
                    def_use.overwrites
                        && !def_use.writes.intersects(&RegisterByteSet::of(ENABLED..PARKED))
                })
        };
        let end = match &function.instructions[first].action {
            Action::Dpas(multiply) if is_plain(&first) => multiply.run.as_ref()?.2 + 1,
            _ => {
                let idle =
                    |&index: &usize| matches!(function.instructions[index].action, Action::None);
                (first..first + MAX_LENGTH).take_while(idle).take_while(is_plain).last()? + 1
            }
        };
        let (mut reads, mut writes, mut lanes) =
            (RegisterByteSet::default(), RegisterByteSet::default(), 0);
        for def_use in (first..end).flat_map(|index| function.get_def_uses(index)) {
            reads.add(&def_use.reads.without(&writes));
            writes.add(&def_use.writes);
            lanes |= def_use.lanes;
        }
        Some(Self { end, lanes, reads: masks(&reads), writes: masks(&writes) })
    }
}

/// Whether the operation's reads and writes are exact, to the bit.
fn has_fixed_bytes(op: &Op) -> bool {
    match op.kind {
        OpKind::Lanewise(computation) => {
            computation.opcode != Opcode::Test || op.mask.all.count_ones().is_multiple_of(8)
        }
        OpKind::Gather(access) | OpKind::Scatter(access) => access.address_word.is_none(),
    }
}

fn masks(bytes: &RegisterByteSet) -> Vec<Mask> {
    let mask = |(at, set): (usize, u64)| {
        let bytes: [u8; REGISTER_BYTES] = lanes(|i| (set >> i & 1) as u8 * u8::MAX);
        Mask(zerocopy::transmute!(bytes), at)
    };
    bytes.by_register().map(mask).collect()
}

impl Shadow {
    /// Marks the results of `summary`, which is about to run on `registers`, if they will all be
    /// defined. Says whether it did.
    #[inline(always)]
    pub fn pass(&mut self, summary: &BlockSummary, registers: &Registers, simd: Simd) -> bool {
        summary.lanes & !registers.read::<u32>(ENABLED) == 0
            && Specialised::new::<Pass>(simd).call(summary, &mut self.bits)
    }
}

struct Pass;

impl Body<BlockSummary, Registers, bool> for Pass {
    #[inline(always)]
    fn run(summary: &BlockSummary, bits: &mut Registers) -> bool {
        let mut undefined: Register = [0; _];
        for Mask(mask, at) in &summary.reads {
            let shadow: Register = bits.read(*at);
            undefined = lanes(
                #[inline(always)]
                |i| undefined[i] | shadow[i] & mask[i],
            );
        }
        if undefined.into_iter().fold(0, |all, word| all | word) != 0 {
            return false;
        }
        for Mask(mask, at) in &summary.writes {
            let shadow: Register = bits.read(*at);
            let kept: Register = lanes(
                #[inline(always)]
                |i| shadow[i] & !mask[i],
            );
            bits.write(*at, &kept);
        }
        true
    }
}
