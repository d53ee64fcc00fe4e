//! A program as text, and the ways to compile it.

use std::fmt;
use std::str::FromStr;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use xesim::Arch;

use crate::data::{RECORD_BYTES, TABLE_BYTES};

/// The kernel's third argument: a number that the compiler cannot know.
pub const THREE: u32 = 3;

/// The work-items of a launch, and of a group. The last group may be smaller.
#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub struct Sizes {
    pub global: usize,
    pub local: usize,
}

impl Sizes {
    /// The output before the launch. The shared record has bits for atomics both to set and clear.
    pub fn blank_output(self) -> Vec<u8> {
        [vec![0x5a; RECORD_BYTES], vec![0; self.global * RECORD_BYTES]].concat()
    }
}

/// A kernel called `NAME` that builds on `prelude.cl`, and its launch.
#[derive(Clone, Debug)]
pub struct Case {
    pub source: String,
    pub sizes: Sizes,
}

impl Case {
    /// Whether Intel's GPU compiler is not known to get it wrong for `target`.
    pub fn suits(&self, target: Target) -> bool {
        !(target.optimised && self.source.contains("// miscompiled when optimised"))
    }
}

/// The form that is printed, and kept as a regression.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Sizes { global, local } = self.sizes;
        write!(f, "// launch: {global} in groups of {local}\n{}", self.source)
    }
}

impl FromStr for Case {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let launch = |line: &str| {
            let (global, local) = line.strip_prefix("// launch: ")?.split_once(" in groups of ")?;
            Some(Sizes { global: global.parse().ok()?, local: local.trim().parse().ok()? })
        };
        let sizes = text.lines().find_map(launch);
        let sizes = sizes.context("no line such as `// launch: 64 in groups of 16`")?;
        Ok(Self { source: text.to_owned(), sizes })
    }
}

/// Several cases in one source, since a compiler takes long to start.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub struct Module {
    pub source: String,
    pub options: String,
    /// Each kernel's name and launch.
    pub kernels: Vec<(String, Sizes)>,
}

impl Module {
    pub fn new(cases: &[Case], lanes: u32, optimised: bool) -> Self {
        let mut source = include_str!("prelude.cl").to_owned();
        let mut kernels = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            let name = format!("program{index}");
            source += &case.source.replace("NAME", &name);
            kernels.push((name, case.sizes));
        }
        let options = format!(
            "-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt -w -DLANES={lanes} \
             -DRECORD_BYTES={RECORD_BYTES} -DTABLE_BYTES={TABLE_BYTES}{}",
            if optimised { "" } else { " -cl-opt-disable" }
        );
        Self { source, options, kernels }
    }
}

/// What Intel's GPU compiler is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub arch: Arch,
    pub lanes: u32,
    pub optimised: bool,
}

impl Target {
    pub const COUNT: u64 = 12;

    /// Consecutive seeds take the targets in turn, all on `arch` if it is given.
    pub fn for_seed(seed: u64, arch: Option<Arch>) -> Self {
        Self {
            arch: arch.unwrap_or([Arch::Pvc, Arch::Bmg, Arch::Ptl][(seed % 3) as usize]),
            lanes: if seed & 1 == 0 { 16 } else { 32 },
            optimised: seed & 2 == 0,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let effort = if self.optimised { "optimised" } else { "unoptimised" };
        write!(f, "{}, SIMD {}, {effort}", self.arch, self.lanes)
    }
}
