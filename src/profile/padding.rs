//! The operations of a `dpas`, and those that multiply padding.

use crate::arch::REGISTER_BYTES;
use crate::isa::Dpas;
use crate::machine::dpas::footprint;

const COLUMNS: usize = 16;

/// The operations of `dpas` on these `registers`, and those of them that are in a row of A, a
/// column of B, or a step of K in either, whose bits are all zero.
#[inline]
pub fn count_operations(dpas: &Dpas, registers: &[u8]) -> (u64, u64) {
    let (operands, row_count) = (footprint(dpas), usize::from(dpas.rows));
    let (a, b) = (&registers[operands.a], &registers[operands.b]);
    let (a_bits, b_bits) = (dpas.a.ty.bits(), dpas.b.ty.bits());
    let row_bytes = a.len() / row_count;
    let step_count = row_bytes * 8 / a_bits;

    // Each holds the OR of the elements at each step of K.
    let (mut a_steps, mut b_steps) = ([0u32; 8], [0u32; 8]);
    let mut used_rows = 0;
    for row in a.chunks_exact(row_bytes) {
        used_rows += usize::from(accumulate_words(row, &mut a_steps) != 0);
    }
    let mut columns = [0u32; COLUMNS];
    for (register, steps) in b.as_chunks::<REGISTER_BYTES>().0.iter().zip(&mut b_steps) {
        *steps = accumulate_words(register, &mut columns);
    }
    let used_columns = columns.iter().filter(|&&column| column != 0).count();
    let is_used = |steps: &[u32; 8], bits: usize, step: usize| {
        steps[step * bits / 32 % 8] >> (step * bits % 32) << (32 - bits) != 0
    };
    let used_steps = (0..step_count)
        .filter(|&step| is_used(&a_steps, a_bits, step) & is_used(&b_steps, b_bits, step))
        .count();
    let total = 2 * row_count * COLUMNS * step_count;
    (total as u64, (total - 2 * used_rows * used_columns * used_steps) as u64)
}

/// ORs each word of `bytes` into that of `sums`, and returns the OR of them all.
#[inline(always)]
fn accumulate_words(bytes: &[u8], sums: &mut [u32]) -> u32 {
    let mut all = 0;
    for (&word, sum) in bytes.as_chunks().0.iter().zip(sums) {
        *sum |= u32::from_le_bytes(word);
        all |= u32::from_le_bytes(word);
    }
    all
}
