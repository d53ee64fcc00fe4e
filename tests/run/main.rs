//! Loading binaries, launching kernels, array files and `xesim run`.

mod arguments;
mod binaries;
mod command;
mod inspected;
mod launch;
#[cfg(unix)]
mod outputs;
mod profile;
mod values;

use std::path::PathBuf;

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/run", name].iter().collect()
}

fn zebin(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("kernels/bin/{name}.zebin"))).unwrap()
}

/// Asserts that `result` is an error whose message holds `cause`.
#[track_caller]
fn assert_refused<T, E: ToString>(result: Result<T, E>, cause: &str) {
    let Err(error) = result else { panic!("accepted, but expected `{cause}`") };
    assert!(error.to_string().contains(cause), "`{}` lacks `{cause}`", error.to_string());
}
