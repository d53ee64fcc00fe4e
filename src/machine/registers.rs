//! A thread's registers as one array of bytes, so that every operand is an offset.

use std::ops::Range;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use super::unsupported::Feature;
use crate::arch::REGISTER_BYTES;
use crate::host::{Body, SharedBytes, Simd, Specialised};
use crate::isa::{Location, Register};

/// The end of the general registers, which start at 0. Only Xe3p uses their upper half.
pub const GENERAL_END: usize = 512 * REGISTER_BYTES;
pub const ACCUMULATORS: usize = GENERAL_END;
pub const MATH_MACRO: usize = ACCUMULATORS + 8 * REGISTER_BYTES;
/// Each 32-bit accumulator element again, as the 64 bits that `mach` continues from.
pub const WIDE_ACCUMULATORS: usize = MATH_MACRO + 8 * REGISTER_BYTES;
pub const ADDRESS: usize = WIDE_ACCUMULATORS + 16 * REGISTER_BYTES;
pub const SCALAR: usize = ADDRESS + REGISTER_BYTES;
pub const FLAGS: usize = SCALAR + REGISTER_BYTES;
pub const CONTROL: usize = FLAGS + 16;
pub const STATE: usize = CONTROL + 16;
/// `sr0.2`: the lanes that the thread was started with.
pub const DISPATCHED: usize = STATE + 8;
/// `ce`: the dispatched lanes that are not parked.
pub const ENABLED: usize = STATE + 32;
/// The lanes that wait at another instruction.
pub const PARKED: usize = ENABLED + 4;
/// A mask with every lane on.
pub const EVERY_LANE: usize = PARKED + 4;
/// A predicate whose flags have been combined.
pub const COMBINED_FLAGS: usize = EVERY_LANE + 4;
/// The lanes that are not in the current call, and so cannot be enabled.
pub const OUTSIDE_CALL: usize = COMBINED_FLAGS + 4;
/// The lanes that have returned, and wait for the rest of their call.
pub const RETURNED: usize = OUTSIDE_CALL + 4;
/// The surface state that a `sendg` names.
pub const SURFACE_STATE: usize = RETURNED + 4;
pub const TIMESTAMP: usize = SURFACE_STATE + 8;
pub const MESSAGE_CONTROL: usize = TIMESTAMP + 32;
/// The bytes 0 to 31.
pub const LANE_NUMBERS: usize = MESSAGE_CONTROL + 48;
/// Room for values that live within one instruction.
pub const TEMPORARIES: usize = (LANE_NUMBERS + 32).next_multiple_of(REGISTER_BYTES);
/// One temporary: 32 lanes of 64 bits.
pub const TEMPORARY_BYTES: usize = 256;
pub const TEMPORARIES_END: usize = TEMPORARIES + 12 * TEMPORARY_BYTES;
/// Vectors are read whole, even where only their first lanes matter.
pub const FILE_BYTES: usize = TEMPORARIES_END + TEMPORARY_BYTES;

/// The number of `n0`.
const NOTIFICATION: u8 = 0x90;

/// The bytes from the start of `register` to the end of its file, unless it is not modelled.
pub fn extent(register: Register) -> Option<Range<usize>> {
    let nth = |start, n: u8, size, end| start + usize::from(n) * size..end;
    let range = match register {
        Register::General(n) => usize::from(n) * REGISTER_BYTES..GENERAL_END,
        Register::Accumulator(n) => nth(ACCUMULATORS, n, REGISTER_BYTES, MATH_MACRO),
        Register::MathMacro(n) => nth(MATH_MACRO, n, REGISTER_BYTES, WIDE_ACCUMULATORS),
        Register::Address => ADDRESS..SCALAR,
        Register::Scalar => SCALAR..FLAGS,
        Register::Flag(n) => nth(FLAGS, n, 4, CONTROL),
        Register::Control => CONTROL..STATE,
        Register::State(n) => nth(STATE, n, 16, ENABLED),
        Register::ChannelEnable => ENABLED..PARKED,
        Register::Timestamp => TIMESTAMP..MESSAGE_CONTROL,
        Register::MessageControl(n) => nth(MESSAGE_CONTROL, n, 12, LANE_NUMBERS),
        // `n0` says at once that every barrier is complete: the `sync.bar` that follows does the waiting.
        Register::Other(NOTIFICATION) => EVERY_LANE..COMBINED_FLAGS,
        Register::Null | Register::Other(_) => return None,
    };
    (!range.is_empty()).then_some(range)
}

