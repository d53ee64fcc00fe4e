//! What the commands that run our own kernels share: their options, array files and summary.

use std::error::Error;
use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use xesim::Arch;
use xesim::data::{Array, ArrayFile, Element, Format};
use xesim::machine::Statistics;
use xesim::parse_number;
use xesim::report::Report;
use xesim::runtime::{Argument, Grid, Kernel};
use xesim::tensor::{Comparison, Launcher, Placement, Tensor, View, sources};

use crate::arch_list::ArchList;
use crate::console;
use crate::runs::{ChipRun, run_on_chips};
use crate::simulation::Simulation;
use crate::verdict::CommandResult;

#[derive(clap::Args)]
pub struct Job {
    /// The chips: pvc, bmg, lnl, ptl, cri, nvl-p, nvl-s, nvl-u, wcl or all [default: bmg].
    #[arg(long, value_name = "CHIP,...", value_parser = ArchList::parse)]
    pub arch: Option<ArchList>,
    /// Chooses the inputs.
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_number::<u64>)]
    pub seed: u64,
    #[command(flatten)]
    pub simulation: Simulation,
}

/// All that a job gave. It serialises to what `--json` prints.
#[derive(Serialize)]
pub struct Summary<Problem> {
    #[serde(flatten)]
    pub report: Report,
    #[serde(flatten)]
    pub problem: Problem,
    pub copies: Vec<Placement>,
    pub comparison: Comparison,
}

/// A job in words.
pub struct Wording {
    /// What ran.
    pub title: String,
    /// What to do about errors.
    pub remedy: &'static str,
    /// How much work it is, and in what unit.
    pub work: (f64, &'static str),
}

impl Job {
    fn list_archs(&self) -> Vec<Arch> {
        self.arch.as_ref().map_or(vec![Arch::Bmg], |list| list.archs.clone())
    }

    /// Refuses `out`, or any other output, if it is unwritable, an input, or another output.
    pub fn check_paths<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Given>,
        out: Option<&ArrayFile>,
    ) -> Result<(), Box<dyn Error>> {
        if out.is_some() && self.list_archs().len() > 1 {
            return Err("--out needs a single chip in --arch".into());
        }
        let inputs = Vec::from_iter(inputs.map(|given| given.file.path.clone()));
        self.simulation.check_paths(&inputs, out.map(|file| file.path.clone()).as_slice())?;
        Ok(out.map_or(Ok(()), ArrayFile::check_writable)?)
    }

    /// Calls `run_chip` for each chip, and prints the results.
    pub fn run<Problem: Serialize>(
        &self,
        wording: &Wording,
        mut run_chip: impl FnMut(Arch) -> Result<Summary<Problem>, Box<dyn Error>>,
    ) -> CommandResult {
        let run_chip = |arch| {
            let summary = run_chip(arch)?;
            Ok(ChipRun {
                report: summary.report.clone(),
                launch_count: 1,
                epilogue: summary.format(wording),
                is_wrong: summary.comparison.wrong > 0,
                json: summary,
            })
        };
        run_on_chips(&self.simulation, self.list_archs(), run_chip, |session| {
            session.render(console::style())
        })
    }
}

impl<Problem> Summary<Problem> {
    fn format(&self, wording: &Wording) -> String {
        let Self { report, copies, comparison, .. } = self;
        let Report { kernel, arch, kernel_seconds, statistics, .. } = report;
        let Statistics { block_loads, block_stores, block_prefetches, .. } = statistics;
        let Wording { title, remedy, work: (work, unit) } = wording;
        let copies: String = copies.iter().map(|copy| format!("note     {copy}\n")).collect();
        let (findings, caveat) = match report.findings.len() {
            0 if report.suppressed.is_empty() => ("no findings".into(), ""),
            0 => ("only suppressed findings".into(), ""),
            _ if !report.has_errors() => ("no errors".into(), ""),
            _ if comparison.wrong > 0 || !report.has_unreliable_outputs() => {
                (format!("errors{remedy}"), "")
            }
            _ => (format!("errors{remedy}"), ", but are unreliable after errors"),
        };
        format!(
            "ran      {kernel} on {arch}: {title}\n{copies}\
             checked  {block_loads} 2D block loads, {block_stores} stores and {block_prefetches} prefetches: {findings}\n\
             result   {comparison}{caveat}\n\
             speed    {:.2} ms in the kernel, {:.2} {unit}/s\n",
            kernel_seconds * 1e3,
            work / kernel_seconds,
        )
    }
}

impl Launcher for Simulation {
    type Error = Box<dyn Error>;

    fn launch(
        &self,
        kernel: &Kernel<'_>,
        grid: &Grid,
        arguments: &[Argument<'_>],
    ) -> Result<Report, Self::Error> {
        self.launch(kernel, grid, arguments, &[], &sources())
    }
}

/// A parser whose error lists the choices.
pub fn one_of<T: FromStr + Display, const N: usize>(
    choices: [T; N],
) -> impl Fn(&str) -> Result<T, String> + Clone {
    let names = choices.map(|choice| choice.to_string()).join(", ");
    move |name| name.parse().map_err(|_| format!("the choices are {names}"))
}

/// Whole numbers, as [`xesim::parse_numbers`] reads them.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T: TryFrom<i128>> FromStr for List<T> {
    type Err = xesim::NumberError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        xesim::parse_numbers(text).map(Self)
    }
}

/// An input from a file. An array's axes are the tensor's, and bare bytes have the first fastest.
pub struct Given {
    file: ArrayFile,
    array: Array,
}

impl Given {
    pub fn read(file: ArrayFile) -> Result<Self, xesim::data::Error> {
        Ok(Self { array: file.read()?, file })
    }

    /// Its type and shape, unless it is bare bytes.
    pub fn header(&self) -> Option<(Element, Vec<usize>)> {
        let shape = self.array.shape().iter().map(|&extent| extent as usize);
        (self.file.format != Format::Raw).then(|| (self.array.element(), shape.collect()))
    }

    pub fn copy_into(&mut self, name: &str, tensor: &Tensor<'_>) -> Result<(), Box<dyn Error>> {
        let (view, held) = (stored(&self.file, tensor)?, self.array.bytes().len());
        let (element, shape, bytes) = (view.element(), view.shape(), view.bytes().end);
        let holds = match self.header() {
            Some((other, extents)) if (other, &extents) != (element, &shape) => {
                format!("{other} {extents:?}")
            }
            _ if held != bytes => format!("{held} bytes, not {bytes}"),
            _ => return Ok(tensor.copy_from(&Tensor::new(view, self.array.bytes_mut())?)?),
        };
        Err(format!(
            "{name} is {element} {shape:?}, but {} holds {holds}",
            self.file.path.display()
        )
        .into())
    }
}

/// Writes a tensor as [`Given`] reads one.
pub fn save(file: &ArrayFile, tensor: &Tensor<'_>) -> Result<(), Box<dyn Error>> {
    let view = stored(file, tensor)?;
    let shape: Vec<_> = view.shape().into_iter().map(|extent| extent as u64).collect();
    let mut array = Array::zeros(view.element(), &shape)?;
    Tensor::new(view, array.bytes_mut())?.copy_from(tensor)?;
    Ok(file.write(&array)?)
}

/// The layout of a tensor in a file.
fn stored(file: &ArrayFile, tensor: &Tensor<'_>) -> Result<View, xesim::tensor::Error> {
    let (element, shape) = (tensor.view().element(), tensor.view().shape());
    match file.format {
        Format::Raw => View::column_major(element, &shape, &[]),
        _ => View::row_major(element, &shape),
    }
}
