//! Decoded commands.

/// What an engine is told to do. Addresses are as the command holds them, not sign-extended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Command {
    /// Flushes, fences, prefetches and state that no result depends on.
    Nothing,
    Jump(u64),
    Call(u64),
    /// Returns from a call, or ends the batch.
    End,
    /// Skips the following commands while the condition holds.
    SkipWhile(Condition),
    /// Runs a command only if the predicate register is set.
    Predicated(Box<Command>),
    /// Sets the heaps that it gives: general, instruction, surface, bindless and dynamic.
    SetBases([Option<u64>; 5]),
    SetBindingTablePool(u64),
    /// The offset of scratch memory's surface state from the surface base, or 0.
    SetScratch(u32),
    SetLargeRegisterFile(bool),
    Walk(Box<Walker>),
    Write(Write),
    Store {
        address: u64,
        bytes: Vec<u8>,
    },
    /// Changes a dword or a qword. `operands` are zeros unless the command holds them.
    Atomic {
        address: u64,
        bytes: usize,
        operation: Atomic,
        operands: Option<[u64; 2]>,
        returns: bool,
    },
    /// Blocks until a dword compares true with a value, or a qword if the value has a `high` dword.
    Wait {
        address: u64,
        comparison: Comparison,
        value: Operand,
        high: Option<Operand>,
    },
    /// Sets registers, by their offsets.
    Load(Vec<(u32, Operand)>),
    StoreRegister {
        register: u32,
        address: u64,
    },
    /// Runs instructions on the general registers.
    Math(Vec<u32>),
    Copy {
        from: Rows,
        to: Rows,
    },
    Fill {
        to: Rows,
        pattern: Vec<u8>,
    },
}

/// A launch, less the engine's state. The fields are those of [`xesim::machine::Dispatch`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Walker {
    pub entry: u32,
    /// The upper half of the kernel's address, if the command has no heaps to count from.
    pub instruction_base: Option<u64>,
    pub indirect_data: u64,
    pub inline_data: Option<Vec<u8>>,
    pub local_size: [u32; 3],
    pub walk_order: [usize; 3],
    /// The axes whose local ids the hardware generates, unless the driver supplies them.
    pub generated_ids: Option<[bool; 3]>,
    /// One past the last group's id along each axis, unless registers hold that.
    pub end_group: Option<[u32; 3]>,
    pub first_group: [u32; 3],
    pub threads_per_group: u32,
    pub lanes: u32,
    pub last_thread_mask: u32,
    /// Registers of each thread, on a chip where the command chooses them.
    pub registers: Option<u32>,
    pub local_bytes: u32,
    pub barrier_count: u32,
    /// The binding table's offset in its pool.
    pub binding_table: u32,
    /// The post-sync operations. A timestamp here is four: two clocks at the start, and both at the end.
    pub afterwards: Vec<Command>,
    /// The sampler states' offset in the dynamic heap.
    pub sampler_table: u32,
}

/// Where a dword comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operand {
    Constant(u32),
    Register(u32),
    Memory(u64),
}

/// A test of a register's lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Condition {
    Constant(bool),
    Bit { register: u32, is_set: bool },
}

/// What is written once the work before it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Write {
    Value { address: u64, value: u64 },
    Timestamp { address: u64 },
}

/// An atomic command's change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Atomic {
    Move,
    Increment,
    Decrement,
    Add,
    CompareAndWrite,
}

impl Atomic {
    /// The operation with the low five bits of an opcode, if it is modelled.
    pub fn from_opcode(opcode: u32) -> Option<Self> {
        Some(match opcode {
            0x4 => Self::Move,
            0x5 => Self::Increment,
            0x6 => Self::Decrement,
            0x7 => Self::Add,
            0xe => Self::CompareAndWrite,
            _ => return None,
        })
    }
}

/// How memory is compared with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Comparison {
    Greater,
    AtLeast,
    Less,
    AtMost,
    Equal,
    NotEqual,
}

impl Comparison {
    /// Whether it is true of them.
    pub fn holds(self, memory: u64, value: u64) -> bool {
        match self {
            Self::Greater => memory > value,
            Self::AtLeast => memory >= value,
            Self::Less => memory < value,
            Self::AtMost => memory <= value,
            Self::Equal => memory == value,
            Self::NotEqual => memory != value,
        }
    }
}

/// A rectangle of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Rows {
    pub address: u64,
    pub width: u32,
    pub height: u32,
    pub pitch: u32,
}

/// The offsets of an engine's registers.
pub mod register {
    /// The timestamp counter, low dword first, as all contexts see it and as this one does.
    pub const CLOCKS: [u32; 2] = [0x2358, 0x23a8];
    /// The predicate of single commands.
    pub const PREDICATE: u32 = 0x2418;
    /// The second predicate, of runs of commands.
    pub const SECOND_PREDICATE: u32 = 0x23bc;
    /// The group counts of an indirect dispatch.
    pub const GROUP_COUNTS: [u32; 3] = [0x2500, 0x2504, 0x2508];
    /// The first of the general registers, which are qwords.
    pub const GENERAL: u32 = 0x2600;
}
