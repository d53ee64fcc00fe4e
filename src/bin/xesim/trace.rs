//! `xesim trace`.

use std::path::PathBuf;

use xesim::debug::{RecordFilter, list_shown_records};
use xesim::trace::{Groups, Reader, Sites};
use xesim::{ValueType, parse_number};

use crate::console;
use crate::inspection::parse_value_type;
use crate::verdict::{CommandResult, Verdict};

/// Read a trace.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a trace's records as matrices of numbers.
    Show(ShowArgs),
}

#[derive(clap::Args)]
struct ShowArgs {
    /// The trace.
    trace: PathBuf,
    /// The type of the elements of 2D messages, such as f32 or bf16 [default: unsigned integers].
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_value_type)]
    value_type: Option<ValueType>,
    /// Show only the record with this number, from 0. May be repeated.
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_number::<u64>)]
    record: Vec<u64>,
    /// Show only these work-groups; an axis is N, FIRST-LAST or *. May be repeated.
    #[arg(long, value_name = "X[,Y[,Z]]")]
    group: Vec<Groups>,
    /// Show only the instruction at this offset, or those of this line. May be repeated.
    #[arg(long, value_name = "OFFSET|FILE:LINE")]
    site: Vec<Sites>,
    /// The most records to show.
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = parse_number::<usize>)]
    limit: usize,
    /// Print one JSON object instead of text.
    #[arg(long)]
    json: bool,
}

pub fn main(Args { command: Command::Show(args) }: Args) -> CommandResult {
    let filter = RecordFilter { numbers: args.record, groups: args.group, sites: args.site };
    let mut shown = list_shown_records(Reader::open(args.trace)?, &filter, args.value_type);
    let (mut records, mut count) = (Vec::new(), 0);
    for record in shown.by_ref().take(args.limit) {
        let record = record?;
        if args.json {
            records.push(record)
        } else {
            console::out(&format!("{record}\n"))?
        }
        count += 1;
    }
    let has_more = shown.next().transpose()?.is_some();
    if args.json {
        console::json(&serde_json::json!({"records": records, "has_more": has_more}))?;
    } else if has_more {
        console::err(&format!(
            "note: more records follow these {count}; raise --limit, or filter them\n"
        ));
    } else if count == 0 {
        console::err("note: the trace has no such record\n");
    }
    Ok(Verdict::Clean)
}
