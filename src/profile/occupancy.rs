//! How many hardware threads an Xe core holds at once, and what limits that.

use serde::{Deserialize, Serialize};

use crate::ArchInfo;
use crate::machine::Dispatch;

/// The occupancy of one launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occupancy {
    /// The threads that a core holds, if the grid has enough work-groups.
    pub threads_per_core: u32,
    /// The most that it holds of any kernel.
    pub max_threads_per_core: u32,
    /// The resource that keeps `threads_per_core` below the maximum, if one does.
    pub limit: Option<OccupancyLimit>,
    /// The registers of a thread.
    pub registers: u32,
    /// The local memory of a work-group.
    pub local_bytes: u32,
    /// The threads of a work-group.
    pub threads_per_group: u32,
    /// The work-groups of the grid.
    pub group_count: u64,
    /// `group_count` divided by the work-groups that the product holds at once.
    pub waves: f64,
}

/// A resource that limits occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum OccupancyLimit {
    #[strum(to_string = "the work-group size")]
    GroupSize,
    #[strum(to_string = "registers")]
    Registers,
    #[strum(to_string = "barriers")]
    Barriers,
    #[strum(to_string = "local memory")]
    LocalMemory,
}

impl Occupancy {
    /// That of `group_count` work-groups like those of `dispatch`, on a product with `core_count` cores.
    pub(super) fn new(dispatch: &Dispatch, group_count: u64, core_count: u32) -> Self {
        let Dispatch { threads_per_group, registers, barrier_count, local_bytes, .. } = *dispatch;
        let info = dispatch.arch.get_info();
        let count_threads = |registers, barrier_count, local_bytes| {
            let groups = info.count_resident_groups(
                threads_per_group,
                registers,
                barrier_count,
                local_bytes,
            );
            groups / info.core_count * threads_per_group
        };
        let threads_per_core = count_threads(registers, barrier_count, local_bytes);
        let max_threads_per_core = ArchInfo::EUS_PER_CORE * info.get_max_threads_per_eu();
        let limits = [
            (OccupancyLimit::GroupSize, count_threads(1, 0, 0)),
            (OccupancyLimit::Registers, count_threads(registers, 0, 0)),
            (OccupancyLimit::LocalMemory, count_threads(1, 0, local_bytes)),
            (OccupancyLimit::Barriers, count_threads(1, barrier_count, 0)),
        ];
        let limit = limits.into_iter().find(|&(_, thread_count)| thread_count == threads_per_core);
        Self {
            threads_per_core,
            max_threads_per_core,
            limit: limit.filter(|_| threads_per_core < max_threads_per_core).map(|limit| limit.0),
            registers,
            local_bytes,
            threads_per_group,
            group_count,
            waves: group_count as f64
                / f64::from(threads_per_core / threads_per_group * core_count),
        }
    }
}
