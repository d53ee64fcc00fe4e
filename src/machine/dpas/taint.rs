//! Which results of `dpas` depend on undefined bytes.

use std::iter;

use super::operands::{Element, Registers, SCALE_GROUP, footprint, is_integer, sums};
use super::reference::float;
use super::scale::list_scale_ranges;
use crate::isa::Dpas;

/// For each byte of D, the mark of an undefined input that affects it, if any does.
///
/// `mark` gives the mark of a register byte, or `None` where the byte is defined. A byte of C
/// affects its element, one of A its row and one of B its column, as their scales do, except where the other factor is
/// a defined zero: kernels multiply undefined padding by zero-filled data. `dpas` must be one that
/// [`Run::bind`](super::Run::bind) accepts, and `registers` are those before it executes.
pub fn taint<T: Clone>(
    dpas: &Dpas,
    registers: &Registers,
    mark: impl Fn(usize) -> Option<T>,
) -> Vec<Option<T>> {
    let place = footprint(dpas);
    if [place.a, place.b, place.c]
        .into_iter()
        .chain(list_scale_ranges(dpas))
        .all(|mut bytes| bytes.find_map(&mark).is_none())
    {
        return vec![None; place.d.len()];
    }
    let is_zero = |element: Element, precision| match element.read(registers) {
        top if is_integer(precision) => top == 0,
        top => float(precision, top) == 0.0,
    };
    let find_mark = |element: Element| element.bytes().find_map(&mark);
    let product = |scales: [Option<usize>; 2], (k, (a, b))| match (find_mark(a), find_mark(b)) {
        (None, _) if is_zero(a, dpas.a.ty) => None,
        (_, None) if is_zero(b, dpas.b.ty) => None,
        (a, b) => a.or(b).or_else(|| {
            scales.iter().flatten().find_map(|first| mark(first + k / SCALE_GROUP * SCALE_GROUP))
        }),
    };
    sums(dpas)
        .map(|sum| {
            sum.c
                .and_then(find_mark)
                .or_else(|| sum.products.enumerate().find_map(|each| product(sum.scales, each)))
        })
        .flat_map(|mark| iter::repeat_n(mark, dpas.destination.ty.bytes()))
        .collect()
}
