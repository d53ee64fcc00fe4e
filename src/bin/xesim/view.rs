//! `xesim view`.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde_json::Value;
use xesim::host::output::{check_paths, replace_file};
use xesim::trace::{Page, Reader};

use crate::verdict::{CommandResult, Verdict};

/// The largest source file that a page embeds whole.
const MAX_SOURCE_BYTES: u64 = 256 << 10;

/// Write an offline page that shows a trace's surfaces, tiles, registers and findings, or a profile.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  xesim view simulated.jsonl device.jsonl -o page.html
  xesim view --profile profile.json -o page.html")]
pub struct Args {
    /// The trace, or a profile.
    #[arg(required_unless_present = "profile")]
    trace: Option<PathBuf>,
    /// A second trace, whose differences from the first are shown too.
    other: Option<PathBuf>,
    /// A profile's JSON, to show as annotated source and a roofline plot.
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// The page to write.
    #[arg(short, long, value_name = "PAGE.html")]
    output: PathBuf,
}

pub fn main(Args { mut trace, mut other, mut profile, output }: Args) -> CommandResult {
    // The last operand may be a profile.
    let last = if other.is_some() { &mut other } else { &mut trace };
    profile = profile
        .or_else(|| last.take_if(|path| path.is_file() && read_kernel_profiles(path).is_ok()));
    let profiles = profile.as_deref().map_or(Ok(Vec::new()), |path| {
        read_kernel_profiles(path).map_err(|cause| format!("{}: {cause}", path.display()))
    })?;
    let sources = read_sources(&profiles);
    let inputs = [&trace, &other, &profile].into_iter().flatten().map(PathBuf::as_path);
    check_paths(inputs.chain(sources.keys().map(Path::new)), [output.as_path()])?;
    let [trace, other] = [trace, other].map(|path| path.map(Reader::open).transpose());
    let page = Page { trace: trace?, other: other?, profiles, sources }.render()?;
    replace_file(&output, |file| file.write_all(page.as_bytes()))
        .map_err(|cause| format!("{}: {cause}", output.display()))?;
    Ok(Verdict::Clean)
}

fn read_kernel_profiles(path: &Path) -> Result<Vec<Value>, Box<dyn Error>> {
    let object: Value = serde_json::from_reader(BufReader::new(File::open(path)?))?;
    let kernels = object.get("profile").unwrap_or(&object)["kernels"].as_array();
    let kernels = kernels.filter(|kernels| kernels.iter().all(|kernel| kernel["lines"].is_array()));
    Ok(kernels.ok_or("this is not a profile")?.clone())
}

/// The text of each source file that still has every line that `profiles` quote from it.
fn read_sources(profiles: &[Value]) -> BTreeMap<String, String> {
    let mut quotes = BTreeMap::<_, Vec<_>>::new();
    for row in profiles.iter().filter_map(|kernel| kernel["lines"].as_array()).flatten() {
        if let Some((file, line)) = row["file"].as_str().zip(row["line"].as_u64()) {
            quotes.entry(file).or_default().push((line as usize, row["text"].as_str()));
        }
    }
    let sources = quotes.into_iter().filter_map(|(file, quotes)| {
        fs::metadata(file).ok().filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?;
        let source = fs::read_to_string(file).ok()?;
        let lines = Vec::from_iter(source.lines().map(str::trim));
        let is_current = quotes.into_iter().all(|(line, text)| {
            text.is_some_and(|text| lines.get(line.wrapping_sub(1)) == Some(&text.trim()))
        });
        is_current.then(|| (file.to_owned(), source.clone()))
    });
    sources.collect()
}
