//! Uninitialised data, and correct code that carries undefined bytes.

use crate::twins::Twins;

const UNINITIALISED: &str = "uninitialised";

fn twins(kernel: &'static str) -> Twins {
    Twins::new("undefined", kernel)
}

/// What work-item `i` reads from local memory.
fn value(i: i32) -> i32 {
    (i ^ 1) % 8
}

#[test]
fn it_reaches_a_store() {
    twins("stored").give(|i| 2 * value(i)).report(UNINITIALISED);
    twins("atomic_operand").give(value).report(UNINITIALISED);
    twins("block_store").give(value).report(UNINITIALISED);
}

#[test]
fn it_reaches_an_address_a_branch_or_a_descriptor() {
    twins("address").give(value).report(UNINITIALISED);
    twins("branch").give(|i| (value(i) < 4).into()).report(UNINITIALISED);
    twins("descriptor").give(|i| 16 + i % 16).report(UNINITIALISED);
}

#[test]
fn it_passes_through_matrix_products_and_atomics() {
    twins("matrix_product").give(|i| 8 * value(i)).report(UNINITIALISED);
    twins("padded_maximum").give(|i| 48 + 2 * (i % 8)).report(UNINITIALISED);
    twins("local_atomic").give(|_| 64).report(UNINITIALISED);
}

#[test]
fn it_is_followed_bit_by_bit() {
    twins("masked_bits").give(|i| (i ^ 1) % 64).report(UNINITIALISED);
}

#[test]
fn it_comes_from_private_memory_and_registers() {
    twins("private_array").give(|i| i + i % 64).report(UNINITIALISED);
    twins("array_in_registers").give(|i| i + i % 8).report(UNINITIALISED);
    Twins::new("unoptimised", "unset_variable").give(|i| i).report(UNINITIALISED);
}

#[test]
fn the_padding_of_a_uniform_structure_may_be_stored() {
    twins("uniform_structure").give(|_| 1).break_rule(UNINITIALISED);
}

macro_rules! silent {
    ($files:expr => $($kernel:ident)+) => {$(
        #[test]
        fn $kernel() {
            for file in $files {
                Twins::new(file, stringify!($kernel)).give(|i| i ^ 63);
            }
        }
    )+};
}

silent!(["correct", "unoptimised"] => struct_copy staged_struct three_floats three_bytes);
silent!(["correct", "unoptimised"] => stack_calls divergent_sub_group padded_values);
silent!(["correct"] => collectives async_copy prints arithmetic spills);
