//! A lane's semantics, written once, and the handlers that the compiler derives from it.

use std::marker::PhantomData;
use std::ops::Deref;

use super::operand::{Bits, lanes};
use super::rounding::Mode;
use crate::host::{Body, Simd, Specialised, lane_mask};
use crate::machine::ir::Op;
use crate::machine::registers::{CONTROL, Registers};

/// Defines a [`Kernel`] over lanes of `$bits`, from a closure whose first argument is a [`Context`].
macro_rules! kernel {
    ($bits:ty, $traits:expr, |$context:pat_param $(, $x:ident: $ty:ty)+| $body:expr) => {{
        use $crate::machine::semantics::kernel::{Context, Lane, Lanewise, Traits};
        struct Definition;
        impl Lanewise for Definition {
            type Bits = $bits;
            const TRAITS: Traits = $traits;
            const INPUTS: usize = [$(stringify!($x)),+].len();

            #[inline(always)]
            fn apply([$($x,)+ ..]: [u64; 3], $context: Context) -> u64 {
                $(let $x = <$ty as Lane>::from_lane($x);)+
                Lane::into_lane($body)
            }
        }
        &const { $crate::machine::semantics::kernel::Kernel::of::<Definition>() }
    }};
}

/// An operation, bound to the function that runs it on this host.
#[derive(Clone, Copy)]
pub struct Handler {
    pub(super) function: Specialised<Handler, Registers>,
    pub(super) simd: Simd,
    pub parameter: u32,
    /// `None` for a gather or a scatter.
    pub kernel: Option<&'static Kernel>,
    pub op: Op,
}

impl Deref for Handler {
    type Target = Op;

    #[inline(always)]
    fn deref(&self) -> &Op {
        &self.op
    }
}

impl Handler {
    #[inline(always)]
    pub fn run(&self, registers: &mut Registers) {
        self.function.call(self, registers);
    }
}

/// What a lane sees besides its inputs.
#[derive(Clone, Copy)]
pub struct Context {
    pub parameter: u32,
    pub mode: Mode,
    /// The lane's predicate, for a kernel that selects.
    pub predicate: bool,
}

/// How undefined input bits spread to the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShadowRule {
    /// Each result bit depends on at most one bit of each input.
    Bitwise,
    /// To the same bit and all above it.
    Carry,
    /// To every bit.
    Whole,
}

/// What a kernel's result is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The destination of each enabled lane.
    Map,
    /// The same, but the predicate chooses a value and enables nothing.
    Select,
    /// The lane's flag.
    Test,
}

/// What the handlers need to know of a kernel.
#[derive(Clone, Copy)]
pub struct Traits {
    pub shadow_rule: ShadowRule,
    pub role: Role,
    pub reads_mode: bool,
    rare: bool,
}

pub const BITWISE: Traits =
    Traits { shadow_rule: ShadowRule::Bitwise, role: Role::Map, reads_mode: false, rare: false };
pub const CARRY: Traits = Traits { shadow_rule: ShadowRule::Carry, ..BITWISE };
pub const WHOLE: Traits = Traits { shadow_rule: ShadowRule::Whole, ..BITWISE };
pub const FLOAT: Traits = Traits { reads_mode: true, ..WHOLE };

impl Traits {
    pub const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Not worth compiling for each width and vector unit.
    pub const fn rare(self) -> Self {
        Self { rare: true, ..self }
    }
}

pub trait Lanewise: 'static {
    type Bits: Bits;
    const TRAITS: Traits;
    const INPUTS: usize;
    fn apply(inputs: [u64; 3], context: Context) -> u64;
}

/// A [`Lanewise`] definition as a value.
pub struct Kernel {
    pub lane_bytes: usize,
    pub inputs: usize,
    pub traits: Traits,
    pub apply: fn([u64; 3], Context) -> u64,
    handler: fn(Simd, bool) -> Specialised<Handler, Registers>,
}

impl Kernel {
    pub const fn of<K: Lanewise>() -> Self {
        Self {
            lane_bytes: size_of::<K::Bits>(),
            inputs: K::INPUTS,
            traits: K::TRAITS,
            apply: K::apply,
            handler: handler::<K>,
        }
    }

    /// A kernel on lanes of `B` whose `handler` also uses state other than its inputs, so that no
    /// lane can be evaluated alone: its `apply` only varies with every input bit.
    pub const fn opaque<B: Bits>(
        inputs: usize,
        handler: fn(Simd, bool) -> Specialised<Handler, Registers>,
    ) -> Self {
        Self {
            lane_bytes: size_of::<B>(),
            inputs,
            traits: FLOAT.rare(),
            apply: |[a, b, c], _| a ^ b ^ c,
            handler,
        }
    }

