//! The model of `dpas`, element by element.

use arrayvec::ArrayVec;
use half::{bf16, f16};

use super::operands::{
    Element, FormError, Registers, SCALE_GROUP, Sum, decode_scale, footprint, is_integer,
    is_signed, sums, validate,
};
use crate::isa::{Dpas, Precision, Type};

/// Executes one `dpas`, slowly. Every source is read before the destination is written.
pub fn reference(
    dpas: &Dpas,
    registers: &mut Registers,
    keep_denormals: bool,
) -> Result<(), FormError> {
    validate(dpas)?;
    let result = if is_integer(dpas.a.ty) {
        integers(dpas, registers)
    } else {
        floats(dpas, registers, keep_denormals)
    };
    registers[footprint(dpas).d].copy_from_slice(&result);
    Ok(())
}

/// The exact sums, wrapped to 32 bits.
fn integers(dpas: &Dpas, registers: &Registers) -> Vec<u8> {
    let value = |element: Element, precision| {
        let (top, shift) = (element.read(registers), 32 - element.bits);
        if is_signed(precision) { top.cast_signed() >> shift } else { (top >> shift).cast_signed() }
    };
    let sums = sums(dpas).map(|sum| {
        let c = sum.c.map_or(0, |c| c.read(registers));
        let products = sum.products.map(|(a, b)| value(a, dpas.a.ty) * value(b, dpas.b.ty));
        c.wrapping_add_signed(products.sum())
    });
    sums.flat_map(u32::to_le_bytes).collect()
}

/// A chain of f32 fused multiply-adds in rising k, but within a dword the highest product first.
fn floats(dpas: &Dpas, registers: &Registers, keep_denormals: bool) -> Vec<u8> {
    let flushes = !keep_denormals && matches!(dpas.a.ty, Precision::Bf | Precision::Tf32);
    let flush = |x: f32| if flushes && x.is_subnormal() { 0.0_f32.copysign(x) } else { x };

    let mut result = Vec::new();
    for sum in sums(dpas) {
        let (mut total, products) = read_terms(dpas, registers, sum, flush);
        for stage in products.chunks(32 / dpas.a.ty.bits()) {
            // A product has at most 22 bits, so rounding the sum to f64 first changes nothing.
            total = stage.iter().rfold(total, |total, product| (f64::from(total) + product) as f32);
        }
        let total = if total.is_nan() { f32::from_bits(0x7fc0_0000) } else { flush(total) };
        match dpas.destination.ty {
            Type::Bf => result.extend(bf16::from_f32(total).to_le_bytes()),
            Type::Hf => result.extend(f16::from_f32(total).to_le_bytes()),
            _ => result.extend(total.to_le_bytes()),
        }
    }
    result
}

/// The element of C in `sum`, and its exact, scaled products. `flush` applies to each input.
fn read_terms(
    dpas: &Dpas,
    registers: &Registers,
    sum: Sum<impl Iterator<Item = (Element, Element)>>,
    flush: impl Fn(f32) -> f32,
) -> (f32, ArrayVec<f64, 64>) {
    let read =
        |element: Element, precision| f64::from(flush(float(precision, element.read(registers))));
    let c = sum.c.map_or(0.0, |c| match dpas.c.ty {
        Type::Hf => float(Precision::Hf, c.read(registers)),
        _ => flush(f32::from_bits(c.read(registers))),
    });
    let products = sum.products.enumerate().map(|(k, (a, b))| {
        let scales = sum.scales.iter().flatten();
        let scales = scales
            .map(|first| f64::from(decode_scale(registers[first + k / SCALE_GROUP * SCALE_GROUP])));
        read(a, dpas.a.ty) * read(b, dpas.b.ty) * scales.product::<f64>()
    });
    (c, products.collect())
}

/// For element `index` of a float D: the sum of the magnitudes of its terms, and the product count.
pub fn sum_magnitudes(dpas: &Dpas, registers: &Registers, index: usize) -> Option<(f64, usize)> {
    let sum = sums(dpas).nth(index).filter(|_| !is_integer(dpas.a.ty))?;
    let (c, products) = read_terms(dpas, registers, sum, |value| value);
    Some((
        products.iter().fold(c.abs().into(), |total, product| total + product.abs()),
        products.len(),
    ))
}

/// The value of a float whose bits are at the top of a word. tf32 drops its low 13 bits.
pub(super) fn float(precision: Precision, top: u32) -> f32 {
    let sign = f32::from_bits(top & 1 << 31);
    match precision {
        Precision::Hf | Precision::Bf8 => f16::from_bits((top >> 16) as u16).to_f32(),
        Precision::Hf8 if top >> 24 & 0x7f == 0x7f => f32::NAN,
        // As a half with a leading zero in its exponent, it is 256 times too small.
        Precision::Hf8 => (256.0 * f16::from_bits((top << 1 >> 18) as u16).to_f32()).copysign(sign),
        Precision::E2m1 => {
            [0.0_f32, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][top as usize >> 28 & 7].copysign(sign)
        }
        _ => f32::from_bits(top & !0x1fff),
    }
}
