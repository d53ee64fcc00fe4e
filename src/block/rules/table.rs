//! The rule table. Each rule bounds one field, and names its source.

use serde::{Deserialize, Serialize};

use super::Bound::{self, *};
use super::kind::{Evidence, Kind};
use super::limits::Limits;
use crate::block::payload::SURFACE_MAX;
use crate::block::{Descriptor, ElementSize::*, Field, Operation::*};

/// A row of the table, less its bound.
pub(super) struct Entry {
    pub kind: Kind,
    pub field: Field,
    pub summary: &'static str,
    pub evidence: Evidence,
    pub source: &'static str,
}

macro_rules! rules {
    (|$d:ident, $chip:ident| $(
        #[doc = $summary:literal]
        $rule:ident: $kind:ident, $field:ident, $evidence:ident($source:expr) => $bound:expr;
    )+) => {
        /// A restriction on 2D block messages. Its kebab-case name is stable.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Rule {
            $(#[doc = $summary] $rule),+
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule),+];

            pub(super) const fn entry(self) -> Entry {
                match self {
                    $(Self::$rule => Entry {
                        kind: Kind::$kind,
                        field: Field::$field,
                        summary: $summary.trim_ascii(),
                        evidence: Evidence::$evidence,
                        source: $source,
                    }),+
                }
            }

            pub(super) fn bound(self, $d: &Descriptor, $chip: &Limits) -> Bound {
                match self {
                    $(Self::$rule => $bound),+
                }
            }
        }

        /// Whether a descriptor satisfies every rule in `mask`, which has one bit per [`Rule`].
        #[inline(always)]
        pub(super) fn are_satisfied(mask: u64, $d: &Descriptor, $chip: &Limits) -> bool {
            $((mask >> Rule::$rule as u32 & 1 == 0 || $bound.accepts($d.value(Field::$field))))&&+
        }

        /// The error and warning masks of `RuleSet::find_faults`, for the rules in `mask`.
        #[inline(always)]
        #[allow(unused_variables, reason = "most bounds are the same on every chip")]
        pub(super) fn find_faults(
            mask: u64,
            $d: &Descriptor,
            strict: &Limits,
            chip: &Limits,
        ) -> (u64, u64) {
            let (mut errors, mut warnings) = (0, 0);
            $(let is_satisfied = |$chip: &Limits| $bound.accepts($d.value(Field::$field));
            let bit = 1 << Rule::$rule as u32;
            if mask & bit != 0 && !is_satisfied(strict) {
                std::hint::cold_path();
                match is_satisfied(chip) {
                    true => warnings |= bit,
                    false => errors |= bit,
                }
            })+
            (errors, warnings)
        }
    };
}

const SPIRV: &str = "SPV_INTEL_2d_block_io, Restrictions";
const SPIRV_BY_CHIP: &str =
    "SPV_INTEL_2d_block_io, Restrictions; by chip, oneDNN's block_2d_utils.hpp";
const SPIRV_BY_MESSAGE: &str =
    "SPV_INTEL_2d_block_io, Restrictions; by chip, oneDNN's hw_utils.hpp";
const XETLA: &str = "XeTLA, media/docs/limitations.md, table 1-2";
const ONEDNN: &str = "oneDNN, src/gpu/intel/jit/ir/block_2d_utils.hpp";
const FRONT_END: &str = "IGC, Subgroup2DBlockIoResolution.cpp";
const ENCODER: &str = "IGC, visa/VisaToG4/TranslateSendLdStLsc.cpp";
const ESIMD: &str = "ESIMD, check_lsc_block_2d_restrictions";
const FRONT_END_AND_ESIMD: &str =
    "IGC, Subgroup2DBlockIoResolution.cpp; ESIMD, check_lsc_block_2d_restrictions";

const ANY_I32: Bound = Between(i32::MIN as i64, i32::MAX as i64);

