//! The few causes of lost performance that matter most in a profile.
//!
//! Each cause has a weight, in about the issue slots that one occurrence wastes. The weights only
//! order the advice, and are never shown as a time.

use super::{Advice, Counters, KernelProfile, Location, Occupancy, OccupancyLimit};

const MAX_ADVICE_COUNT: usize = 5;
/// The share of a kernel's cost below which a cause is left out, unless it is always reported.
const MIN_SHARE: f64 = 0.05;
/// A 16-bit `dpas.8x8` has 4,096 operations, and takes 16 clocks on Xe2.
const DPAS_OPERATIONS_PER_SLOT: f64 = 256.0;

struct Cause {
    kind: &'static str,
    count: fn(&Counters) -> u64,
    weight: f64,
    is_always_reported: bool,
    describe: fn(&KernelProfile) -> String,
    help: &'static str,
}

const CAUSES: [Cause; 8] = [
    Cause {
        kind: "spill",
        count: |counters| counters.spill_bytes,
        weight: 4.0 / 64.0,
        is_always_reported: true,
        describe: |kernel| {
            format!(
                "{} bytes move to or from scratch and private memory",
                kernel.totals.spill_bytes
            )
        },
        help: "keep fewer values live, index private arrays only with constants, or compile for 256 registers",
    },
    Cause {
        kind: "bank-conflict",
        count: |counters| counters.bank_conflicts,
        weight: 2.0,
        is_always_reported: true,
        describe: |kernel| {
            let (count, model) = (kernel.totals.bank_conflicts, kernel.bank_model);
            format!("local memory takes {count} extra cycles under the {model} bank model")
        },
        help: "pad each row of the local array by one word, or let consecutive lanes access consecutive words",
    },
    Cause {
        kind: "uncoalesced",
        count: |counters| counters.excess_cache_lines,
        weight: 2.0,
        is_always_reported: false,
        describe: |kernel| {
            let count = kernel.totals.excess_cache_lines;
            format!(
                "gathers and scatters touch {count} more cache lines than consecutive bytes would"
            )
        },
        help: "let consecutive lanes access consecutive addresses, or use a block or 2D message",
    },
    Cause {
        kind: "misaligned",
        count: |counters| counters.misaligned_accesses,
        weight: 1.0,
        is_always_reported: false,
        describe: |kernel| {
            format!("{} accesses start off a 4-byte boundary", kernel.totals.misaligned_accesses)
        },
        help: "pad the data so that whole aligned dwords are accessed: Xe2 and Xe3 serialise the others",
    },
    Cause {
        kind: "dpas-padding",
        count: |counters| counters.dpas_padding_operations,
        weight: 1.0 / DPAS_OPERATIONS_PER_SLOT,
        is_always_reported: false,
        describe: |kernel| {
            format!(
                "{:.1}% of the dpas operations multiply zeros",
                100.0 * kernel.totals.get_padding_share()
            )
        },
        help: "choose tiles that divide the problem, or skip those that are outside it or masked",
    },
    Cause {
        kind: "idle-lanes",
        count: |counters| counters.lane_slots.saturating_sub(counters.active_lanes),
        weight: 1.0 / 16.0,
        is_always_reported: false,
        describe: |kernel| {
            format!("only {:.1}% of the lanes are active", 100.0 * kernel.totals.get_lane_use())
        },
        help: "branch alike in all lanes of a sub-group, and make the work-group a multiple of its size",
    },
    Cause {
        kind: "partial-line-store",
        count: |counters| counters.partial_line_stores,
        weight: 2.0,
        is_always_reported: false,
        describe: |kernel| {
            let Counters { partial_line_stores, cache_lines_written, .. } = kernel.totals;
            format!(
                "{partial_line_stores} of {cache_lines_written} stored cache lines are written only in part"
            )
        },
        help: "store 64 aligned bytes in each message or row",
    },
    Cause {
        kind: "unused-prefetch",
        count: |counters| counters.unused_prefetch_lines,
        weight: 4.0,
        is_always_reported: false,
        describe: |kernel| {
            format!(
                "{} prefetched cache lines are never loaded",
                kernel.totals.unused_prefetch_lines
            )
        },
        help: "check the prefetch's coordinates, and stop prefetching before the last iterations",
    },
];

/// A rough cost in issue slots, by which causes and lines are ranked.
pub fn estimate_cost(counters: &Counters) -> f64 {
    let line_count = counters.cache_lines_read as f64 + counters.cache_lines_written as f64;
    let memory_slots =
        line_count + counters.bank_conflicts as f64 + counters.spill_bytes as f64 / 64.0;
    counters.instructions as f64
        + counters.dpas_operations as f64 / DPAS_OPERATIONS_PER_SLOT
        + memory_slots
}

pub fn list_advice(kernel: &KernelProfile) -> Vec<Advice> {
    let cost = estimate_cost(&kernel.totals);
    let counted = CAUSES.iter().filter_map(|cause| {
        let share = (cause.count)(&kernel.totals) as f64 * cause.weight / cost;
        let line = kernel.lines.iter().rev().max_by_key(|line| (cause.count)(&line.counters))?;
        (share >= MIN_SHARE || cause.is_always_reported && share > 0.0).then(|| {
            let (kind, help, message) =
                (cause.kind.into(), cause.help.into(), (cause.describe)(kernel));
            (share, Advice { kind, message, location: line.location.clone(), help })
        })
    });
    let mut advice = Vec::from_iter(counted.chain(advise_on_occupancy(&kernel.occupancy)));
    advice.sort_by(|a, b| b.0.total_cmp(&a.0));
    advice.into_iter().take(MAX_ADVICE_COUNT).map(|(_, advice)| advice).collect()
}

/// Half of the threads is the usual choice for large tiles, so only less than that is reported.
fn advise_on_occupancy(occupancy: &Occupancy) -> Option<(f64, Advice)> {
    let Occupancy { threads_per_core, max_threads_per_core, .. } = *occupancy;
    let share = 0.5 - f64::from(threads_per_core) / f64::from(max_threads_per_core);
    let limit =
        occupancy.limit.filter(|&limit| share > 0.0 && limit != OccupancyLimit::Registers)?;
    let help = match limit {
        OccupancyLimit::LocalMemory => "use less local memory, or share it among more work-items",
        _ => "change the size of the work-group",
    };
    let message = format!(
        "a core holds {threads_per_core} of {max_threads_per_core} threads, limited by {limit}"
    );
    Some((
        share,
        Advice {
            kind: "occupancy".into(),
            message,
            location: Location::default(),
            help: help.into(),
        },
    ))
}
