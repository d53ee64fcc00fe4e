//! The usual load or store: every lane aligned and inside one window.

use std::hint::black_box;
use std::marker::PhantomData;

use super::space::Window;
use crate::host::{Body, SharedBytesMut, Simd, Specialised};
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Addresses, Effect, Untyped};
use crate::machine::registers::Registers;
use crate::machine::semantics::{Bits, lanes};

/// How many bytes ahead of a dense message the host's cache is filled.
const PREFETCH_DISTANCE_BYTES: usize = 1024;

/// Runs the message if it is of the usual kind, and says whether it was. `first` is the address of
/// the first enabled lane.
#[inline(always)]
pub(super) fn transfer(
    simd: Simd,
    message: &Untyped,
    enabled: u32,
    first: u64,
    window: &Window,
    registers: &mut Registers,
) -> bool {
    let request = Request {
        simd,
        message,
        enabled,
        start: window.start,
        offset: first.wrapping_sub(window.start),
        bytes: window.bytes,
    };
    macro_rules! run {
        ($memory:ty, $cell:ty) => {
            match message.address_bytes {
                8 => Specialised::new::<Transfer<u64, $memory, $cell>>(simd)
                    .call(&request, registers),
                4 => Specialised::new::<Transfer<u32, $memory, $cell>>(simd)
                    .call(&request, registers),
                _ => false,
            }
        };
    }
    match (message.size, message.cell) {
        _ if message.is_block => {
            first & (message.size as u64 - 1) == 0 && request.copy(message.get_span(), registers)
        }
        (4, 4) => run!(u32, u32),
        (8, 8) => run!(u64, u64),
        (2, 4) => run!(u16, u32),
        (1, 4) => run!(u8, u32),
        _ => false,
    }
}

struct Request<'a> {
    simd: Simd,
    message: &'a Untyped,
    enabled: u32,
    /// The window's first address, and the first enabled lane's offset from it.
    start: u64,
    offset: u64,
    bytes: SharedBytesMut<'a>,
}

impl Request<'_> {
    /// The `len` bytes from the first lane's address, if the window has them.
    #[inline(always)]
    fn span(&self, len: usize) -> Option<SharedBytesMut<'_>> {
        (self.offset <= self.bytes.len().checked_sub(len)? as u64)
            .then(|| self.bytes.slice(self.offset as usize, len))
    }

    /// Moves `len` bytes that lie in the registers as they do in memory.
    #[inline(always)]
    fn copy(&self, len: usize, registers: &mut Registers) -> bool {
        let Some(span) = self.span(len) else { return false };
        match (self.message.effect, self.message.response) {
            (Effect::Store, _) => span.write(0, &registers.0[self.message.data..][..len]),
            (_, Some(response)) => span.read_into(0, &mut registers.0[response..][..len]),
            _ => {}
        }
        true
    }
}

/// For addresses of type `A`, and elements that are `M` in memory and `C` in registers.
struct Transfer<A, M, C>(PhantomData<(A, M, C)>);

impl<A: Bits, M: Bits, C: Bits> Body<Request<'_>, Registers, bool> for Transfer<A, M, C> {
    #[inline(always)]
    fn run(request: &Request, registers: &mut Registers) -> bool {
        let (Addresses::PerLane(at), Effect::Load | Effect::Store | Effect::Prefetch) =
            (request.message.addresses, request.message.effect)
        else {
            return false;
        };
        let single = request.message.components == 1;
        match request.enabled {
            u32::MAX if single && Self::in_order::<32>(&registers.read(at)) => {
                Self::dense::<32>(request, registers)
            }
            0xffff if single && Self::in_order::<16>(&registers.read(at)) => {
                Self::dense::<16>(request, registers)
            }
            _ => Specialised::new::<Scattered<A, M, C>>(request.simd).call(request, registers),
        }
    }
}

impl<A: Bits, M: Bits, C: Bits> Transfer<A, M, C> {
    const DISTANCES: [u32; 32] = {
        let (mut distances, mut lane) = ([0; 32], 0);
        while lane < 32 {
            distances[lane] = (lane * size_of::<M>()) as u32;
            lane += 1;
        }
        distances
    };

    /// Whether each lane's address is that of the element after the lane before's.
    #[inline(always)]
    fn in_order<const N: usize>(addresses: &[A; N]) -> bool {
        // Knowing the first distance to be 0, the compiler would handle that lane apart.
        let (distances, first, mut differences) =
            (black_box(&Self::DISTANCES), addresses[0], A::default());
        for (address, &distance) in addresses.iter().zip(distances) {
            differences = differences | address.minus(A::truncate(distance.into())) ^ first;
        }
        differences == A::default()
    }

