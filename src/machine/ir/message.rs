//! Messages to the shared units: memory, fences, barriers and the end of a thread.

use std::ops::Range;
use std::sync::OnceLock;

use arrayvec::ArrayVec;

use crate::arch::REGISTER_BYTES;
use crate::isa::Send;
use crate::machine::bits::{lanes_in, runs_in};
use crate::machine::fault::AccessKind;
use crate::machine::memory::Hint;
use crate::machine::registers::Registers;
use crate::{Arch, block};

/// A decoded `send`.
#[repr(u8)]
pub enum Message {
    Block(Box<Block>),
    Untyped(Box<Untyped>),
    /// It writes a register at `response`, only so that the thread can wait for it.
    Fence {
        local: bool,
        reaches_other_groups: bool,
        response: Option<usize>,
    },
    /// A barrier's signal, whose payload is at this offset.
    Signal(usize),
    End,
    /// One that can be decoded only once the thread's registers are known.
    Indirect(Box<IndirectSend>),
    Image(Box<ImageMessage>),
}

/// A `send` whose descriptors have not been read.
pub struct IndirectSend {
    pub send: Send,
    pub width: u8,
    pub no_mask: bool,
    pub arch: Arch,
}

pub struct Block {
    pub message: block::Message,
    /// Where the payload and the data are.
    pub payload: usize,
    pub data: usize,
    /// Prepared for the first shape sent, which is nearly always the only one.
    pub site: OnceLock<block::Site>,
    pub hint: Hint,
}

impl Block {
    pub fn new(message: block::Message, payload: usize, data: usize) -> Self {
        Self { message, payload, data, site: OnceLock::new(), hint: Hint::default() }
    }
}

pub struct Untyped {
    pub effect: Effect,
    pub space: Space,
    pub addresses: Addresses,
    pub address_bytes: usize,
    /// Added to each address.
    pub offset: i32,
    /// Bytes of an element in memory, and in a register.
    pub size: usize,
    pub cell: usize,
    /// A bit for each element that a lane moves.
    pub components: u64,
    /// There is one address, and the components are side by side in the registers.
    pub is_block: bool,
    /// Bytes from one component to the next, in registers and in memory.
    pub stride: usize,
    pub memory_stride: usize,
    /// Where the data to store, or an atomic's operands, are.
    pub data: usize,
    pub response: Option<usize>,
    pub hint: Hint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Load,
    Prefetch,
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addresses {
    /// One for each lane, at this offset of the registers.
    PerLane(usize),
    /// A base and then a pitch, at this offset.
    Strided(usize),
    /// Lanes take one element after another.
    Consecutive,
}

impl Untyped {
    pub fn get_kind(&self) -> AccessKind {
        match self.effect {
            Effect::Load => AccessKind::Load,
            Effect::Prefetch => AccessKind::Prefetch,
            Effect::Store => AccessKind::Store,
            Effect::Atomic(_) => AccessKind::Atomic,
        }
    }

    #[inline(always)]
    pub fn get_address(&self, lane: usize, registers: &Registers) -> u64 {
        let read = |offset| match self.address_bytes {
            8 => registers.read::<u64>(offset),
            4 => registers.read::<u32>(offset).into(),
            _ => registers.read::<u16>(offset).into(),
        };
        let address = match self.addresses {
            Addresses::PerLane(offset) => read(offset + lane * self.address_bytes),
            Addresses::Strided(offset) => {
                let pitch = registers.read::<i32>(offset + self.address_bytes.max(4));
                read(offset).wrapping_add_signed(lane as i64 * i64::from(pitch))
            }
            Addresses::Consecutive => (lane * self.size) as u64,
        };
        let address = address.wrapping_add_signed(self.offset.into());
        if self.address_bytes == 8 { address } else { address & u64::from(u32::MAX) }
    }

    /// The bytes from a lane's address to the end of its last element.
    #[inline(always)]
    pub fn get_span(&self) -> usize {
        self.components.ilog2() as usize * self.memory_stride + self.size
    }

    /// What addresses must be a multiple of. A lone element may lie anywhere.
    #[inline(always)]
    pub fn get_alignment(&self) -> usize {
        if self.components > 1 || self.is_block || matches!(self.effect, Effect::Atomic(_)) {
            self.size
        } else {
            1
        }
    }

    /// For each element of `lane`: its distance from the lane's address, and from the first data register.
    #[inline(always)]
    pub fn get_elements(&self, lane: usize) -> impl Iterator<Item = (usize, usize)> {
        let locate = move |(nth, component)| {
            (component * self.memory_stride, nth * self.stride + lane * self.cell)
        };
        lanes_in(self.components).enumerate().map(locate)
    }

