//! `xesim fuzz`.

mod args;
mod kernel;
mod message;
mod reference;
mod typed;

pub use args::Args;

use crate::verdict::CommandResult;

pub fn main(args: Args) -> CommandResult {
    let inspection = args.simulation.inspection.get_options();
    if inspection.profile.is_some() || inspection.print.is_some() {
        return Err("--profile, --budget and --print apply to the `xesim run` command that a finding prints".into());
    }
    match args.typed.binary() {
        Some(binary) => kernel::main(binary, &args),
        None => message::main(&args),
    }
}