    /// `N` lanes move one element each, side by side.
    #[inline(always)]
    fn dense<const N: usize>(request: &Request, registers: &mut Registers) -> bool {
        // The threads that follow will most likely go on from here.
        for line in (0..N * size_of::<M>()).step_by(64) {
            request
                .bytes
                .prefetch((request.offset as usize).wrapping_add(PREFETCH_DISTANCE_BYTES + line));
        }
        if size_of::<M>() == size_of::<C>() {
            return request.copy(N * size_of::<M>(), registers);
        }
        let Some(span) = request.span(N * size_of::<M>()) else { return false };
        match (request.message.effect, request.message.response) {
            (Effect::Store, _) => {
                span.write(0, &converted::<C, M, N>(registers.read(request.message.data)))
            }
            (_, Some(response)) => registers.write(response, &converted::<M, C, N>(span.read(0))),
            _ => {}
        }
        true
    }
}

/// The same, for any addresses.
struct Scattered<A, M, C>(PhantomData<(A, M, C)>);

impl<A: Bits, M: Bits, C: Bits> Body<Request<'_>, Registers, bool> for Scattered<A, M, C> {
    #[inline(always)]
    fn run(request: &Request, registers: &mut Registers) -> bool {
        let (Addresses::PerLane(at), Some(last)) = (
            request.message.addresses,
            request.bytes.len().checked_sub(request.message.get_span()),
        ) else {
            return false;
        };
        // The response may lie over the addresses, so all are read first.
        let mut offsets = [[0; 16]; 2];
        let halves = [request.enabled as u16, (request.enabled >> 16) as u16];
        for half in (0..2).filter(|&half| halves[half] != 0) {
            let stated = registers.read(at + half * size_of::<[A; 16]>());
            if !Self::locate(request, &stated, halves[half], last as u64, &mut offsets[half]) {
                return false;
            }
        }
        // Where lanes overlap, the last component wins, and then the last lane.
        for (distance, first) in request.message.get_elements(0) {
            for half in (0..2).filter(|&half| halves[half] != 0) {
                let at = first + 16 * half * size_of::<C>();
                let bytes = request.bytes.slice(distance, last + size_of::<M>());
                match (request.message.effect, request.message.response) {
                    (Effect::Store, _) => Self::scatter(
                        bytes,
                        black_box(&offsets[half]),
                        halves[half],
                        registers.cells(request.message.data + at),
                    ),
                    (_, Some(response)) => Self::gather(
                        bytes,
                        black_box(&offsets[half]),
                        halves[half],
                        registers.cells(response + at),
                    ),
                    _ => {}
                }
            }
        }
        true
    }
}

impl<A: Bits, M: Bits, C: Bits> Scattered<A, M, C> {
    /// Finds the offsets of 16 lanes, and says whether the enabled ones are aligned and at most `last`.
    #[inline(always)]
    fn locate(
        request: &Request,
        stated: &[A; 16],
        enabled: u16,
        last: u64,
        offsets: &mut [u64; 16],
    ) -> bool {
        let back = A::truncate(i64::from(request.message.offset).wrapping_neg() as u64);
        let (mut furthest, mut address_bits) = (0, 0);
        for (lane, (stated, offset)) in stated.iter().zip(offsets).enumerate() {
            let (address, on): (u64, _) =
                (stated.minus(back).into(), if enabled & 1 << lane != 0 { u64::MAX } else { 0 });
            *offset = address.wrapping_sub(request.start) & on;
            (furthest, address_bits) = (u64::max(furthest, *offset), address_bits | address & on);
        }
        furthest <= last && address_bits & (request.message.get_alignment() as u64 - 1) == 0
    }

    #[inline(always)]
    fn gather(bytes: SharedBytesMut, offsets: &[u64; 16], enabled: u16, cells: &mut [C; 16]) {
        let read = |offset: u64| C::truncate(bytes.read::<M>(offset as usize).into());
        let follows = |distances: &[u32; 32], step: u64| {
            offsets.iter().zip(distances).fold(0, |differences, (offset, &distance)| {
                differences | offset.wrapping_sub(step & u64::from(distance)) ^ offsets[0]
            }) == 0
        };
        let distances = black_box(&Transfer::<A, M, C>::DISTANCES);
        match enabled {
            u16::MAX if follows(distances, 0) => *cells = [read(offsets[0]); 16],
            u16::MAX if follows(distances, u64::MAX) => {
                *cells = converted::<M, C, 16>(bytes.read(offsets[0] as usize))
            }
            u16::MAX => {
                cells.iter_mut().zip(offsets).for_each(|(cell, &offset)| *cell = read(offset))
            }
            _ => lanes_in(enabled).for_each(|lane| cells[lane % 16] = read(offsets[lane % 16])),
        }
    }

    #[inline(always)]
    fn scatter(bytes: SharedBytesMut, offsets: &[u64; 16], enabled: u16, cells: &[C; 16]) {
        lanes_in(enabled).for_each(|lane| {
            bytes.write(offsets[lane % 16] as usize, &M::truncate(cells[lane % 16].into()))
        });
    }
}

#[inline(always)]
fn converted<F: Bits, T: Bits, const N: usize>(values: [F; N]) -> [T; N] {
    lanes(
        #[inline(always)]
        |i| T::truncate(values[i].into()),
    )
}
