//! Decoded instructions.

use arrayvec::ArrayVec;

use super::{Destination, Location, Register, Schedule, Source, Type};

/// One instruction, full or compact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its length in bytes: 16, or 8 if compact.
    pub size: u8,
    /// The number of lanes.
    pub width: u8,
    /// The bit of the execution mask, and of the flags, that lane 0 uses.
    pub channel_offset: u8,
    /// `(W)`: ignore the execution mask.
    pub no_mask: bool,
    /// Which lanes the flags enable.
    pub predicate: Option<Predicate>,
    /// The flags that the predicate reads and a condition writes, in 16-bit units: `f1.1` is 3.
    pub flag: u8,
    /// What it does.
    pub operation: Operation,
    /// When it may issue.
    pub schedule: Schedule,
}

/// How flags enable lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    /// How the bits combine.
    pub combine: Combine,
    /// `~`: invert the combined bits.
    pub invert: bool,
}

/// How a predicate combines the flags of an instruction's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    /// Each lane has its own bit.
    PerLane,
    /// Every lane is enabled if any bit is set.
    Any,
    /// Every lane is enabled if all bits are set.
    All,
}

/// The kinds of instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Arithmetic, logic and moves.
    Alu(Alu),
    /// The systolic multiply-accumulate.
    Dpas(Dpas),
    /// A message to a shared unit.
    Send(Send),
    /// Control flow.
    Branch(Branch),
    /// `sync`, with its operand.
    Sync(SyncFunction, Option<Source>),
    /// `nop`.
    Nop,
    /// `illegal`: the zero bytes that pad a kernel.
    Illegal,
}

/// An instruction that computes each lane from the same lane of its sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alu {
    /// The computation.
    pub function: Function,
    /// Where the result goes.
    pub destination: Destination,
    /// The inputs, in assembly order. `movi` has two, the second usually null.
    pub sources: ArrayVec<Source, 3>,
    /// Clamp the result to the destination's range, or to 0..=1 for floats.
    pub saturate: bool,
    /// The test that writes the flags, or that makes `sel` a minimum or maximum.
    pub condition: Option<Condition>,
    /// For a math macro, the `mme` register beside the destination and then beside each source.
    pub extra_precision: [Option<u8>; 4],
}

/// The opcodes of [`Alu`] instructions, named as in Intel's assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Function {
    Mov,
    Movi,
    Sel,
    Csel,
    Cmp,
    Cmpn,
    Not,
    And,
    Or,
    Xor,
    /// Any function of three bits, by its truth table.
    Bfn(u8),
    Shl,
    Shr,
    Asr,
    Rol,
    Ror,
    Bfe,
    Bfi1,
    Bfi2,
    Bfrev,
    Cbit,
    Fbh,
    Fbl,
    Lzd,
    Add,
    Add3,
    Addc,
    Subb,
    Avg,
    Mul,
    /// The low halves of 64-bit products, and in the following registers their high halves.
    Mullh,
    Mac,
    Mach,
    Macl,
    Mad,
    Madm,
    Dp4a,
    Frc,
    Rndd,
    Rnde,
    Rndu,
    Rndz,
    Srnd,
    Dnscl(Downscale),
    /// One step of the linear-feedback shift registers of this many bits in each dword.
    Lfsr(u8),
    /// `shfl.idx4`: a lookup of 4-bit indices in a table of 16 dwords.
    Shfl,
    Math(MathFunction),
}

/// The conversion of `dnscl`: four 16-bit floats to four 4-bit values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Downscale {
    /// `Hf`, `Bf` or `F`.
    pub from: Type,
    /// `E2m1` or `S4`.
    pub to: Precision,
    /// Bit 0 interleaves the two sources' results, and bit 1 moves them to the odd bytes.
    pub packing: u8,
    /// It rounds with a bias from the third source, and not to nearest even.
    pub is_biased: bool,
}

impl Function {
    /// Whether it is a step of exact division or square root, whose operands are whole registers.
    pub const fn is_math_macro(self) -> bool {
        matches!(self, Self::Madm | Self::Math(MathFunction::Invm | MathFunction::Rsqtm))
    }
}

/// The functions of `math`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum MathFunction {
    Inv,
    Log,
    Exp,
    Sqt,
    Rsqt,
    Sin,
    Cos,
    Tanh,
    Sigm,
    Invm,
    Rsqtm,
}

/// A condition modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Condition {
    Eq,
    Ne,
    Gt,
    Ge,
    Lt,
    Le,
    /// Overflow.
    Ov,
    /// Unordered: either side is a NaN.
    Un,
    /// Early out: a math macro's seed is already the final result.
    Eo,
}

/// `dpas` or `bdpas`: D = C + A x B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpas {
    /// The systolic depth.
    pub depth: u8,
    /// The repeat count: the rows of A, C and D.
    pub rows: u8,
    /// D.
    pub destination: Matrix<Type>,
    /// C, which is src0; the null register stands for zero.
    pub c: Matrix<Type>,
    /// B, which is src1.
    pub b: Matrix<Precision>,
    /// A, which is src2.
    pub a: Matrix<Precision>,
    /// The block scales, if it is a `bdpas`.
    pub scales: Option<Scales>,
}

