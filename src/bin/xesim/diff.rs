//! `xesim diff`.

use std::path::PathBuf;

use xesim::trace::{self, Reader};

use crate::console;
use crate::verdict::{CommandResult, Verdict};

/// Compare two traces, and show where they first differ.
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 equal, 1 different or cut short, 2 unusable input.")]
pub struct Args {
    /// A trace.
    a: PathBuf,
    /// Another trace of the same work.
    b: PathBuf,
    /// Print one JSON object instead of text.
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    equal: bool,
    #[serde(flatten)]
    comparison: &'a trace::Comparison,
}

pub fn main(args: Args) -> CommandResult {
    let comparison = &trace::compare(Reader::open(args.a)?, Reader::open(args.b)?)?;
    let equal = comparison.is_equal();
    if args.json {
        console::json(&Json { equal, comparison })?;
    } else {
        console::out(&comparison.to_string())?;
    }
    Ok(if equal { Verdict::Clean } else { Verdict::Faulty })
}
