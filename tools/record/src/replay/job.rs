//! A record as the kernels take it.

use xesim::Arch;
use xesim::block::{Operation, Payload};
use xesim::isa::{Precision, Type};
use xesim::trace::{Block, Dpas};
use zerocopy::{FromZeros, Immutable, IntoBytes};

pub const REGISTER_BYTES: usize = 64;
/// What a job has of registers: the most that a message moves, or the four operands of a `dpas`.
pub type Registers = [u8; 32 * REGISTER_BYTES];
pub const OPERAND_BYTES: usize = size_of::<Registers>() / 4;

/// The register of A's scales, which the one of B's follows. A itself fills only half of its share.
pub const SCALES_OFFSET: usize = OPERAND_BYTES / 2;

/// As `job` in common.cl. Native code reads the payload and the form, and the emulation the rest.
#[derive(FromZeros, Immutable, IntoBytes)]
#[repr(C)]
pub struct Job {
    /// The base, as an offset in the arena.
    pub base: i64,
    payload: Payload,
    pub first_line: u32,
    pub lines: u32,
    pub form: u32,
    action: Action,
    zeroes_tails: i32,
    block: [i32; 9],
    mode: Mode,
    rows: i32,
    types: [Element; 4],
}

#[derive(FromZeros, Immutable, IntoBytes)]
#[repr(i32)]
enum Action {
    Load,
    Store,
    Prefetch,
    Dpas,
}

/// As `xe_mode` in emulation.h.
#[derive(FromZeros, Immutable, IntoBytes)]
#[repr(i32)]
enum Mode {
    Plain,
    Transform,
    Transpose,
}

/// As `xe_kind` in emulation.h.
#[derive(FromZeros, Immutable, IntoBytes)]
#[repr(i32)]
enum Kind {
    Unsigned,
    Signed,
    Bf16,
    F16,
    Tf32,
    F32,
}

/// As `xe_type` in emulation.h: a kind, and its bits.
#[derive(FromZeros, Immutable, IntoBytes)]
#[repr(C)]
struct Element(Kind, i32);

impl From<Precision> for Element {
    fn from(precision: Precision) -> Self {
        let kind = match precision {
            Precision::S2 | Precision::S4 | Precision::S8 => Kind::Signed,
            Precision::Bf => Kind::Bf16,
            Precision::Hf => Kind::F16,
            Precision::Tf32 => Kind::Tf32,
            _ => Kind::Unsigned,
        };
        Self(kind, precision.bits() as i32)
    }
}

impl From<Type> for Element {
    fn from(ty: Type) -> Self {
        let kind = match ty {
            Type::Bf => Kind::Bf16,
            Type::Hf => Kind::F16,
            Type::F => Kind::F32,
            _ => Kind::Unsigned,
        };
        Self(kind, 8 * ty.bytes() as i32)
    }
}

impl Job {
    /// The job of sending `block` as `chip` would, once it has a base and lines.
    pub fn message(block: &Block, chip: Arch) -> Self {
        let d = block.descriptor();
        let action = match d.op {
            Operation::Load => Action::Load,
            Operation::Store => Action::Store,
            Operation::Prefetch => Action::Prefetch,
        };
        let mode = match (d.vnni, d.transpose) {
            (true, _) => Mode::Transform,
            (_, true) => Mode::Transpose,
            _ => Mode::Plain,
        };
        let [size, width, height, count] =
            [d.element.bytes(), d.block_width, d.block_height, d.array_len].map(i64::from);
        let operands =
            [size, width, height, count, d.width_bytes, d.height, d.pitch_bytes, d.x, d.y];
        Self {
            payload: block.payload,
            action,
            zeroes_tails: (chip != Arch::Pvc).into(),
            block: operands.map(|operand| operand as i32),
            mode,
            ..Self::new_zeroed()
        }
    }

    pub fn dpas(Dpas { form, .. }: &Dpas) -> Self {
        let types = [form.a.into(), form.b.into(), form.c.into(), form.d.into()];
        Self { action: Action::Dpas, rows: form.rows.into(), types, ..Self::new_zeroed() }
    }
}
