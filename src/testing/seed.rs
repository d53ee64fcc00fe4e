//! Repeatable property tests.

use std::env;

use quickcheck::{Gen, QuickCheck};

use crate::parse_number;

const SEED_VARIABLE: &str = "XESIM_TEST_SEED";
/// `quickcheck`'s default bound on the size of a generated collection.
const GENERATOR_SIZE: usize = 100;

/// A `quickcheck` generator, seeded by the variable `XESIM_TEST_SEED`: a number, or `random`. The
/// default is 0. The seed goes to standard error, which the test harness shows on failure.
///
/// # Panics
/// If the variable has any other value.
pub fn create_generator() -> Gen {
    let text = env::var_os(SEED_VARIABLE).unwrap_or_default();
    let seed = match text.to_string_lossy().trim() {
        "" => 0,
        text if text.eq_ignore_ascii_case("random") => fastrand::u64(..),
        text => parse_number(text).unwrap_or_else(|cause| {
            panic!("{SEED_VARIABLE} must be a 64-bit number or `random`: {cause}")
        }),
    };
    eprintln!("to repeat this test, set {SEED_VARIABLE}={seed}");
    Gen::from_size_and_seed(GENERATOR_SIZE, seed)
}

/// A `quickcheck` runner that uses [`create_generator`].
pub fn create_quickcheck() -> QuickCheck {
    QuickCheck::new().rng(create_generator())
}
