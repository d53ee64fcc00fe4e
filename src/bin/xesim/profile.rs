//! `xesim profile`.

use std::fmt::Display;
use std::path::PathBuf;

use xesim::profile::{Comparison, Profile};

use crate::console;
use crate::verdict::{CommandResult, Verdict};

/// Show or compare the profiles that --profile-output or --profile --json wrote.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text.
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a profile.
    Show {
        /// The profile.
        file: PathBuf,
    },
    /// Print the counts that differ between two profiles.
    #[command(visible_alias = "compare")]
    Diff {
        /// The earlier profile.
        before: PathBuf,
        /// The later profile.
        after: PathBuf,
    },
}

pub fn main(Args { command, json }: Args) -> CommandResult {
    match command {
        Command::Show { file } => print_result(&Profile::read(&file)?, json),
        Command::Diff { before, after } => {
            print_result(&Comparison::new(&Profile::read(&before)?, &Profile::read(&after)?), json)
        }
    }
}

fn print_result(result: &(impl Display + serde::Serialize), is_json: bool) -> CommandResult {
    if is_json {
        console::json(result)?
    } else {
        console::out(&result.to_string())?
    }
    Ok(Verdict::Clean)
}
