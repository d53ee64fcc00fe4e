//! `xesim-record`: sends on a real device what xesim simulates.

mod conform;
mod device;
mod replay;
mod run;

// What `xesim run` takes and prints, the recorder does too.
#[allow(dead_code)]
#[path = "../../../src/bin/xesim/binary.rs"]
mod binary;
#[allow(dead_code)]
#[path = "../../../src/bin/xesim/console.rs"]
mod console;
#[path = "../../../src/bin/xesim/launch.rs"]
mod launch;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use conform::Verdict;
use device::{Device, LevelZero, OpenCl, Target};
use replay::Replayer;
use xesim::Arch;
use xesim::host::output::check_paths;
use xesim::trace::{Ending, Reader, Writer};

/// Hold xesim's model of 2D block messages and DPAS to an OpenCL or Level Zero device.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done or agreed, 1 a disagreement, 2 unusable input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to reach the device.
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "opencl")]
    api: Api,
    /// Part of the device's name [default: an Xe GPU, or else any GPU, or else the first].
    #[arg(long, global = true, value_name = "NAME")]
    device: Option<String>,
    /// Send illegal descriptors too. They can hang a GPU.
    #[arg(long, global = true)]
    illegal: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Api {
    #[value(name = "opencl")]
    OpenCl,
    LevelZero,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    OnDevice(Work),
    /// Print the verdict on a trace from a device. This needs no device.
    Judge {
        /// What conform or replay wrote.
        trace: PathBuf,
    },
}

#[derive(Subcommand)]
enum Work {
    /// Run the built-in suite, and print the verdict.
    Conform {
        /// The trace to write.
        #[arg(short, long, value_name = "FILE", default_value = "conform.jsonl.zst")]
        output: PathBuf,
        /// The chip to emulate, on a device that is no Xe GPU [default: bmg].
        #[arg(long, value_name = "CHIP", value_parser = binary::chip)]
        arch: Option<Arch>,
    },
    /// Send a trace's records again, and write what came back as a trace.
    Replay {
        /// A trace, as from `xesim gemm --trace`.
        trace: PathBuf,
        /// The trace to write, compressed if its name ends in .zst.
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Launch a kernel as `xesim run` does, but on the device, and compare their buffers.
    Run(Box<launch::Launch>),
}

impl Work {
    /// Whether all agrees.
    fn on<D: Device>(self, name: &str, illegal: bool) -> Result<bool> {
        let target = Target::<D>::choose(name)?;
        let replayer = |output| {
            anyhow::Ok(Replayer::new(&target, illegal, Writer::create(output, &target.header())?))
        };
        match self {
            Self::Conform { output, arch } => {
                let arch = target.arch(arch)?;
                let mut replayer = replayer(&output)?;
                conform::send(&mut replayer, arch, illegal)?;
                replayer.finish()?.0.finish()?;
                let agrees = judge(&output)?;
                console::out(&format!("file      {}\n", output.display()))?;
                Ok(agrees)
            }
            Self::Replay { trace, output } => {
                let mut records = Reader::open(&trace)?;
                check_paths([trace.as_path()], [output.as_path()])?;
                let mut replayer = replayer(&output)?;
                records.try_for_each(|record| replayer.push(record?))?;
                let (mut writer, tally) = replayer.finish()?;
                console::out(&format!(
                    "{} records sent: {}\n{tally}",
                    tally.sent,
                    target.source()
                ))?;
                if records.ending() != Ending::Whole {
                    console::err(&format!(
                        "warning: the trace's records are {}\n",
                        records.ending()
                    ));
                    writer.cut_short();
                }
                records
                    .findings()
                    .iter()
                    .try_for_each(|finding| writer.finding(finding.clone()))?;
                Ok(writer.finish().map(|()| true)?)
            }
            Self::Run(launch) => run::main(*launch, &target, illegal),
        }
    }
}

fn judge(trace: &Path) -> Result<bool> {
    let verdict = Verdict::of(Reader::open(trace)?)?;
    console::out(&verdict.to_string())?;
    Ok(verdict.agrees())
}

fn main() -> ExitCode {
    let Cli { command, api, device, illegal } = Cli::parse();
    let name = device.unwrap_or_default();
    let agrees = match (command, api) {
        (Command::Judge { trace }, _) => judge(&trace),
        (Command::OnDevice(work), Api::OpenCl) => work.on::<OpenCl>(&name, illegal),
        (Command::OnDevice(work), Api::LevelZero) => work.on::<LevelZero>(&name, illegal),
    };
    match agrees {
        Ok(agrees) => ExitCode::from(u8::from(!agrees)),
        Err(error) => {
            console::err(&format!("error: {error:#}\n"));
            ExitCode::from(2)
        }
    }
}
