//! `xesim gemm`.

use std::fmt;

use serde_json::json;
use xesim::data::{TypeNameError, parse_type};
use xesim::parse_number;
use xesim::tensor::{Gemm, NarrowGemm, NarrowType, Type};

use crate::job::{Job, Summary, Wording};
use crate::verdict::CommandResult;

/// Multiply two matrices with a built-in Xe kernel, and compare the result with the host's.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  xesim gemm 1024 1024 1024
  xesim gemm 64 132 64 --arch bmg
  xesim gemm 512 512 512 --type mxfp4 --arch cri
  xesim gemm 33 70 5 --type int8 --transpose-b --pad")]
pub struct Args {
    /// Rows of A and C.
    #[arg(value_parser = parse_number::<usize>)]
    m: usize,
    /// Columns of B and C.
    #[arg(value_parser = parse_number::<usize>)]
    n: usize,
    /// Columns of A, and rows of B.
    #[arg(value_parser = parse_number::<usize>)]
    k: usize,
    /// The type of A and B: bf16, f16, tf32 or int8; on cri and nvl-p also e4m3 (or fp8), e5m2, e2m1,
    /// mxfp8 or mxfp4. C is f32, or i32 for int8.
    #[arg(long = "type", value_name = "TYPE", default_value = "bf16", value_parser = parse_gemm_type)]
    element: GemmType,
    /// Pad rows to a legal pitch, instead of leaving them dense.
    #[arg(long)]
    pad: bool,
    /// Store B transposed, N by K.
    #[arg(long)]
    transpose_b: bool,
    #[command(flatten)]
    job: Box<Job>,
}

#[derive(Clone, Copy)]
enum GemmType {
    Wide(Type),
    Narrow(NarrowType),
}

impl fmt::Display for GemmType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Wide(element) => element.fmt(f),
            Self::Narrow(element) => element.fmt(f),
        }
    }
}

fn parse_gemm_type(name: &str) -> Result<GemmType, TypeNameError> {
    let name = if name.trim().eq_ignore_ascii_case("fp8") { "e4m3" } else { name };
    let wide = Type::DPAS.map(GemmType::Wide).into_iter();
    parse_type(name, wide.chain(NarrowType::ALL.map(GemmType::Narrow)))
}

pub fn main(args: Args) -> CommandResult {
    let Args { m, n, k, element, pad, transpose_b, job } = args;
    job.simulation.options().prepare_host();
    job.check_paths([].into_iter(), None)?;
    let rows = if pad { "padded" } else { "dense" };
    let order = if transpose_b { ", B transposed" } else { "" };
    let unit = if matches!(element, GemmType::Wide(Type::Int8)) { "GOP" } else { "GFLOP" };
    let wording = Wording {
        title: format!("{m} x {n} x {k} in {element}, {rows} rows{order}"),
        remedy: if pad { "" } else { "; --pad gives every matrix a legal width and pitch" },
        work: (2e-9 * m as f64 * n as f64 * k as f64, unit),
    };
    job.run(&wording, |arch| {
        let (problem, (report, comparison)) = match element {
            GemmType::Wide(element) => {
                let gemm = Gemm { m, n, k, element, transpose_b, pad };
                (json!({ "gemm": gemm }), gemm.verify(arch, job.seed, &job.simulation)?)
            }
            GemmType::Narrow(element) => {
                let gemm = NarrowGemm { m, n, k, element, transpose_b, pad };
                (json!({ "gemm": gemm }), gemm.verify(arch, job.seed, &job.simulation)?)
            }
        };
        Ok(Summary { report, problem, copies: Vec::new(), comparison })
    })
}