rules! { |d, chip|
    /// The base is a multiple of 64 bytes (4 on cri).
    BaseAlignment: Surface, Base, Specification(SPIRV_BY_CHIP) => MultipleOf(chip.base_multiple);
    /// The surface is at least 64 bytes wide.
    WidthMin: Surface, WidthBytes, Specification(SPIRV) => AtLeast(64);
    /// The surface is at most 2^24 bytes wide.
    WidthMax: Surface, WidthBytes, Specification(SPIRV) => AtMost(SURFACE_MAX);
    /// The width is a multiple of 4 bytes and of the element size.
    WidthAlignment: Surface, WidthBytes, Specification(SPIRV) => MultipleOf(d.element.bytes().max(4).into());
    /// The surface has at least one row.
    HeightMin: Surface, Height, Specification(SPIRV) => AtLeast(1);
    /// The surface has at most 2^24 rows.
    HeightMax: Surface, Height, Specification(SPIRV) => AtMost(SURFACE_MAX);
    /// The pitch is at least 64 bytes.
    PitchMin: Surface, PitchBytes, Specification(XETLA) => AtLeast(64);
    /// The pitch is below 2^24 bytes (at most 2^24 on pvc).
    PitchMax: Surface, PitchBytes, Library(ONEDNN) => AtMost(chip.pitch_max);
    /// The pitch is at least the width.
    PitchBelowWidth: Surface, PitchBytes, Specification(SPIRV) => AtLeast(d.width_bytes);
    /// The pitch is a multiple of 16 bytes (4 on cri; 8 on pvc, or 4 for a prefetch or a transposed load).
    PitchAlignment: Surface, PitchBytes, Specification(SPIRV_BY_MESSAGE) => MultipleOf(chip.get_pitch_multiple(d));
    /// The block starts a multiple of 4 bytes into its row.
    XAlignment: Surface, X, Specification(SPIRV) => MultipleOf(d.element.per_dword().into());
    /// The first column is a signed 32-bit number.
    XRange: Surface, X, Specification(XETLA) => ANY_I32;
    /// The first row is a signed 32-bit number.
    YRange: Surface, Y, Specification(XETLA) => ANY_I32;

    /// A row of all the blocks has 1 to 64 bytes (or exactly 256, for a prefetch on cri).
    BlockWidth: Shape, BlockWidth, Compiler(FRONT_END) =>
        Between(1, each_block(64 / d.element.bytes(), d).max(1).into()).when(!is_wide_prefetch(d, chip));
    /// A block's row is a multiple of 4 bytes.
    BlockWidthAlignment: Shape, BlockWidth, Specification(SPIRV) => MultipleOf(d.element.per_dword().into());
    /// A block has 1 to 32 rows, and a stored block 1 to 8.
    BlockHeight: Shape, BlockHeight, Compiler(FRONT_END) => Between(1, if d.op == Store { 8 } else { 32 });
    /// There are 1 to 4 blocks: at most 2 of 32-bit elements, and 1 if 64-bit, stored or transposed.
    ArrayLength: Shape, ArrayLen, Compiler(FRONT_END) => match d.element {
        _ if d.op == Store || d.transpose => Exactly(1),
        _ if is_wide_prefetch(d, chip) => Between(1, 4),
        D8 | D16 => Between(1, 4),
        D32 => Between(1, 2),
        D64 => Exactly(1),
    };
    /// The number of blocks is a power of two.
    ArrayPowerOfTwo: Shape, ArrayLen, Compiler(FRONT_END) => PowerOfTwo.when(d.array_len == 3);
    /// Only 32-bit and 64-bit elements are transposed.
    TransposeElement: Shape, Transpose, Compiler(FRONT_END) => Exactly(0).when(d.element < D32);
    /// A store is not transposed.
    TransposeStore: Shape, Transpose, Compiler(FRONT_END) => Exactly(0).when(d.op == Store);
    /// A transposed block's row has at most 32 bytes (64 on cri).
    TransposeWidth: Shape, BlockWidth, Compiler(FRONT_END) =>
        AtMost((chip.transposed_row_max / d.element.bytes()).into()).when(d.transpose && d.element >= D32);
    /// A transposed block of 64-bit elements has 8 rows (8 to 16 on cri).
    TransposeHeight: Shape, BlockHeight, Compiler(FRONT_END) =>
        match chip.transposed_d64_height_max {
            8 => Exactly(8),
            max => Between(8, max),
        }.when(d.transpose && d.element == D64);
    /// Only 8-bit and 16-bit elements are VNNI-packed.
    VnniElement: Shape, Vnni, Specification(SPIRV) => Exactly(0).when(d.element >= D32);
    /// A store is not VNNI-packed.
    VnniStore: Shape, Vnni, Compiler(FRONT_END) => Exactly(0).when(d.op == Store);
    /// A transposed block is not also VNNI-packed.
    VnniTranspose: Shape, Vnni, Library(ESIMD) => Exactly(0).when(d.transpose);
    /// On pvc, a VNNI block has at most 16 columns.
    VnniWidth: Shape, BlockWidth, Compiler(FRONT_END) => AtMost(chip.vnni_width_max).when(d.vnni && d.element < D32);
    /// A VNNI block has enough rows to fill a dword.
    VnniHeight: Shape, BlockHeight, Compiler(FRONT_END) => AtLeast(d.element.per_dword().into()).when(d.vnni);

    /// A message states all the registers that its blocks need (31 stands for 32).
    RegisterCount: Encoding, Registers, Compiler(ENCODER) => registers(d, |d| AtLeast(fewest_registers(d).into()));
    /// On pvc, a message carries no x offset.
    ImmediateX: Encoding, ImmediateX, Compiler(ENCODER) => Exactly(0).when(!chip.immediates);
    /// On pvc, a message carries no y offset.
    ImmediateY: Encoding, ImmediateY, Compiler(ENCODER) => Exactly(0).when(!chip.immediates);
    /// On bmg and lnl, a message's x offset does not end in hex digit B (Wa_14020375314).
    ImmediateErratum: Encoding, ImmediateX, Compiler(ENCODER) =>
        Not((d.encoding.immediate_x & !0xf | 0xb).into()).when(chip.immediate_erratum);

    /// The width of a transposed 64-bit block, or of a VNNI block of over 16 columns, is a power of two.
    BlockPowerOfTwo: Advice, BlockWidth, Compiler(FRONT_END_AND_ESIMD) =>
        PowerOfTwo.when(d.transpose && d.element == D64 || d.vnni && d.block_width > 16);
    /// A message states no more registers than its blocks need.
    RegisterSurplus: Advice, Registers, Compiler(ENCODER) => registers(d, |d| AtMost(d.get_encoded_register_count().into()));
    /// The top 12 bits of the payload, which are undefined, are zero.
    ReservedBits: Advice, Reserved, Compiler(ENCODER) => Exactly(0);

    /// Every element in the surface that a message touches lies in the allocation.
    Allocation: Allocation, AllocationBytes, Report("intel-xpu-backend-for-triton, issue 7924") => Any;
}

/// One block's share of `columns`. A division is slow, and a legal message needs none.
#[inline(always)]
fn each_block(columns: u32, d: &Descriptor) -> u32 {
    match d.array_len {
        len @ (0..=2 | 4) => columns >> (len / 2),
        len => columns / len,
    }
}

#[inline(always)]
fn is_wide_prefetch(d: &Descriptor, chip: &Limits) -> bool {
    let row_bytes = || d.block_width.saturating_mul(d.array_len).saturating_mul(d.element.bytes());
    chip.wide_prefetch && d.op == Prefetch && row_bytes() == 256
}

/// A bound on the register count, for a message that states one.
#[inline(always)]
fn registers(d: &Descriptor, bound: impl Fn(&Descriptor) -> Bound) -> Bound {
    if d.encoding.registers.is_some() { bound(d) } else { Any }
}

/// Intel's compiler counts a VNNI block's registers without the rows that pad it.
fn fewest_registers(d: &Descriptor) -> u8 {
    Descriptor { vnni: false, ..*d }.get_encoded_register_count()
}
