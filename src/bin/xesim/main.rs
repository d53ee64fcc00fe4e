//! The command line: a thin file for each command.

mod binary;
mod check;
mod console;
mod contract;
mod diff;
mod disasm;
mod elementwise;
mod exec;
mod fuzz;
mod gemm;
mod plan;
mod profile;
mod tensor;
mod toolchain;
mod trace;
mod verdict;
mod view;

mod arch_list;
mod expect;
mod gate;
mod inspection;
mod job;
mod launch;
mod layout;
mod progress;
mod run;
mod runs;
mod simulation;
mod sizes;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use xesim::host::output::between_files;

use crate::verdict::{CommandResult, Verdict};

/// Check Intel Xe 2D block descriptors, and run Xe kernels on a CPU.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 clean, 1 an error finding, 2 unusable or unsupported input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    Gemm(gemm::Args),
    Run(run::Args),
    Exec(exec::Args),
    Check(check::Args),
    Disasm(disasm::Args),
    Diff(diff::Args),
    View(view::Args),
    Trace(trace::Args),
    Profile(profile::Args),
    Fuzz(fuzz::Args),
    Plan(plan::Args),
    Tensor(tensor::Args),
    Contract(contract::Args),
    Elementwise(elementwise::Args),
    Toolchain(toolchain::Args),
    /// Print completions for a shell.
    #[command(after_help = "Example:\n  source <(xesim completions bash)")]
    Completions {
        shell: Shell,
    },
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    // Under `exec`, an interrupt is the program's to handle.
    if !matches!(command, Command::Exec(_)) {
        end_cleanly_on_interrupt();
    }
    let outcome = match command {
        Command::Gemm(args) => gemm::main(args),
        Command::Run(args) => run::main(args),
        Command::Check(args) => check::main(args),
        Command::Disasm(args) => disasm::main(args),
        Command::Exec(args) => exec::main(args),
        Command::Diff(args) => diff::main(args),
        Command::View(args) => view::main(args),
        Command::Trace(args) => trace::main(args),
        Command::Profile(args) => profile::main(args),
        Command::Fuzz(args) => fuzz::main(args),
        Command::Plan(args) => plan::main(args),
        Command::Tensor(args) => tensor::main(args),
        Command::Contract(args) => contract::main(args),
        Command::Elementwise(args) => elementwise::main(args),
        Command::Toolchain(args) => toolchain::main(args),
        Command::Completions { shell } => completions(shell),
    };
    match outcome {
        Ok(Verdict::Clean) => ExitCode::SUCCESS,
        Ok(Verdict::Faulty) => ExitCode::from(1),
        Ok(Verdict::Status(status)) => ExitCode::from(status),
        Err(error) => {
            match error.downcast_ref() {
                Some(console::Rendered(text)) => console::err(text),
                None => console::err(&format!("error: {error}\n")),
            }
            ExitCode::from(2)
        }
    }
}

fn completions(shell: Shell) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "xesim", &mut script);
    console::out(&String::from_utf8(script)?)?;
    Ok(Verdict::Clean)
}

/// Ctrl-C ends the command, but not in the middle of replacing a file.
fn end_cleanly_on_interrupt() {
    const INTERRUPTED: i32 = 130;
    // Without the handler, Ctrl-C still ends it.
    let _ = ctrlc::try_set_handler(|| between_files(|| std::process::exit(INTERRUPTED)));
}