    /// The cells of `lanes`, in data that starts at byte `start` of the registers.
    #[inline(always)]
    pub fn get_data_ranges(&self, lanes: u32, start: usize) -> impl Iterator<Item = Range<usize>> {
        let rows = if self.is_block { 1 } else { self.components.count_ones() as usize };
        let cell = if self.is_block { self.get_span() } else { self.cell };
        runs_in(lanes).flat_map(move |run| {
            (0..rows)
                .map(move |row| start + row * self.stride)
                .map(move |row| row + run.start * cell..row + run.end * cell)
        })
    }
}

/// The atomic operations, by opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Atomic {
    Increment = 0x08,
    Decrement,
    Load,
    Exchange,
    Add,
    Subtract,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    CompareExchange,
    FloatAdd,
    FloatSubtract,
    FloatMin,
    FloatMax,
    FloatCompareExchange,
    And,
    Or,
    Xor,
    BfloatAdd = 0x21,
    BfloatSubtract,
    BfloatMin,
    BfloatMax,
    BfloatCompareExchange,
}

impl Atomic {
    pub fn operands(self) -> usize {
        match self {
            Self::Increment | Self::Decrement | Self::Load => 0,
            Self::CompareExchange | Self::FloatCompareExchange | Self::BfloatCompareExchange => 2,
            _ => 1,
        }
    }

    /// Whether a comparison with the old value decides if memory changes.
    pub fn compares(self) -> bool {
        use Atomic::*;
        matches!(self, SignedMin | SignedMax | UnsignedMin | UnsignedMax | FloatMin | FloatMax)
            || matches!(self, BfloatMin | BfloatMax)
            || self.operands() == 2
    }

    /// Whether it is one of Xe3p's operations on bf16.
    #[inline(always)]
    pub fn is_bfloat(self) -> bool {
        self as u8 >= Self::BfloatAdd as u8
    }
}

/// An address space as a message names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Flat,
    Local,
    Scratch,
    /// By binding table index, in the top byte of the value.
    Table(Surface),
    /// By the offset of a surface state.
    Stateful(Surface),
    Bindless(Surface),
}

/// The extended descriptor that names a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surface {
    Constant(u32),
    Register { offset: usize, shift: u8 },
}

pub const STATELESS_INDEX: u32 = 255;
/// Intel's compiler sets this bit, which hardware ignores, so that no local pointer is null.
pub const LOCAL_TAG: u64 = 1 << 28;

impl Space {
    /// Addresses that count from the general base.
    pub const PAYLOAD: Self = Self::Table(Surface::Constant(STATELESS_INDEX << 24));

    /// Whether it is the one from which a prologue loads the kernel's arguments.
    #[inline(always)]
    pub fn is_payload(self) -> bool {
        matches!(self, Self::Table(Surface::Constant(value)) if value >> 24 == STATELESS_INDEX)
    }

    /// Whether compilers use it only for scratch memory.
    pub fn is_scratch(self) -> bool {
        matches!(self, Self::Scratch | Self::Stateful(_))
    }

    /// Whether it is local memory, or is expected to be scratch memory.
    pub fn is_on_chip(self) -> bool {
        self == Self::Local || self.is_scratch()
    }

    pub fn get_surface(self) -> Option<Surface> {
        match self {
            Self::Table(surface) | Self::Stateful(surface) | Self::Bindless(surface) => {
                Some(surface)
            }
            Self::Flat | Self::Local | Self::Scratch => None,
        }
    }
}

/// Where a dword for each lane is: a register for each 16 lanes. None stands for zeros.
pub type Parameter = ArrayVec<usize, 2>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageOperation {
    /// A filtered read with the sampler at this index of its table.
    Sample(u32),
    /// The sampler's read at indices.
    Fetch,
    QuerySize,
    Load,
    Store,
    BlockLoad,
    BlockStore,
}

impl ImageOperation {
    pub fn is_for_sampler(self) -> bool {
        matches!(self, Self::Sample(_) | Self::Fetch | Self::QuerySize)
    }

    pub fn is_block(self) -> bool {
        matches!(self, Self::BlockLoad | Self::BlockStore)
    }
}

/// A message to the sampler, or a typed message.
pub struct ImageMessage {
    pub operation: ImageOperation,
    pub space: Space,
    /// A sampler message's header, or a block message's payload.
    pub header: Option<usize>,
    pub coordinates: [Parameter; 3],
    /// A bit for each channel that it moves, unless a header disables that.
    pub channels: u8,
    /// The registers that a store writes from.
    pub data: ArrayVec<usize, 32>,
    /// Whole registers. Each channel starts one, and has this many bytes for each lane.
    pub response: Range<usize>,
    pub cell: usize,
    pub lane_count: usize,
    /// For the surface state, the sampler state and the texels.
    pub hints: [Hint; 3],
}

impl ImageMessage {
    pub fn is_store(&self) -> bool {
        matches!(self.operation, ImageOperation::Store | ImageOperation::BlockStore)
    }

    /// The registers that it reads, apart from `a0`.
    pub fn list_inputs(&self) -> impl Iterator<Item = Range<usize>> {
        let registers =
            self.header.iter().chain(self.coordinates.iter().flatten()).chain(&self.data);
        registers.map(|&start| start..start + REGISTER_BYTES)
    }
}
