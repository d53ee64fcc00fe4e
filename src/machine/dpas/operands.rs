//! Which forms of `dpas` exist, and where their elements lie.

use std::ops::Range;

use crate::Arch;
use crate::isa::{Dpas, Matrix, Precision, Register, Type};

/// The bytes of a thread's general registers.
pub type Registers = [u8; 512 * 64];

/// A form of `dpas` that the chips lack, or an operand that they cannot address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum FormError {
    #[error("dpas.{depth}x{rows} is not modelled: only 8x1 to 8x8 are")]
    Shape { depth: u8, rows: u8 },
    #[error("dpas of :{0} by :{1} is not modelled")]
    Factors(Precision, Precision),
    #[error("bdpas of :{0} by :{1} is not modelled")]
    ScaledFactors(Precision, Precision),
    #[error("dpas of :{0} with an accumulator of :{1} is not modelled")]
    Accumulator(Precision, Type),
    #[error("{0} of dpas does not lie within the general registers")]
    OperandRange(&'static str),
    #[error("{0} of dpas is not aligned to 4 bytes")]
    OperandAlignment(&'static str),
}

/// The columns of B, C and D.
pub(super) const COLUMNS: usize = 16;
/// The stages of the systolic array.
pub(super) const DEPTH: usize = 8;
/// The most rows of A, C and D.
pub(super) const ROWS: usize = 8;

/// The bytes of the general registers that a `dpas` touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// A, row by row.
    pub a: Range<usize>,
    /// B, with each column in one 32-bit lane of every register.
    pub b: Range<usize>,
    /// C, row by row; empty if it is the null register.
    pub c: Range<usize>,
    /// D, row by row.
    pub d: Range<usize>,
}

/// The first `bytes` of an operand; none of the null register.
fn span<T>(matrix: Matrix<T>, bytes: usize) -> Range<usize> {
    let Register::General(number) = matrix.register else { return 0..0 };
    let start = usize::from(number) * 64 + usize::from(matrix.byte);
    start..start + bytes
}

/// The values of k that share a scale, and also the bytes from one such group's scales to the next's.
pub(super) const SCALE_GROUP: usize = 32;

/// `2^(byte - 127)`, or a NaN for 255.
#[inline(always)]
pub(super) fn decode_scale(byte: u8) -> f32 {
    match byte {
        0 => f32::MIN_POSITIVE / 2.0,
        u8::MAX => f32::NAN,
        exponent => f32::from_bits(u32::from(exponent) << 23),
    }
}

/// For A and for B, the bytes from the first scale to the last; none for scales of 1.
pub(super) fn find_scales(dpas: &Dpas) -> [Range<usize>; 2] {
    let Some(scales) = dpas.scales else { return [0..0, 0..0] };
    let skipped = (terms(dpas) - 1) / SCALE_GROUP * SCALE_GROUP;
    [span(scales.a, skipped + ROWS), span(scales.b, skipped + COLUMNS)]
}

/// The bytes that `dpas` reads and writes, but for scales.
pub fn footprint(dpas: &Dpas) -> Footprint {
    let (rows, terms) = (usize::from(dpas.rows), terms(dpas));
    Footprint {
        a: span(dpas.a, rows * terms * bits(dpas.a.ty) / 8),
        b: span(dpas.b, terms * COLUMNS * bits(dpas.b.ty) / 8),
        c: span(dpas.c, rows * COLUMNS * dpas.c.ty.bytes()),
        d: span(dpas.destination, rows * COLUMNS * dpas.destination.ty.bytes()),
    }
}

/// Refuses a form that every chip lacks, or operands outside the registers.
pub(super) fn validate(dpas: &Dpas) -> Result<(), FormError> {
    validate_for(dpas, Arch::Cri)
}

