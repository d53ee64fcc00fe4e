//! `xesim run`.

use xesim::report::Session;
use xesim::runtime::Executable;
use xesim::zebin::demangle;

use crate::arch_list::BinaryArchs;
use crate::console;
use crate::expect::{Expectations, list_arrays};
use crate::launch::Launch;
use crate::runs::{ChipRun, run_on_chips};
use crate::simulation::Simulation;
use crate::verdict::CommandResult;

/// Run a kernel on the CPU, checking every message that it sends.
#[derive(clap::Args)]
#[command(mut_arg("arch", |arch| BinaryArchs::extend_argument(arch).help(
    "The chips to compile a source for [default: bmg], or to pick from a binary; or all"
)))]
pub struct Args {
    #[command(flatten)]
    archs: BinaryArchs,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    expectations: Expectations,
    #[command(flatten)]
    simulation: Simulation,
}

pub fn main(Args { archs, mut launch, expectations, simulation }: Args) -> CommandResult {
    simulation.options().prepare_host();
    let input_paths = launch.list_inputs().into_iter().chain(expectations.list_inputs());
    simulation.check_paths(&Vec::from_iter(input_paths), &launch.list_outputs())?;
    let expected = expectations.read_arrays()?;
    let modules = archs.load_modules(&mut launch.binary)?;
    if modules.len() > 1 && !launch.list_outputs().is_empty() {
        return Err("--save needs a single chip in --arch".into());
    }
    let mut saved = Ok(());
    let run_chip = |module| {
        let binary = &launch.binary;
        let executable = Executable::new(module).map_err(|error| binary.blame(error))?;
        let executable = executable.with_sources(binary.sources());
        let kernel = launch.kernel(&executable)?;
        let mut inputs = launch.inputs(kernel.info())?;
        let arrays = list_arrays(kernel.info(), &inputs, &expected)?;
        let report = simulation.launch(
            &kernel,
            &launch.grid(),
            &inputs.arguments(),
            &arrays,
            executable.sources(),
        )?;
        saved = launch.save(&inputs);
        let (json, epilogue) = (report.clone(), String::new());
        Ok(ChipRun { report, launch_count: 1, json, epilogue, is_wrong: false })
    };
    let verdict = run_on_chips(&simulation, modules, run_chip, render_findings)?;
    Ok(saved.map(|()| verdict)?)
}

/// The findings, and a line for each chip that has none left.
fn render_findings(session: &Session) -> String {
    let lines = session.kernels().filter_map(|totals| {
        let findings = session.all_findings().iter().filter(|f| f.archs.contains(&totals.arch));
        let verdict = match findings.map(|finding| finding.is_suppressed()).min() {
            None => "no findings",
            Some(true) => "only suppressed findings",
            Some(false) => return None,
        };
        Some(format!("kernel `{}` on {} has {verdict}\n", demangle(&totals.kernel), totals.arch))
    });
    session.render(console::style()) + &String::from_iter(lines)
}
