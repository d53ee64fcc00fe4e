//! What a kernel can ask for that the simulator does not model.

use super::dpas::FormError;
use crate::isa::{BranchKind, DecodeError, Register, Type, Unit};

/// One such thing. `Display` gives a noun phrase.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Feature {
    #[error("{value} {resource}")]
    DispatchLimit { resource: &'static str, value: u32 },
    #[error("a kernel whose entry point is in no allocation")]
    UnmappedEntry,
    #[error("these bytes: {0}")]
    Encoding(DecodeError),
    #[error("the illegal opcode, which the thread ran into")]
    IllegalOpcode,
    #[error("a jump into the middle of this instruction")]
    OverlappingInstruction,
    #[error("channel offset {offset} with execution size {size}, which exceeds 32 channels")]
    Channels { offset: u8, size: u8 },
    #[error("the register {0} as this operand")]
    Register(Register),
    #[error("an operand that runs from {0} past the last register of its kind")]
    OperandOverrun(Register),
    #[error("an indirect operand in this instruction")]
    IndirectOperand,
    #[error("{0} with a null source")]
    NullSource(&'static str),
    #[error("{0} on {1}")]
    OperandType(&'static str, Type),
    #[error("{0} on these integer types")]
    IntegerTypes(&'static str),
    #[error("movi with immediate indices")]
    ImmediateIndices,
    #[error("a math macro whose operands are not all f or all df ({0})")]
    MathMacroTypes(&'static str),
    #[error("a math macro with saturation ({0})")]
    MathMacroSaturation(&'static str),
    #[error(transparent)]
    Dpas(#[from] FormError),
    #[error("dnscl with biased rounding (.srnd), whose definition is not published")]
    BiasedDownscale,
    #[error("shfl with fewer than 16 lanes, or with a table that is not 16 consecutive dwords")]
    ShuffleTable,
    #[error("sendg message {descriptor:#x} to {unit}")]
    SendgMessage { unit: Unit, descriptor: u64 },
    #[error("sync.host")]
    SyncHost,
    #[error("{0} to a target that is no instruction")]
    BranchTarget(BranchKind),
    #[error("{0} to an address in a register")]
    IndirectBranch(BranchKind),
    #[error("a call with no link register")]
    MissingLink,
    #[error(transparent)]
    Image(crate::image::Error),
    #[error("ray tracing")]
    RayTracing,
    #[error("a message to {0} that ends the thread")]
    EndOfThread(Unit),
    #[error("message {descriptor:#x} to {unit}")]
    Message { unit: Unit, descriptor: u32 },
    #[error("operation {opcode:#x} of {unit}")]
    MessageOperation { unit: Unit, opcode: u8 },
    #[error("data size {0} in a message")]
    DataSize(u8),
    #[error("a gathered send payload of {0} bytes; the maximum is {1}")]
    GatheredPayload(usize, usize),
    #[error("{0} as a message's payload")]
    Payload(Register),
}