/// Refuses a form that `arch` lacks, or operands outside its registers.
pub fn validate_for(dpas: &Dpas, arch: Arch) -> Result<(), FormError> {
    use Precision::{Bf8, E2m1, Hf8};
    let Dpas { depth, rows, destination: d, c, b, a, scales } = *dpas;
    if usize::from(depth) != DEPTH || !(1..=ROWS).contains(&rows.into()) {
        return Err(FormError::Shape { depth, rows });
    }
    let accumulators: &[Type] = match (a.ty, b.ty) {
        (Precision::Bf, Precision::Bf) => &[Type::F, Type::Bf],
        (Precision::Hf, Precision::Hf) => &[Type::F, Type::Hf],
        (Bf8 | Hf8, Bf8 | Hf8) | (E2m1, E2m1) if arch.is_xe3p() => &[Type::F, Type::Bf],
        (a, b) if scales.is_some() => return Err(FormError::ScaledFactors(a, b)),
        (Precision::Tf32, Precision::Tf32) => &[Type::F],
        (a, b) if is_integer(a) && is_integer(b) => &[Type::D, Type::Ud],
        (a, b) => return Err(FormError::Factors(a, b)),
    };
    let has_c = c.register != Register::Null;
    let mut sums = [d.ty].into_iter().chain(has_c.then_some(c.ty));
    if let Some(ty) = sums.find(|ty| !accumulators.contains(ty)) {
        return Err(FormError::Accumulator(a.ty, ty));
    }
    let Footprint { a, b, c, d } = footprint(dpas);
    let operands = [("dst", d), ("src1", b), ("src2", a)];
    for (name, bytes) in operands.into_iter().chain(has_c.then_some(("src0", c))) {
        if bytes.is_empty() || bytes.end > arch.get_general_bytes() {
            return Err(FormError::OperandRange(name));
        }
        if bytes.start % 4 != 0 {
            return Err(FormError::OperandAlignment(name));
        }
    }
    let mut scales = ["src4", "src3"].into_iter().zip(find_scales(dpas));
    let overrun = scales.find(|(_, bytes)| bytes.end > arch.get_general_bytes());
    overrun.map_or(Ok(()), |(name, _)| Err(FormError::OperandRange(name)))
}

/// Bits in one element.
pub(super) const fn bits(precision: Precision) -> usize {
    precision.bits()
}

pub(super) const fn is_signed(precision: Precision) -> bool {
    matches!(precision, Precision::S2 | Precision::S4 | Precision::S8)
}

pub(super) const fn is_integer(precision: Precision) -> bool {
    is_signed(precision) || matches!(precision, Precision::U2 | Precision::U4 | Precision::U8)
}

/// The bits that the array gives each element: a stage takes 32 of them from each factor.
pub(super) fn slot_bits(dpas: &Dpas) -> usize {
    bits(dpas.a.ty).max(bits(dpas.b.ty)).max(4)
}

/// K: the products in each element of D.
pub(super) fn terms(dpas: &Dpas) -> usize {
    DEPTH * 32 / slot_bits(dpas)
}

/// One element of an operand, which lies within a 32-bit word of the registers.
#[derive(Clone, Copy)]
pub(super) struct Element {
    first_bit: usize,
    pub bits: usize,
}

impl Element {
    /// The bytes that hold it.
    pub fn bytes(self) -> Range<usize> {
        self.first_bit / 8..(self.first_bit + self.bits).div_ceil(8)
    }

    /// Its bits, moved to the top of a word.
    pub fn read(self, registers: &Registers) -> u32 {
        let word = u32::from_le_bytes(registers.as_chunks().0[self.first_bit / 32]);
        word >> (self.first_bit % 32) << (32 - self.bits)
    }
}

/// What one element of D is made of.
pub(super) struct Sum<Products> {
    pub c: Option<Element>,
    /// The elements of A and B that it multiplies, in rising k.
    pub products: Products,
    /// For A and for B, the byte that scales the first group of products, unless the scale is 1.
    pub scales: [Option<usize>; 2],
}

/// The sum behind each element of D, row by row.
pub(super) fn sums(
    dpas: &Dpas,
) -> impl Iterator<Item = Sum<impl Iterator<Item = (Element, Element)>>> {
    let at = |bytes: &Range<usize>, bits: usize| {
        let start = bytes.start * 8;
        move |index: usize| Element { first_bit: start + index * bits, bits }
    };
    let (place, terms) = (footprint(dpas), terms(dpas));
    let (a, b) = (at(&place.a, bits(dpas.a.ty)), at(&place.b, bits(dpas.b.ty)));
    let c = (!place.c.is_empty()).then(|| at(&place.c, dpas.c.ty.bytes() * 8));
    let [a_scales, b_scales] = find_scales(dpas);
    let per_word = 32 / bits(dpas.b.ty);
    (0..usize::from(dpas.rows) * COLUMNS).map(move |index| {
        let (row, column) = (index / COLUMNS, index % COLUMNS);
        let b = move |k| b((k / per_word * COLUMNS + column) * per_word + k % per_word);
        Sum {
            c: c.map(|c| c(index)),
            products: (0..terms).map(move |k| (a(row * terms + k), b(k))),
            scales: [a_scales.clone().nth(row), b_scales.clone().nth(column)],
        }
    })
}
