//! `xesim check`: descriptors from files, from flags or pasted from a debugger.

mod case;
mod explain;
mod fields;
mod flags;
mod output;
mod picture;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use case::Case;
use fields::{Fields, Key};
use flags::Flags;
use output::{Line, Output};
use xesim::block::Rule;

use crate::console;
use crate::verdict::{CommandResult, Verdict};

/// The longest line of a file.
const MAX_LINE_BYTES: usize = 1 << 20;
/// After so many malformed lines, a file is taken to be something else.
const MAX_MALFORMED: usize = 20;

/// Check 2D block descriptors against the rules of a chip.
#[derive(clap::Args)]
#[command(
    arg_required_else_help = true,
    after_help = "Examples:
  xesim check descriptors.jsonl --json
  xesim check --arch bmg --elem-bytes 2 --width 264 --height 64 --pitch 264 --block-width 16 --block-height 8
  xesim check --elem-bytes 2 10000000 0 7f 3f 7f 0 0 70f"
)]
pub struct Args {
    /// JSON Lines files (`-` is standard input), or one descriptor as 8 or 16 hex dwords
    #[arg(value_name = "FILE|DWORDS")]
    inputs: Vec<PathBuf>,
    /// Print one JSON object for each descriptor
    #[arg(long)]
    json: bool,
    /// Waive a rule; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// List the rules
    #[arg(long, alias = "list-rules", conflicts_with = "inputs")]
    rules: bool,
    /// The sub-group size for the picture of lanes
    #[arg(long, default_value_t = 16, value_parser = sub_group_size)]
    lanes: usize,
    #[command(
        flatten,
        next_help_heading = "Descriptor (with a file, these replace each line's value)"
    )]
    flags: Box<Flags>,
}

fn sub_group_size(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|lanes| matches!(lanes, 16 | 32))
        .ok_or("a sub-group has 16 or 32 lanes")
}

/// Why checking stopped early.
#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error("{0}")]
    Input(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl From<String> for Stop {
    fn from(cause: String) -> Self {
        Self::Input(cause)
    }
}

pub fn main(args: Args) -> CommandResult {
    let mut output = Output::new(args.json, args.allow.iter().copied().collect());
    let result = check(&args, &mut output);
    match result.and(output.flush().map_err(Stop::from)) {
        Err(Stop::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        result => result?,
    }
    Ok(if output.illegal == 0 { Verdict::Clean } else { Verdict::Faulty })
}

fn check(args: &Args, output: &mut Output) -> Result<(), Stop> {
    if args.rules {
        return Ok(output.rules()?);
    }
    let mut flags = args.flags.fields()?;
    if let Some(text) = pasted(&args.inputs) {
        flags.insert(Key::Dwords, text.into())?;
    } else if !args.inputs.is_empty() {
        args.inputs.iter().try_for_each(|path| check_file(path, &flags, output))?;
        return Ok(output.summary()?);
    }
    Ok(output.explain(&Case::from_flags(flags)?, args.lanes)?)
}

/// The arguments as one text, if they are hex words and not the names of files.
fn pasted(inputs: &[PathBuf]) -> Option<String> {
    let words: Option<Vec<_>> =
        inputs.iter().map(|input| input.to_str().filter(|_| !input.exists())).collect();
    let text = words?.join(" ");
    let is_hex: Vec<_> = fields::words(&text).map(|word| fields::dword(word).is_ok()).collect();
    (is_hex.len() > 1 && is_hex.contains(&true) && !text.contains(['/', '\\'])).then_some(text)
}

/// Checks every line, reporting those that are malformed as it goes.
fn check_file(path: &Path, flags: &Fields, output: &mut Output) -> Result<(), Stop> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "<stdin>".into() } else { path.to_string_lossy() };
    let unreadable = |error: io::Error| format!("cannot read {name}: {error}");
    let source: Box<dyn Read> = if is_stdin {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut reader = BufReader::with_capacity(1 << 16, source);
    let (mut bytes, mut malformed, mut ignored, checked_before) =
        (Vec::new(), 0, BTreeSet::new(), output.checked);
    for number in 1.. {
        // Whoever feeds a pipe line by line is waiting for the last answer.
        if reader.buffer().is_empty() {
            output.flush()?;
        }
        bytes.clear();
        match reader
            .by_ref()
            .take(MAX_LINE_BYTES as u64 + 1)
            .read_until(b'\n', &mut bytes)
            .map_err(unreadable)?
        {
            0 => break,
            len if len > MAX_LINE_BYTES => {
                Err(format!("{name}, line {number}: longer than 1 MiB"))?
            }
            _ => {}
        }
        let text =
            str::from_utf8(&bytes).map_err(|_| format!("{name}, line {number}: not UTF-8 text"))?;
        let text = text.trim_start_matches('\u{feff}').trim_end();
        if text.is_empty() {
            continue;
        }
        match Fields::parse(text, &mut ignored)
            .and_then(|fields| Case::new(&fields.replaced_by(flags)))
        {
            Ok(case) => output.line(&case, &Line { file: &name, number, text })?,
            Err(cause) => {
                output.flush()?;
                let cause = output::printable(&cause);
                console::err(&format!("error: {name}, line {number}: {cause}\n"));
                malformed += 1;
                if malformed == MAX_MALFORMED {
                    Err(format!("gave up on {name} after {malformed} malformed lines"))?;
                }
            }
        }
    }
    output.flush()?;
    for key in ignored {
        console::err(&format!("warning: {name}: ignored the unknown field {key:?}\n"));
    }
    match malformed {
        0 if output.checked == checked_before => Err(format!("{name} holds no descriptor"))?,
        0 => Ok(()),
        1 => Err(format!("one line of {name} was not checked"))?,
        _ => Err(format!("{malformed} lines of {name} were not checked"))?,
    }
}