    /// What it makes of one lane's `cells` of `op`, in the usual mode.
    pub fn evaluate(&self, op: &Op, cells: [u64; 3], predicate: bool) -> u64 {
        let unused_bits = 64 - 8 * self.lane_bytes;
        let truncate = |value: u64| value << unused_bits >> unused_bits;
        let parameter = op.get_computation().map_or(0, |computation| computation.parameter);
        let context = Context { parameter, mode: Mode::new(0).usual(), predicate };
        truncate((self.apply)(
            std::array::from_fn(|nth| truncate(op.inputs[nth].lane(cells[nth]))),
            context,
        ))
    }

    /// Whether an operation of `width` lanes gets a handler of one lane.
    pub fn is_scalar(&self, width: u8) -> bool {
        width == 1 && !self.traits.rare
    }

    pub fn handler(&self, simd: Simd, width: u8) -> Specialised<Handler, Registers> {
        (self.handler)(simd, self.is_scalar(width))
    }
}

/// Here and below, a `const` condition keeps the other branch from being compiled for this kernel.
fn handler<K: Lanewise>(simd: Simd, scalar: bool) -> Specialised<Handler, Registers> {
    if const { K::TRAITS.rare } {
        Specialised::portable::<AnyMode<K, 16>>()
    } else if scalar {
        Specialised::portable::<AnyMode<K, 1>>()
    } else {
        Specialised::new::<UsualMode<K>>(simd)
    }
}

struct AnyMode<K, const N: usize>(PhantomData<K>);

impl<K: Lanewise, const N: usize> Body<Handler, Registers> for AnyMode<K, N> {
    #[inline(never)]
    fn run(op: &Handler, registers: &mut Registers) {
        execute::<K, N>(op, registers, Mode::new(registers.read(CONTROL)));
    }
}

/// Compiled for round-to-nearest with denormals, so that the other modes cost nothing.
struct UsualMode<K>(PhantomData<K>);

impl<K: Lanewise> Body<Handler, Registers> for UsualMode<K> {
    #[inline(always)]
    fn run(op: &Handler, registers: &mut Registers) {
        let mode = Mode::new(registers.read(CONTROL));
        if (const { !K::TRAITS.reads_mode }) || mode == mode.usual() {
            execute::<K, 16>(op, registers, mode.usual());
        } else if const { size_of::<K::Bits>() == 4 } && mode == mode.truncating() {
            Specialised::new::<Truncating<K>>(op.simd).call(op, registers);
        } else {
            AnyMode::<K, 16>::run(op, registers);
        }
    }
}

/// Compiled for the mode in which Intel's compiler divides integers.
struct Truncating<K>(PhantomData<K>);

impl<K: Lanewise> Body<Handler, Registers> for Truncating<K> {
    #[inline(always)]
    fn run(op: &Handler, registers: &mut Registers) {
        execute::<K, 16>(op, registers, Mode::new(registers.read(CONTROL)).truncating());
    }
}

#[inline(always)]
fn execute<K: Lanewise, const N: usize>(op: &Handler, registers: &mut Registers, mode: Mode) {
    let executing = op.mask.get_executing_lanes(registers);
    let predicate = u32::from(registers.read::<u16>(op.mask.flags.into())) ^ op.mask.invert;
    let on = if K::TRAITS.role == Role::Select { executing } else { executing & predicate };
    let a = op.inputs[0].load::<K::Bits, N>(registers);
    let b = if K::INPUTS > 1 { op.inputs[1].load(registers) } else { a };
    let c = if K::INPUTS > 2 { op.inputs[2].load(registers) } else { a };
    let results: [K::Bits; N] = lanes(
        #[inline(always)]
        |i| {
            let context =
                Context { parameter: op.parameter, mode, predicate: predicate & 1 << i != 0 };
            Bits::truncate(K::apply([a[i].into(), b[i].into(), c[i].into()], context))
        },
    );
    if K::TRAITS.role == Role::Test {
        let flags = lane_mask(
            #[inline(always)]
            |i| results[i % N] != K::Bits::default(),
        );
        let offset = usize::from(op.output.offset);
        let old: u16 = registers.read(offset);
        registers.write(offset, &(flags & on as u16 | old & !on as u16));
    } else {
        op.output.store(registers, results, on);
    }
}

/// A value that a kernel takes or gives, from and to the low bits of a lane.
pub trait Lane {
    fn from_lane(bits: u64) -> Self;
    fn into_lane(self) -> u64;
}

macro_rules! lane {
    ($($ty:ty: $from:expr, $into:expr;)+) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn from_lane(bits: u64) -> Self {
                $from(bits)
            }

            #[inline(always)]
            fn into_lane(self) -> u64 {
                $into(self)
            }
        }
    )+};
}

lane! {
    u32: |bits| bits as u32, u64::from;
    i32: |bits| bits as i32, |value| value as u64;
    u64: u64::from, u64::from;
    i64: u64::cast_signed, i64::cast_unsigned;
    f32: |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: f64::from_bits, f64::to_bits;
    bool: |bits| bits != 0, |value| if value { u64::MAX } else { 0 };
}
