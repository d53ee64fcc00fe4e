//! What a trace holds, with every reference resolved.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Block, Dpas};
use crate::{Arch, Severity, report};

/// What made a trace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Where its results come from.
    pub source: Source,
    /// The program that wrote it, and its version.
    pub tool: String,
    /// Anything else worth keeping, such as a seed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, String>,
}

impl Header {
    /// The header of a trace that this release writes.
    pub fn new(source: Source) -> Self {
        let tool = concat!("xesim ", env!("CARGO_PKG_VERSION")).into();
        Self { source, tool, notes: BTreeMap::new() }
    }
}

/// Where a trace's results come from. Only [`Source::Native`] is evidence about hardware.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Source {
    /// xesim's own engine.
    Simulator,
    /// Portable code that imitates the messages, on any device.
    Emulation(Device),
    /// The messages themselves, on an Xe GPU.
    Native(Device),
    /// A driver whose device was xesim, under `xesim exec`.
    SimulatedDevice(Device),
}

/// A device, as its driver names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    /// Its name.
    #[serde(rename = "device")]
    pub name: String,
    /// The driver's interface and version.
    pub driver: String,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (what, Device { name, driver }) = match self {
            Self::Simulator => return f.write_str("the simulator"),
            Self::Emulation(device) => ("an emulation on", device),
            Self::Native(device) => ("native messages on", device),
            Self::SimulatedDevice(device) => ("a simulated", device),
        };
        write!(f, "{what} {name} ({driver})")
    }
}

/// One 2D message or `dpas`. A replay keeps all but the body.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The launch that it is part of.
    pub launch: Arc<Launch>,
    /// Its instruction, if it comes from a kernel.
    pub place: Option<Arc<Place>>,
    /// Where in the launch it comes.
    pub position: Position,
    /// What it did.
    pub body: Body,
}

/// What a record did.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// A 2D block message.
    Block(Block),
    /// A multiplication.
    Dpas(Dpas),
    /// Nothing: a replay did not send it, for this reason.
    LeftOut(String),
}

impl Body {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Block(_) => "a 2D message",
            Self::Dpas(_) => "a dpas",
            Self::LeftOut(_) => "left out",
        }
    }
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Block(block) => block.descriptor().fmt(f),
            Self::Dpas(dpas) => dpas.form.fmt(f),
            Self::LeftOut(reason) => write!(f, "left out: {reason}"),
        }
    }
}

impl Record {
    /// The `step`th record of a launch that has no kernel.
    pub fn standalone(launch: &Arc<Launch>, step: u64, body: Body) -> Self {
        let position = Position { step, ..Position::default() };
        Self { launch: launch.clone(), place: None, position, body }
    }

    /// This record with another body, such as what a device made of it.
    pub fn with(&self, body: Body) -> Self {
        Self { launch: self.launch.clone(), place: self.place.clone(), body, ..*self }
    }

    /// What pairs it with a record of another trace. It rises through a trace.
    pub(super) fn key(&self) -> impl Ord + use<> {
        let Position { group: [x, y, z], thread, step, dpas } = self.position;
        (self.launch.index, [z, y, x], thread, step, dpas)
    }
}

/// One dispatch of a kernel, or a named series of messages that come from none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// How many launches have records before it in the trace.
    pub index: u64,
    /// The kernel's name, or the series'.
    pub kernel: String,
    /// The chip.
    pub arch: Arch,
}

/// Where a record comes in its launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Position {
    /// The work-group's id.
    pub group: [u32; 3],
    /// The thread's number in the group.
    pub thread: u32,
    /// The 2D messages that the thread has sent, counting this one, whether or not they are traced.
    pub step: u64,
    /// The `dpas` instructions that it has run since the last of them, counting this one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub dpas: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { group: [x, y, z], thread, step, dpas } = self;
        write!(f, "work-group ({x}, {y}, {z}), thread {thread}, ")?;
        if *dpas != 0 {
            write!(f, "dpas {dpas} after ")?;
        }
        write!(f, "message {step}")
    }
}

/// An instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    /// The kernel or section that holds it.
    pub code: Option<String>,
    /// Its offset there, as `xesim disasm` lists it.
    pub offset: u64,
    /// Its listing.
    pub instruction: Option<String>,
    /// The file that it was compiled from.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl From<report::Place> for Place {
    fn from(report::Place { code, offset, instruction, source }: report::Place) -> Self {
        let (file, line) = source.map(|at| (at.file.display().to_string(), at.line)).unzip();
        Self { code, offset, instruction, file, line }
    }
}

/// As `gemm+0x1a0 (gemm.cl:57)`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(code) = &self.code {
            write!(f, "{code}+")?;
        }
        write!(f, "{:#x}", self.offset)?;
        let source = self.file.as_ref().zip(self.line);
        source.map_or(Ok(()), |(file, line)| write!(f, " ({file}:{line})"))
    }
}

/// A rule that a launch broke, as it was the first time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// The kernel.
    pub kernel: String,
    /// The rule's name.
    pub rule: String,
    /// Whether it failed the run.
    pub severity: Severity,
    /// What happened.
    pub message: String,
    /// How many times.
    pub count: u64,
    /// The instruction.
    pub place: Option<Place>,
    /// The work-group's id.
    pub group: Option<[u32; 3]>,
    /// The thread's number in the group.
    pub thread: Option<u32>,
    /// Ways to mend it.
    pub help: Vec<String>,
}

impl Finding {
    /// What a trace keeps of one of `kernel`'s findings.
    pub fn new(kernel: &str, finding: &report::Finding) -> Self {
        let site = finding.site.as_ref();
        Self {
            kernel: kernel.into(),
            rule: finding.rule.into(),
            severity: finding.severity,
            message: finding.message.clone(),
            count: finding.count,
            place: site.map(|site| site.place.clone().into()),
            group: site.map(|site| site.group),
            thread: site.map(|site| site.thread),
            help: finding.help.clone(),
        }
    }
}
