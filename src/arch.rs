use serde::{Deserialize, Serialize};

/// Bytes in a general register, on every chip.
pub(crate) const REGISTER_BYTES: usize = 64;

/// A chip whose rules xesim knows.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Arch {
    /// Ponte Vecchio (Xe-HPC): Data Center GPU Max.
    Pvc,
    /// Battlemage (Xe2): Arc B-series.
    Bmg,
    /// Lunar Lake (Xe2).
    #[strum(to_string = "lnl", serialize = "lnl-m")]
    Lnl,
    /// Panther Lake (Xe3).
    #[strum(to_string = "ptl", serialize = "ptl-h")]
    Ptl,
    /// Crescent Island (Xe3p).
    Cri,
    /// Nova Lake P (Xe3p).
    #[serde(rename = "nvl-p")]
    #[strum(to_string = "nvl-p")]
    NvlP,
    /// Nova Lake S, HX and UL (Xe3).
    #[serde(rename = "nvl-s")]
    #[strum(to_string = "nvl-s", serialize = "nvl-hx", serialize = "nvl-ul")]
    NvlS,
    /// Nova Lake U and H (Xe3).
    #[serde(rename = "nvl-u")]
    #[strum(to_string = "nvl-u", serialize = "nvl-h")]
    NvlU,
    /// Wildcat Lake (Xe3).
    Wcl,
}

impl Arch {
    /// Every chip, oldest first, but for the Xe3 parts that [`Self::Ptl`] represents.
    pub const ALL: [Self; 6] = [Self::Pvc, Self::Bmg, Self::Lnl, Self::Ptl, Self::Cri, Self::NvlP];
    /// The chips whose code the simulator runs.
    pub const SIMULATED: [Self; 6] = Self::ALL;

    /// The error for a name that is no chip's.
    pub const NAME_ERROR: &str =
        "the chips are pvc, bmg, lnl, ptl, cri, nvl-p, nvl-s, nvl-u and wcl";

    /// The member of [`Self::ALL`] that has this chip's instructions and rules.
    pub const fn get_representative(self) -> Self {
        match self {
            Self::NvlS | Self::NvlU | Self::Wcl => Self::Ptl,
            arch => arch,
        }
    }

    /// Whether its code is Xe3p's: 512 registers, `sendg`, and 64-bit addresses in place of heaps.
    pub const fn is_xe3p(self) -> bool {
        matches!(self.get_info().generation, Generation::Xe3p)
    }

    /// The bytes of the general registers that its instructions can name.
    pub(crate) const fn get_general_bytes(self) -> usize {
        REGISTER_BYTES * if self.is_xe3p() { 512 } else { 256 }
    }

    /// The name that `ocloc -device` takes.
    pub const fn ocloc_device(self) -> &'static str {
        self.get_info().ocloc_device
    }

    /// Hardware threads that the largest part holds at once, at the smallest register count.
    pub const fn resident_threads(self) -> u32 {
        let info = self.get_info();
        info.core_count * ArchInfo::EUS_PER_CORE * info.get_max_threads_per_eu()
    }

    /// The properties in which architectures differ.
    pub const fn get_info(self) -> &'static ArchInfo {
        match self {
            Self::Pvc => &PVC,
            Self::Bmg => &BMG,
            Self::Lnl => &LNL,
            Self::Ptl => &PTL,
            Self::Cri => &CRI,
            Self::NvlP => &NVL_P,
            Self::NvlS => &NVL_S,
            Self::NvlU => &NVL_U,
            Self::Wcl => &WCL,
        }
    }
}

/// The generations whose encodings and thread ids differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    XeHpc,
    Xe2,
    Xe3,
    Xe3p,
}

/// What the simulator and the runtime need to know of one architecture.
#[derive(Debug)]
#[non_exhaustive]
pub struct ArchInfo {
    ocloc_device: &'static str,
    pub(crate) generation: Generation,
    /// Xe cores in the largest part.
    pub core_count: u32,
    /// Pairs of a maximum register count and the threads that an EU then holds, in ascending order.
    threads_per_eu: &'static [(u32, u32)],
    /// Bytes of local memory in an Xe core.
    pub local_bytes_per_core: u32,
    /// A load or store has an immediate address offset in its extended descriptor.
    pub(crate) has_immediate_offsets: bool,
    /// An extended descriptor in `a0` is a whole surface offset only if the ExBSO bit is set.
    pub(crate) has_bindless_offset_bit: bool,
    /// Bit 30 of `cr0` selects whether `dpas` keeps denormals. Without it, `dpas` always does.
    pub(crate) has_systolic_denormal_mode: bool,
    /// The dword of `COMPUTE_WALKER` at which its interface descriptor starts.
    pub interface_descriptor_dword: usize,
    /// The interface descriptor holds the register count.
    pub has_variable_register_count: bool,
}

