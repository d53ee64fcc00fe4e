//! What a launch tells the machine: the contents of a hardware walker command and its state.

use std::ops::Range;
use std::sync::Arc;

use super::local_arguments::LocalArgument;
use super::replay::Replay;
use super::unsupported::Feature;
use crate::Arch;
use crate::zebin::DataSegment;

/// One launch of a kernel whose code and arguments are already in [`Memory`](super::Memory).
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// The chip.
    pub arch: Arch,
    /// The heaps that 32-bit offsets count from.
    pub bases: Bases,
    /// The first instruction, as an offset from the instruction base.
    pub entry: u32,
    /// The cross-thread data, then any local ids, as an offset from the general base.
    pub indirect_data: u64,
    /// Argument bytes that arrive in a register.
    pub inline_data: Option<Vec<u8>>,
    /// Local ids that the hardware generates; `None` if the kernel loads its own.
    pub local_ids: Option<LocalIds>,
    /// Work-groups along each axis.
    pub groups: [u32; 3],
    /// The id of the first of them.
    pub first_group: [u32; 3],
    /// Hardware threads in each.
    pub threads_per_group: u32,
    /// Lanes in a thread: 16 or 32. A SIMD 1 kernel has 32.
    pub lanes: u32,
    /// The lanes that are on in a group's last thread.
    pub last_thread_mask: u32,
    /// General registers of each thread.
    pub registers: u32,
    /// Bytes of local memory in each group.
    pub local_bytes: u32,
    /// Barriers that each group has, numbered from 0.
    pub barrier_count: u32,
    /// Bytes of scratch memory for each thread.
    pub scratch_bytes: u32,
    /// The offset of scratch memory's surface state from the surface base: a nonzero multiple of 64.
    pub scratch_surface: u32,
    /// The guest address of the binding table.
    pub binding_table: u64,
    /// Whether an access is held to the buffer of the argument that its address derives from. A
    /// driver's own kernels round their pointers down, and so cannot be.
    pub checks_pointers: bool,
    /// Whether the sampler's reads at indices must be inside their images. The compiler also uses
    /// them for a sampler that clamps to the border.
    pub checks_image_fetches: bool,
    /// The buffers among the arguments that are less than a whole, readable and writable allocation.
    pub views: Vec<View>,
    /// By tag, the parts of local memory that its arguments may reach, if their offsets have tags.
    pub local_arguments: Vec<LocalArgument>,
    /// The program-scope variables that the kernel has a pointer to, by that pointer.
    pub data_segments: Vec<(u64, Arc<DataSegment>)>,
    /// Whether each lane is known to be a work-item. It is not in ESIMD or in assembly.
    pub has_work_item_lanes: bool,
    /// `None`, except in the second run that the race detector makes of a launch.
    pub replay: Option<Arc<Replay>>,
}

/// A buffer within an allocation.
#[derive(Clone, Debug)]
pub struct View {
    /// What findings call it.
    pub name: Arc<str>,
    /// Its guest addresses.
    pub extent: Range<u64>,
    /// What a kernel may do in it.
    pub permissions: Permissions,
}

/// What a kernel may do in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permissions {
    /// Whether a kernel may read it.
    pub is_readable: bool,
    /// Whether a kernel may write it.
    pub is_writable: bool,
    /// Whether the host has it mapped for writing, so that a kernel may do neither.
    pub is_mapped: bool,
    /// Whether it is a piece that has returned to its pool.
    pub is_freed: bool,
}

impl Permissions {
    /// A kernel may read and write the buffer.
    pub const UNRESTRICTED: Self =
        Self { is_readable: true, is_writable: true, is_mapped: false, is_freed: false };

    /// What either of two overlapping buffers allows.
    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            is_readable: self.is_readable || other.is_readable,
            is_writable: self.is_writable || other.is_writable,
            is_mapped: self.is_mapped && other.is_mapped,
            is_freed: self.is_freed && other.is_freed,
        }
    }
}

impl Dispatch {
    /// The number of work-groups.
    pub fn group_count(&self) -> u64 {
        self.groups.iter().fold(1, |count, &along| count.saturating_mul(along.into()))
    }

    /// The id of the `index`th group to start.
    pub fn group_id(&self, index: u64) -> [u32; 3] {
        let mut rest = index;
        std::array::from_fn(|axis| {
            let along = u64::from(self.groups[axis]);
            let (id, above) = if rest < along { (rest, 0) } else { (rest % along, rest / along) };
            rest = above;
            self.first_group[axis].wrapping_add(id as u32)
        })
    }

    /// The most work-groups that the chip holds at once.
    pub(super) fn resident_groups(&self) -> u32 {
        let Self { arch, threads_per_group, registers, barrier_count, local_bytes, .. } = *self;
        let info = arch.get_info();
        // Each resident thread needs its own slot in private memory.
        info.count_resident_groups(threads_per_group, registers, barrier_count, local_bytes)
            .min(arch.resident_threads() / threads_per_group)
    }

    /// Refuses what no chip could be asked to do.
    pub(super) fn validate(&self) -> Result<(), Feature> {
        let max_registers = if self.arch.is_xe3p() { 512 } else { 256 };
        let limits = [
            ("threads in a work-group", self.threads_per_group, 1..=128),
            ("lanes in a thread", self.lanes, 1..=32),
            ("registers in a thread", self.registers, 1..=max_registers),
            ("bytes of local memory", self.local_bytes, 0..=1 << 20),
            ("bytes of scratch memory", self.scratch_bytes, 0..=1 << 24),
        ];
        match limits.into_iter().find(|(_, value, allowed)| !allowed.contains(value)) {
            Some((resource, value, _)) => Err(Feature::DispatchLimit { resource, value }),
            None => Ok(()),
        }
    }
}

/// Guest addresses of the state heaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bases {
    /// Indirect data, and whatever else binding table index 255 reaches. It is 0 with `sendg`.
    pub general: u64,
    /// Code.
    pub instruction: u64,
    /// Surface states that a binding table names.
    pub surface: u64,
    /// Surface states of bindless buffers.
    pub bindless: u64,
    /// Sampler states.
    pub sampler: u64,
    /// The offset from that of the states of a kernel's samplers that are not bindless.
    pub sampler_table: u32,
}

/// How the hardware numbers a group's work-items.
#[derive(Clone, Copy, Debug)]
pub struct LocalIds {
    /// Work-items along each axis.
    pub size: [u32; 3],
    /// The axes, fastest first.
    pub walk_order: [usize; 3],
    /// The axes that get a register.
    pub channels: [bool; 3],
}

impl LocalIds {
    /// The ids, axis by axis, of the `lanes` work-items in a group's thread number `thread`.
    pub fn of_thread(&self, thread: u32, lanes: u32) -> [[u16; 32]; 3] {
        let mut ids = [[0; 32]; 3];
        let (mut id, mut rest) = ([0; 3], thread * lanes);
        for axis in self.walk_order {
            (id[axis], rest) = (rest % self.size[axis], rest / self.size[axis]);
        }
        for lane in 0..lanes as usize {
            ids.iter_mut().zip(id).for_each(|(ids, id)| ids[lane] = id as u16);
            for axis in self.walk_order {
                id[axis] = if id[axis] + 1 == self.size[axis] { 0 } else { id[axis] + 1 };
                if id[axis] != 0 {
                    break;
                }
            }
        }
        ids
    }
}
