//! What each atomic operation makes of the value in memory.

use half::{bf16, f16};

use super::rounding::{Mode, Real};
use crate::machine::ir::Atomic;

impl Atomic {
    /// The new value. All values are `size` bytes, zero-extended.
    #[inline(always)]
    pub fn apply(self, size: usize, old: u64, a: u64, b: u64) -> u64 {
        let signed = |value: &u64| (value << (64 - 8 * size)).cast_signed();
        // Double precision rounds the sum of two narrower floats harmlessly.
        let float = |bits: u64| match size {
            2 if self.is_bfloat() => bf16::from_bits(bits as u16).to_f64(),
            2 => f16::from_bits(bits as u16).to_f64(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        };
        let bits = |value: f64| match (size, value.finished(Mode::new(0).usual())) {
            (2, value) if self.is_bfloat() => bf16::from_f32(value as f32).to_bits().into(),
            (2, value) => f16::from_f64(value).to_bits().into(),
            (4, value) => (value as f32).to_bits().into(),
            (_, value) => value.to_bits(),
        };
        match self {
            Self::Increment => old.wrapping_add(1),
            Self::Decrement => old.wrapping_sub(1),
            Self::Load => old,
            Self::Exchange => a,
            Self::Add => old.wrapping_add(a),
            Self::Subtract => old.wrapping_sub(a),
            Self::SignedMin => std::cmp::min_by_key(old, a, signed),
            Self::SignedMax => std::cmp::max_by_key(old, a, signed),
            Self::UnsignedMin => old.min(a),
            Self::UnsignedMax => old.max(a),
            Self::CompareExchange if old == a => b,
            Self::FloatCompareExchange | Self::BfloatCompareExchange if float(old) == float(a) => b,
            Self::CompareExchange | Self::FloatCompareExchange | Self::BfloatCompareExchange => old,
            Self::FloatAdd | Self::BfloatAdd => bits(float(old) + float(a)),
            Self::FloatSubtract | Self::BfloatSubtract => bits(float(old) - float(a)),
            Self::FloatMin | Self::BfloatMin => bits(float(old).least(float(a))),
            Self::FloatMax | Self::BfloatMax => bits(-(-float(old)).least(-float(a))),
            Self::And => old & a,
            Self::Or => old | a,
            Self::Xor => old ^ a,
        }
    }
}