const PVC: ArchInfo = ArchInfo {
    ocloc_device: "pvc",
    generation: Generation::XeHpc,
    core_count: 64,
    threads_per_eu: &[(255, 8), (256, 4)],
    local_bytes_per_core: 128 << 10,
    has_immediate_offsets: false,
    has_bindless_offset_bit: true,
    has_systolic_denormal_mode: false,
    interface_descriptor_dword: 18,
    has_variable_register_count: false,
};
const BMG: ArchInfo = ArchInfo {
    ocloc_device: "bmg",
    generation: Generation::Xe2,
    core_count: 32,
    has_immediate_offsets: true,
    has_bindless_offset_bit: false,
    has_systolic_denormal_mode: true,
    interface_descriptor_dword: 19,
    ..PVC
};
const LNL: ArchInfo = ArchInfo { ocloc_device: "lnl-m", core_count: 8, ..BMG };
const PTL: ArchInfo = ArchInfo {
    ocloc_device: "ptl-h",
    generation: Generation::Xe3,
    core_count: 12,
    threads_per_eu: &[(96, 10), (128, 8), (160, 6), (192, 5), (256, 4)],
    has_variable_register_count: true,
    ..BMG
};
const NVL_S: ArchInfo = ArchInfo { ocloc_device: "nvl-s", core_count: 2, ..PTL };
const NVL_U: ArchInfo = ArchInfo { ocloc_device: "nvl-u", core_count: 4, ..PTL };
const WCL: ArchInfo = ArchInfo { ocloc_device: "wcl", core_count: 2, ..PTL };
const CRI: ArchInfo = ArchInfo {
    ocloc_device: "cri",
    generation: Generation::Xe3p,
    threads_per_eu: &[(192, 8), (512, 4)],
    local_bytes_per_core: 384 << 10,
    has_variable_register_count: true,
    ..BMG
};
const NVL_P: ArchInfo = ArchInfo {
    ocloc_device: "nvl-p",
    core_count: 12,
    threads_per_eu: &[(96, 10), (128, 8), (160, 6), (192, 5), (256, 4), (320, 3), (512, 2)],
    local_bytes_per_core: 192 << 10,
    ..CRI
};

const BARRIERS_PER_CORE: u32 = 32;
/// The sizes in which a work-group's local memory is allocated.
const LOCAL_KIB: [u32; 15] = [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 320, 384];

impl ArchInfo {
    /// Execution units in an Xe core.
    pub const EUS_PER_CORE: u32 = 8;

    /// The threads that an EU holds at the smallest register count.
    pub const fn get_max_threads_per_eu(&self) -> u32 {
        self.threads_per_eu[0].1
    }

    /// The work-groups with these resources that one Xe core holds at once, times the core count, as
    /// in compute-runtime's `KernelHelper::getMaxWorkGroupCount`. A group too large for a core has
    /// one to itself.
    pub(crate) fn count_resident_groups(
        &self,
        thread_count: u32,
        register_count: u32,
        barrier_count: u32,
        local_bytes: u32,
    ) -> u32 {
        let row = self.threads_per_eu.iter().find(|row| register_count <= row.0);
        let by_threads = Self::EUS_PER_CORE * row.map_or(1, |row| row.1) / thread_count;
        let by_barriers = BARRIERS_PER_CORE.checked_div(barrier_count);
        let allocated =
            LOCAL_KIB.into_iter().map(|kib| kib << 10).find(|&size| local_bytes <= size);
        let by_local_memory =
            (local_bytes > 0).then(|| self.local_bytes_per_core / allocated.unwrap_or(local_bytes));
        let per_core = by_barriers.into_iter().chain(by_local_memory).fold(by_threads, u32::min);
        self.core_count * per_core.max(1)
    }
}
