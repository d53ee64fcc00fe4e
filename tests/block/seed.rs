//! The seed of property tests.

use std::process::Command;

use quickcheck::Arbitrary;
use xesim::testing::create_generator;

const VARIABLE: &str = "XESIM_TEST_SEED";

#[test]
#[ignore = "the next test runs it in child processes"]
fn print_generated_values() {
    eprintln!("{:?}", <[u64; 8]>::arbitrary(&mut create_generator()));
}

#[test]
fn the_seed_is_fixed_unless_the_variable_changes_it() {
    let run_with_seed = |seed: Option<&str>| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["print_generated_values", "--ignored", "--nocapture"]).env_remove(VARIABLE);
        let output = command.envs(seed.map(|seed| (VARIABLE, seed))).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let default = run_with_seed(None);
    assert_eq!(default, run_with_seed(None));
    assert_ne!(default.lines().last(), run_with_seed(Some("0x7")).lines().last());

    let random = run_with_seed(Some("random"));
    let (_, seed) = random.lines().next().unwrap().split_once('=').unwrap();
    assert!(random != default && random == run_with_seed(Some(seed)), "{random}");
    assert!(run_with_seed(Some("seven")).contains("must be a 64-bit number"));
}
