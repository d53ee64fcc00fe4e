//! `xesim tensor`.

use std::fmt::Write;
use std::slice;

use serde_json::{Value, json};
use xesim::Arch;
use xesim::data::{ArrayFile, Element};
use xesim::parse_number;
use xesim::tensor::{Run, Tensor, View};

use crate::arch_list::ArchList;
use crate::layout::Layout;
use crate::runs::{ChipRun, run_on_chips};
use crate::simulation::Simulation;
use crate::verdict::{CommandResult, Verdict};
use crate::{console, job};

/// The most elements that `--limit` may request.
const MAX_LIMIT: usize = 1 << 20;

/// Print, save or prefetch a sliced, cloned or permuted view of an array file.
#[derive(clap::Args)]
#[command(after_help = "Example:
  xesim tensor a.npy --slice 1:3 --clone 0,2 --permute 1,0,2 --prefetch --out view.npy")]
pub struct Args {
    /// An .npy, .npz[:NAME], .safetensors[:NAME] or .bin file.
    file: ArrayFile,
    /// Read the file's bytes as this type [default: the file's].
    #[arg(long = "type", value_name = "TYPE")]
    element: Option<Element>,
    /// Save the view's elements.
    #[arg(long, value_name = "FILE")]
    out: Option<ArrayFile>,
    /// Print at most this many elements.
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = parse_number::<usize>)]
    limit: usize,
    /// Run a kernel that sends prefetch messages for every element of the view.
    #[arg(long)]
    prefetch: bool,
    /// The chips to prefetch on, or all [default: bmg].
    #[arg(long, value_name = "CHIP,...", value_parser = ArchList::parse, requires = "prefetch")]
    arch: Option<ArchList>,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    simulation: Simulation,
}

pub fn main(args: Args) -> CommandResult {
    let Args { file, element, out, limit, prefetch, arch, layout, simulation } = args;
    if limit > MAX_LIMIT {
        return Err(format!("--limit is at most {MAX_LIMIT}").into());
    }
    let outputs = Vec::from_iter(out.iter().map(|out| out.path.clone()));
    simulation.check_paths(slice::from_ref(&file.path), &outputs)?;
    let mut array = file.read()?;
    let element = element.unwrap_or(array.element());
    let shape = match element.size() == array.element().size() {
        true => Vec::from_iter(array.shape().iter().map(|&extent| extent as usize)),
        false => vec![array.bytes().len() / element.size()],
    };
    let view = layout.create_view(element, &shape)?;
    // This checks that the view is inside the file.
    Tensor::new(view.clone(), array.bytes_mut())?;
    let format_element = |offset: usize| element.format(&array.bytes()[offset * element.size()..]);
    let values = Vec::from_iter(view.offsets().take(limit).map(format_element));
    let tensor = Tensor::new(view.clone(), array.bytes_mut())?;
    out.map_or(Ok(()), |out| job::save(&out, &tensor))?;

    // JSON has no NaN, infinity or complex number, so those remain text.
    let to_json = |text: &String| text.parse().unwrap_or_else(|_| Value::from(text.as_str()));
    let summary = json!({ "view": view, "values": Vec::from_iter(values.iter().map(to_json)) });
    if !simulation.json {
        console::out(&format_rows(&view, &values))?;
    } else if !prefetch {
        console::json(&summary)?;
    }
    if !prefetch {
        return Ok(Verdict::Clean);
    }
    let run_chip = |arch| {
        let Run { report, copies } = tensor.prefetch(arch, &simulation)?;
        let mut epilogue =
            String::from_iter(copies.iter().map(|copy| format!("note     {copy}\n")));
        let count = report.statistics.block_prefetches;
        writeln!(
            epilogue,
            "ran      {} on {arch}: 2D block prefetch count {count}",
            report.kernel
        )?;
        let mut json = serde_json::to_value(Run { report: report.clone(), copies })?;
        ["view", "values"].into_iter().for_each(|key| json[key] = summary[key].clone());
        Ok(ChipRun { report, launch_count: 1, json, epilogue, is_wrong: false })
    };
    let archs = arch.map_or(vec![Arch::Bmg], |list| list.archs);
    run_on_chips(&simulation, archs, run_chip, |session| session.render(console::style()))
}

/// The view, and a line for each row of `values`, which starts with the row's index.
fn format_rows(view: &View, values: &[String]) -> String {
    let mut batch = view.shape();
    let columns = batch.pop().unwrap_or(1);
    let width = values.iter().map(String::len).max().unwrap_or(0);
    let mut text = format!("{view}\n");
    for (mut position, row) in values.chunks(columns).enumerate() {
        let mut index = batch.clone();
        for extent in index.iter_mut().rev() {
            (*extent, position) = (position % *extent, position / *extent);
        }
        let cells = String::from_iter(row.iter().map(|value| format!(" {value:>width$}")));
        text += &format!("{index:?}{cells}\n");
    }
    match view.count() - values.len() {
        0 => text,
        omitted => text + &format!("... and {omitted} more elements; --out saves them all\n"),
    }
}