/// The register file. Offsets are validated when an instruction is lowered.
#[derive(FromBytes)]
#[repr(C, align(64))]
pub struct Registers(pub [u8; FILE_BYTES]);

impl Registers {
    pub fn zeroed() -> Box<Self> {
        Box::new(Self::new_zeroed())
    }

    #[inline(always)]
    pub fn read<T: FromBytes>(&self, at: usize) -> T {
        // Passing through a `Result` would have the compiler load it in odd pieces.
        SharedBytes::from(&self.0[at..at + size_of::<T>()]).read(0)
    }

    #[inline(always)]
    pub fn write<T: IntoBytes + Immutable + ?Sized>(&mut self, at: usize, value: &T) {
        let bytes = value.as_bytes();
        self.0[at..at + bytes.len()].copy_from_slice(bytes);
    }

    /// Reads a dword that was probably just written as two words. A host stalls on such a load.
    #[inline(always)]
    pub fn read_halves(&self, at: usize) -> u32 {
        let (low, high) = (self.read::<u16>(at), self.read::<u16>(std::hint::black_box(at + 2)));
        u32::from(low) | u32::from(high) << 16
    }

    /// The elements at `at`, which is a multiple of their size.
    #[inline(always)]
    pub fn cells<T: FromBytes + IntoBytes + KnownLayout>(&mut self, at: usize) -> &mut T {
        T::mut_from_bytes(&mut self.0[at..at + size_of::<T>()])
            .unwrap_or_else(|_| unreachable!("the cells are aligned"))
    }

    pub fn general(&mut self) -> &mut [u8; GENERAL_END] {
        self.0.first_chunk_mut().expect("the general registers come first")
    }
}

/// The registers that a thread starts without: its `general` bytes and the accumulators, or only
/// those of them that are `live_in` if that is known.
#[derive(Clone, Copy)]
pub struct Unwritten<'a> {
    pub live_in: Option<&'a [usize]>,
    pub general: usize,
    pub simd: Simd,
}

impl Unwritten<'_> {
    #[inline(always)]
    pub fn fill<const BYTE: u8>(&self, registers: &mut Registers) {
        Specialised::new::<Fill<BYTE>>(self.simd).call(self, registers);
    }

    /// The same, for a caller that is already compiled for the host's vectors.
    #[inline(always)]
    pub fn fill_inline<const BYTE: u8>(&self, registers: &mut Registers) {
        Fill::<BYTE>::run(self, registers);
    }
}

struct Fill<const BYTE: u8>;

impl<const BYTE: u8> Body<Unwritten<'_>, Registers> for Fill<BYTE> {
    #[inline(always)]
    fn run(unwritten: &Unwritten, registers: &mut Registers) {
        let Some(offsets) = unwritten.live_in else {
            registers.0[..unwritten.general].fill(BYTE);
            return registers.0[ACCUMULATORS..FLAGS].fill(BYTE);
        };
        let general = offsets.iter().take_while(|&&at| at < unwritten.general);
        for &at in general.chain(offsets.iter().rev().take_while(|&&at| at >= ACCUMULATORS)) {
            registers.write(at, &[BYTE; REGISTER_BYTES]);
        }
    }
}

/// The offset of `len` bytes at `location`, which must be direct.
pub fn locate(location: Location, len: usize) -> Result<usize, Feature> {
    let Location::Direct { register, byte } = location else {
        return Err(Feature::IndirectOperand);
    };
    let file = extent(register).ok_or(Feature::Register(register))?;
    let start = file.start + usize::from(byte);
    if start + len <= file.end { Ok(start) } else { Err(Feature::OperandOverrun(register)) }
}

/// An offset of the register file as text: the name of a register, and a byte in it.
pub fn name_offset(offset: usize) -> String {
    let parts = [
        ("r", 0, REGISTER_BYTES),
        ("acc", ACCUMULATORS, REGISTER_BYTES),
        ("mme", MATH_MACRO, REGISTER_BYTES),
        ("wide", WIDE_ACCUMULATORS, 2 * REGISTER_BYTES),
        ("a", ADDRESS, REGISTER_BYTES),
        ("s", SCALAR, REGISTER_BYTES),
        ("f", FLAGS, 4),
        ("cr", CONTROL, 16),
        ("state", STATE, TEMPORARIES - STATE),
        ("t", TEMPORARIES, TEMPORARY_BYTES),
    ];
    let (name, start, size) = parts[parts.partition_point(|part| part.1 <= offset) - 1];
    format!("{name}{}.{}", (offset - start) / size, (offset - start) % size)
}
