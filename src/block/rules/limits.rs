//! Where chips differ.

use crate::Arch;
use crate::block::payload::SURFACE_MAX;
use crate::block::{Descriptor, Operation};

/// The figures in the rule table that depend on the chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Limits {
    /// The base is a multiple of this.
    pub base_multiple: i64,
    /// The pitch is a multiple of this.
    pub pitch_multiple: i64,
    /// The same, for a prefetch or a transposed load.
    pub prefetch_or_transpose_pitch_multiple: i64,
    /// The largest pitch.
    pub pitch_max: i64,
    /// The most columns in a VNNI block.
    pub vnni_width_max: i64,
    /// The most bytes in a row of a transposed block.
    pub transposed_row_max: u32,
    /// The most rows in a transposed block of 64-bit elements.
    pub transposed_d64_height_max: i64,
    /// Whether a prefetch may have rows of 256 bytes.
    pub wide_prefetch: bool,
    /// Whether a message can carry offsets.
    pub immediates: bool,
    /// Whether erratum Wa_14020375314 applies.
    pub immediate_erratum: bool,
}

impl Limits {
    /// The strictest of each figure: what passes here passes on every chip.
    pub const STRICTEST: Self = Self {
        base_multiple: 64,
        pitch_multiple: 16,
        prefetch_or_transpose_pitch_multiple: 16,
        pitch_max: SURFACE_MAX - 1,
        vnni_width_max: 16,
        transposed_row_max: 32,
        transposed_d64_height_max: 8,
        wide_prefetch: false,
        immediates: false,
        immediate_erratum: true,
    };
    const XE_HPC: Self = Self {
        pitch_multiple: 8,
        prefetch_or_transpose_pitch_multiple: 4,
        pitch_max: SURFACE_MAX,
        immediate_erratum: false,
        ..Self::STRICTEST
    };
    const XE2: Self = Self { vnni_width_max: 64, immediates: true, ..Self::STRICTEST };
    const XE3: Self = Self { immediate_erratum: false, ..Self::XE2 };
    const XE3P: Self = Self {
        base_multiple: 4,
        pitch_multiple: 4,
        prefetch_or_transpose_pitch_multiple: 4,
        transposed_row_max: 64,
        transposed_d64_height_max: 16,
        wide_prefetch: true,
        ..Self::XE3
    };

    /// What the pitch of `d` must be a multiple of.
    #[inline(always)]
    pub(crate) fn get_pitch_multiple(&self, d: &Descriptor) -> i64 {
        match d.op {
            Operation::Prefetch => self.prefetch_or_transpose_pitch_multiple,
            Operation::Load if d.transpose => self.prefetch_or_transpose_pitch_multiple,
            _ => self.pitch_multiple,
        }
    }

    /// A chip's figures.
    pub const fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::Pvc => &Self::XE_HPC,
            Arch::Bmg | Arch::Lnl => &Self::XE2,
            Arch::Ptl | Arch::NvlS | Arch::NvlU | Arch::Wcl => &Self::XE3,
            Arch::Cri | Arch::NvlP => &Self::XE3P,
        }
    }
}
