//! Data races, and the ways of ordering accesses that must not be taken for one.

use crate::twins::Twins;

const RACE: &str = "data-race";

fn twins(kernel: &'static str) -> Twins {
    Twins::new("races", kernel)
}

/// The sum of `in` over the work-items that have the local id `i`, in the first `groups` groups.
fn column(groups: i32) -> impl Fn(i32) -> i32 {
    move |i| if i < 64 { (0..groups).map(|group| 64 * group + i).sum() } else { 0 }
}

#[test]
fn a_barrier_orders_local_memory() {
    twins("local_barrier").give(|i| i ^ 63).report(RACE);
    twins("reused_tile").give(|i| 3 * (i ^ 63) + 3).report(RACE);
}

#[test]
fn a_barrier_orders_only_the_memory_that_it_fences() {
    twins("global_fence").give(|i| i ^ 63).report(RACE);
    twins("local_fence").give(|i| i ^ 63).report(RACE);
}

#[test]
fn a_barrier_does_not_order_work_groups() {
    twins("across_groups").give(|i| i ^ 63).report(RACE);
}

#[test]
fn a_split_barrier_orders_what_comes_before_the_arrival() {
    twins("split_barrier").give(|i| i ^ 63).report(RACE);
}

#[test]
fn races_are_exact_to_the_byte() {
    twins("bytes").give(|_| 0).report(RACE);
    twins("widened_load").give(|_| 0).break_rule(RACE);
}

#[test]
fn stores_race_only_if_their_values_differ() {
    twins("same_value").give(|_| 1).report(RACE);
    twins("lanes").give(|i| if i < 128 { i } else { 0 }).report(RACE);
    twins("overlapping_tiles").give(|i| i / 16).report(RACE);
}

#[test]
fn block_loads_race_with_block_stores() {
    twins("tile_in_place").give(|_| 0).report(RACE);
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    twins("histogram").give(|i| if i < 64 { 4 } else { 0 }).report(RACE);
    twins("first_guess").give(column(4)).report(RACE);
}

#[test]
fn fences_and_atomics_order_work_groups() {
    twins("last_group_sums").give(column(4)).report(RACE);
    twins("lock").give(|i| if i == 0 { 16 } else { 0 }).report(RACE);
    twins("stream_k").give(|i| (i..256).step_by(64).sum()).report(RACE);
}

#[test]
fn long_chains_of_releases_hold() {
    twins("last_group_sums").groups(1500).give(column(1500));
    twins("stream_k").groups(40).give(|i| (i..40 * 64).step_by(64).sum());
}

#[test]
fn a_store_races_with_more_loads_than_are_remembered() {
    twins("many_readers").groups(200).give(|_| 0).break_rule(RACE);
}

#[test]
fn a_racing_load_counts_only_if_its_value_is_used() {
    twins("dead_lanes").give(|i| (i % 16 < 12).into()).report(RACE);
    twins("dead_rows").give(|_| 0).break_rule(RACE);
}

#[test]
fn a_fence_of_work_group_scope_does_not_order_work_groups() {
    twins("narrow_fence").give(column(4)).report(RACE);
}

#[test]
fn lanes_of_one_sub_group_race_if_they_add_to_one_counter() {
    twins("uniform_counter").give(|i| (i < 4).into()).report(RACE);
    twins("uniform_sum").give(|i| if i < 4 { 64 * i } else { 0 }).break_rule(RACE);
    twins("lane_counters").give(|_| 2).report(RACE);
    twins("idempotent_updates").give(|i| (i < 128).into()).break_rule(RACE);
}