/// The E8M0 scales of `bdpas`. The null register stands for scales of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scales {
    /// Those of the columns of B, which are src3.
    pub b: Matrix<Type>,
    /// Those of the rows of A, which are src4.
    pub a: Matrix<Type>,
}

/// An operand of `dpas`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix<T> {
    /// Its first register.
    pub register: Register,
    /// Bytes into that register.
    pub byte: u8,
    /// The type of its elements.
    pub ty: T,
}

/// The type of the factors of `dpas`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Precision {
    U2,
    S2,
    U4,
    S4,
    U8,
    S8,
    E2m1,
    Bf8,
    Hf8,
    Hf,
    Bf,
    Tf32,
}

impl Precision {
    /// Bits in one element.
    pub const fn bits(self) -> usize {
        match self {
            Self::U2 | Self::S2 => 2,
            Self::U4 | Self::S4 | Self::E2m1 => 4,
            Self::U8 | Self::S8 | Self::Bf8 | Self::Hf8 => 8,
            Self::Hf | Self::Bf => 16,
            Self::Tf32 => 32,
        }
    }
}

/// `send`, `sendg` or `sendgx`, or the conditional form of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Send {
    /// The unit that receives it.
    pub unit: Unit,
    /// The first register of the response, or null.
    pub destination: Register,
    /// src0: addresses, or a header.
    pub address: SendPayload,
    /// src1: the first register of the data, or null.
    pub data: Register,
    /// The registers of data, or `None` where the extended descriptor in `a0` gives the count.
    pub data_length: Option<u8>,
    /// The message descriptor.
    pub descriptor: SendDescriptor,
    /// The extended descriptor; 0 for `sendg`.
    pub extended: SendDescriptor,
    /// The extended descriptor's immediate bits, in their usual places, when the rest is in `a0`.
    pub extended_offset: u32,
    /// The thread ends with this message.
    pub end_of_thread: bool,
    /// `ExBSO`: all of the extended descriptor in `a0` is a surface offset. From Xe2 on, `ugm`
    /// implies this and leaves it unset.
    pub bindless_offset: bool,
    /// `sendc`: first wait for the threads that this one depends on.
    pub conditional: bool,
}

/// The first payload of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendPayload {
    /// Consecutive registers, or null.
    Registers(Register),
    /// Xe3's gather form: register numbers, a byte each, from this byte of `s0`.
    Gather(u8),
}

/// A descriptor of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendDescriptor {
    /// In the instruction.
    Immediate(u32),
    /// In this 32-bit element of `a0`.
    Address(u8),
    /// In a `sendg` or `sendgx`.
    Sendg(SendgDescriptor),
}

/// What `sendg` and `sendgx` have in place of the two descriptors of `send`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SendgDescriptor {
    /// The 47 bits of the descriptor.
    pub bits: u64,
    /// The bytes of `s0` at which its two indirect qwords start. The first is a base address.
    pub indirect: [Option<u8>; 2],
    /// The registers of src0.
    pub address_length: u8,
    /// `sendgx`, whose register numbers have nine bits.
    pub is_extended: bool,
}

/// The shared units, named as in Intel's assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Unit {
    Null,
    Ugml,
    Smpl,
    Gtwy,
    Dc2,
    Rc,
    Urb,
    Btd,
    Rta,
    Dcro,
    Dc0,
    Pixi,
    Dc1,
    Tgm,
    Slm,
    Ugm,
}

/// A control-flow instruction. Offsets count bytes from the instruction itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The opcode.
    pub kind: BranchKind,
    /// Where the thread goes. For `calla` it is absolute; for `ret`, the link register.
    pub jip: Target,
    /// Where parked lanes resume, for the opcodes that say.
    pub uip: Option<i32>,
    /// `.b`: the branch-control bit.
    pub branch_control: bool,
    /// Where `call` and `calla` save the link.
    pub link: Option<Location>,
}

/// Where a branch leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A constant.
    Immediate(i32),
    /// The signed 32-bit value in a register. Like a constant, it counts from the branch itself
    /// for `jmpi` and `call`, and is absolute for `calla` and `ret`.
    Register(Location),
}

/// The opcodes of [`Branch`] instructions, named as in Intel's assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum BranchKind {
    Jmpi,
    Goto,
    Join,
    If,
    Else,
    Endif,
    While,
    Break,
    Cont,
    Halt,
    Brd,
    Brc,
    Call,
    Calla,
    Ret,
}

/// The functions of `sync`. Only `bar` matters to an executor that finishes each instruction at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum SyncFunction {
    Nop,
    Allrd,
    Allwr,
    Flush,
    Fence,
    Bar,
    Host,
}
