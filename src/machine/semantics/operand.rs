//! How an operation reads and writes lanes.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::machine::ir::{Input, Output};
use crate::machine::registers::Registers;

/// The bits of a lane or a cell.
pub trait Bits:
    Copy
    + Default
    + Eq
    + Into<u64>
    + FromBytes
    + IntoBytes
    + Immutable
    + KnownLayout
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    fn truncate(bits: u64) -> Self;
    fn minus(self, other: Self) -> Self;
}

macro_rules! bits {
    ($($ty:ty),+) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )+};
}
bits!(u8, u16, u32, u64);

/// An array built lane by lane, in a form that the compiler turns into vector code.
#[inline(always)]
pub fn lanes<T: Copy + Default, const N: usize>(lane: impl Fn(usize) -> T) -> [T; N] {
    let mut out = [T::default(); N];
    for (i, slot) in out.iter_mut().enumerate() {
        *slot = lane(i);
    }
    out
}

impl Input {
    #[inline(always)]
    pub fn load<T: Bits, const N: usize>(&self, registers: &Registers) -> [T; N] {
        let offset = usize::from(self.offset);
        if self.is_plain {
            return registers.read(offset);
        }
        if N == 1 || self.stride == 0 {
            let cell = match self.size {
                0 => 0,
                4 => registers.read::<u32>(offset).into(),
                8 => registers.read::<u64>(offset),
                2 => registers.read::<u16>(offset).into(),
                _ => registers.read::<u8>(offset).into(),
            };
            return [self.lane(cell); N];
        }
        match self.stride {
            8 => self.widen::<u64, T, N>(registers.read(offset)),
            4 => self.widen::<u32, T, N>(registers.read(offset)),
            2 => self.widen::<u16, T, N>(registers.read(offset)),
            _ => self.widen::<u8, T, N>(registers.read(offset)),
        }
    }

    #[inline(always)]
    fn widen<C: Bits, T: Bits, const N: usize>(&self, cells: [C; N]) -> [T; N] {
        lanes(
            #[inline(always)]
            |i| self.lane(cells[i].into()),
        )
    }

    #[inline(always)]
    pub fn lane<T: Bits>(&self, cell: u64) -> T {
        (T::truncate(cell) & T::truncate(self.and_mask) ^ T::truncate(self.xor_mask))
            .minus(T::truncate(self.bias))
    }
}

impl Output {
    /// Writes the lanes whose bit is set in `on`.
    #[inline(always)]
    pub fn store<T: Bits, const N: usize>(
        &self,
        registers: &mut Registers,
        values: [T; N],
        on: u32,
    ) {
        let offset = usize::from(self.offset);
        if self.is_plain && !on << (32 - N) == 0 {
            return registers.write(offset, &values);
        }
        match self.stride {
            8 => self.blend::<u64, T, N>(registers, offset, values, on),
            4 => self.blend::<u32, T, N>(registers, offset, values, on),
            2 => self.blend::<u16, T, N>(registers, offset, values, on),
            _ => self.blend::<u8, T, N>(registers, offset, values, on),
        }
    }

    #[inline(always)]
    fn blend<C: Bits, T: Bits, const N: usize>(
        &self,
        registers: &mut Registers,
        offset: usize,
        values: [T; N],
        on: u32,
    ) {
        let element = C::truncate(u64::MAX.wrapping_shr(64 - 8 * u32::from(self.size)));
        let old: [C; N] = registers.read(offset);
        let new: [C; N] = lanes(
            #[inline(always)]
            |i| {
                let written = if on & 1 << i != 0 { element } else { C::default() };
                C::truncate(values[i].into()) & written | old[i] & !written
            },
        );
        registers.write(offset, &new);
    }
}
