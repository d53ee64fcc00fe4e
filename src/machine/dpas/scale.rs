//! The block scales of `bdpas`: one E8M0 byte for each 32 values of k in a row of A or a column of B.

use std::ops::Range;

use super::operands::{
    COLUMNS, DEPTH, ROWS, Registers, SCALE_GROUP, decode_scale, find_scales, footprint, terms,
};
use super::plan::Batch;
use super::reference::reference;
use crate::isa::Dpas;

const UNIT_SCALE: u8 = 127;

/// The bytes of each group's scales, A's first. There are none unless `dpas` is a `bdpas`.
pub fn list_scale_ranges(dpas: &Dpas) -> impl Iterator<Item = Range<usize>> + use<> {
    let operands = find_scales(dpas).into_iter().zip([ROWS, COLUMNS]);
    operands.flat_map(|(bytes, count)| {
        bytes.step_by(SCALE_GROUP).map(move |start| start..start + count)
    })
}

/// The bytes of A, B and C. Those of a `bdpas` factor are followed by its scales, group by group.
pub fn copy_operands(dpas: &Dpas, registers: &Registers) -> [Vec<u8>; 3] {
    let footprint = footprint(dpas);
    let mut operands =
        [footprint.a, footprint.b, footprint.c].map(|bytes| registers[bytes].to_vec());
    let group_count = dpas.scales.map_or(0, |_| terms(dpas).div_ceil(SCALE_GROUP));
    for ((operand, scales), count) in
        operands.iter_mut().zip(find_scales(dpas)).zip([ROWS, COLUMNS])
    {
        let indices =
            (0..group_count * count).map(|index| index / count * SCALE_GROUP + index % count);
        operand.extend(
            indices.map(|index| *registers[scales.clone()].get(index).unwrap_or(&UNIT_SCALE)),
        );
    }
    operands
}

/// Applies the batch's scales to its factors, each unpacked to `plane_count` planes of f32. Returns
/// whether every scaled value is exact.
#[inline(never)]
pub(super) fn scale_factors(
    batch: &Batch,
    registers: &[u8],
    (a, b): (&mut [[u32; ROWS * DEPTH]], &mut [[u32; DEPTH * COLUMNS]]),
    plane_count: usize,
) -> bool {
    let mut a = a.chunks_mut(plane_count).zip(&batch.a.scales);
    let mut b = b.chunks_mut(plane_count).zip(&batch.b.scales);
    a.all(|(planes, scales)| {
        scale_planes(planes, &registers[scales.clone()], |word| (word / DEPTH, word % DEPTH))
    }) && b.all(|(planes, scales)| {
        scale_planes(planes, &registers[scales.clone()], |word| (word % COLUMNS, word / COLUMNS))
    })
}

/// Executes a batch whose scaled factors an f32 cannot hold.
#[cold]
pub(super) fn execute_reference(batch: &Batch, registers: &mut Registers, keep_denormals: bool) {
    for dpas in &batch.scaled {
        reference(dpas, registers, keep_denormals).expect("a batch's instructions are valid");
    }
}

/// Multiplies the f32 `planes` of one factor by its `scales`, which `locate` maps each word of a plane
/// to, as a row or column and a stage. Returns whether every result is exact.
#[inline(always)]
fn scale_planes<const WORDS: usize>(
    planes: &mut [[u32; WORDS]],
    scales: &[u8],
    locate: impl Fn(usize) -> (usize, usize),
) -> bool {
    if scales.is_empty() {
        return true;
    }
    let factors: [f32; WORDS] = std::array::from_fn(|word| {
        let (index, stage) = locate(word);
        decode_scale(scales[index + stage * planes.len() / SCALE_GROUP * SCALE_GROUP])
    });
    let mut is_exact = true;
    for plane in planes {
        for (word, factor) in plane.iter_mut().zip(factors) {
            let value = f32::from_bits(*word);
            let scaled = value * factor;
            is_exact &=
                (value == 0.0) | (scaled.abs() >= f32::MIN_POSITIVE) & (scaled.abs() <= f32::MAX);
            *word = scaled.to_bits();
        }
    }
    is_exact
}
