//! `xesim exec`.

mod args;
#[cfg(target_os = "linux")]
mod environment;
#[cfg(target_os = "linux")]
mod process_tree;
#[cfg(target_os = "linux")]
mod results;
#[cfg(target_os = "linux")]
mod supervise;
#[cfg(target_os = "linux")]
mod test_results;

pub use args::Args;

use crate::verdict::CommandResult;

pub fn main(args: Args) -> CommandResult {
    if args.simulation.json {
        return Err("standard output is the program's: give --findings FILE for JSON".into());
    }
    #[cfg(target_os = "linux")]
    return supervise::run(args);
    #[cfg(not(target_os = "linux"))]
    Err("`xesim exec` needs Linux, as Intel's drivers do".into())
}
