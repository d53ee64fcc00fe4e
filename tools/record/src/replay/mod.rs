//! Sends records again on a device, in batches.
//!
//! Each message gets its own part of one large allocation, the arena. One kernel carries the memory
//! around it there, a second sends it, and the first carries the memory back.

mod job;
mod method;
mod native;
mod scene;
mod task;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result};
pub use job::Registers;
use method::Method;
use scene::{LINE, PAGE};
use task::Task;
pub use task::UNTOUCHED;
use xesim::trace::{self, Body, Header, Record, Source, Writer};
use zerocopy::IntoBytes;

use crate::device::{Argument, Code, Device, Grid, Target};

pub const EMULATION: &str = include_str!("../../../../opencl/emulation.h");
/// `xesim exec` sets this.
const SIMULATED: &str = "XESIM_SIMULATED";
const LANES: u32 = 16;
const BATCH_RECORDS: usize = 8 << 10;
/// The arena grows by this much, and a batch is full when it uses this much.
const ARENA_STEP: usize = 256 << 20;

impl<D: Device> Target<D> {
    /// What a trace should say made it.
    pub fn source(&self) -> Source {
        let driver = format!("{} {}", D::API, self.listing.driver);
        let device = trace::Device { name: self.listing.name.clone(), driver };
        match self.chip {
            None => Source::Emulation(device),
            Some(_) if std::env::var_os(SIMULATED).is_some() => Source::SimulatedDevice(device),
            Some(_) => Source::Native(device),
        }
    }

    pub fn header(&self) -> Header {
        let tool = concat!("xesim-record ", env!("CARGO_PKG_VERSION")).into();
        Header { tool, ..Header::new(self.source()) }
    }
}

/// How many records were sent, and how many were left out for each reason.
#[derive(Default)]
pub struct Tally {
    pub sent: u64,
    pub left_out: BTreeMap<String, u64>,
}

/// A line for each reason.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.left_out.iter().try_for_each(|(why, count)| writeln!(f, "{count} left out: {why}"))
    }
}

/// Takes records, and writes what the device makes of them.
pub struct Replayer<'a, D: Device> {
    device: &'a D,
    method: Method,
    writer: Writer,
    tally: Tally,
    batch: Vec<(Record, Result<Task, String>)>,
    /// The arena's bytes that the batch uses.
    used: i64,
    arena: Option<(D::Buffer, usize)>,
    /// The program, and the instructions that it has, sorted.
    program: Option<(D::Program, Vec<String>)>,
}

impl<'a, D: Device> Replayer<'a, D> {
    pub fn new(target: &'a Target<D>, sends_illegal: bool, writer: Writer) -> Self {
        let native = |chip| Method::Native { chip, has_dpas: target.has_dpas, sends_illegal };
        let (device, method) = (&target.device, target.chip.map_or(Method::Emulation, native));
        let (tally, batch, used, arena, program) = Default::default();
        Self { device, method, writer, tally, batch, used, arena, program }
    }

    pub fn push(&mut self, record: Record) -> Result<()> {
        let mut task = Task::new(&record, self.method);
        if let Ok(Task { job, memory: Some(memory), .. }) = &mut task {
            // The lowest base that keeps its low 12 bits, and the extent clear of what is used.
            let lowest = self.used - memory.extent.start;
            job.base = lowest + ((memory.base % PAGE as u64) as i64 - lowest).rem_euclid(PAGE);
            self.used = job.base + memory.extent.end;
        }
        self.batch.push((record, task));
        if self.batch.len() == BATCH_RECORDS || self.used >= ARENA_STEP as i64 {
            self.flush()?;
        }
        Ok(())
    }

    /// Sends what is waiting, and makes the trace readable that far.
    pub fn flush(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        let tasks: Vec<_> = batch.iter_mut().filter_map(|(_, task)| task.as_mut().ok()).collect();
        let (registers, lines) =
            if tasks.is_empty() { Default::default() } else { self.run(tasks)? };
        self.used = 0;

        let mut registers = registers.iter();
        for (record, task) in batch {
            let body = match task {
                Ok(task) => {
                    let [first, count] = [task.job.first_line, task.job.lines].map(|n| n as usize);
                    let registers = registers.next().expect("each task has registers");
                    self.tally.sent += 1;
                    task.outcome(&record.body, registers, &lines[first * LINE..][..count * LINE])
                }
                Err(why) => {
                    *self.tally.left_out.entry(why.clone()).or_default() += 1;
                    Body::LeftOut(why)
                }
            };
            self.writer.write(&record.with(body))?;
        }
        Ok(self.writer.flush()?)
    }

    /// Sends the rest. The writer is the caller's to finish.
    pub fn finish(mut self) -> Result<(Writer, Tally)> {
        self.flush()?;
        Ok((self.writer, self.tally))
    }

    /// The registers and the lines of memory, as the device leaves them.
    fn run(&mut self, mut tasks: Vec<&mut Task>) -> Result<(Vec<Registers>, Vec<u8>)> {
        let device = self.device;
        let (program, forms) = match self.program.take() {
            Some(built) if tasks.iter().all(|task| built.1.binary_search(&task.visa).is_ok()) => {
                built
            }
            _ => self.build(&tasks)?,
        };
        let needed = (self.used + PAGE) as usize;
        let (arena, len) = match self.arena.take().filter(|(_, len)| *len >= needed) {
            Some(arena) => arena,
            None => {
                let len = needed.next_power_of_two().min(needed + ARENA_STEP / 4);
                (device.allocate(len).with_context(|| format!("cannot allocate {len} bytes"))?, len)
            }
        };

        let (mut jobs, mut places, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for Task { job, visa, memory, .. } in tasks.iter_mut().map(|task| &mut **task) {
            job.form = forms.partition_point(|form| form < visa) as u32;
            if let Some(task::Memory { scene, .. }) = memory {
                (job.first_line, job.lines) = (places.len() as u32, scene.offsets.len() as u32);
                places
                    .extend(scene.offsets.iter().map(|at| ((job.base + at) / LINE as i64) as u32));
                lines.extend(&scene.bytes);
            }
            jobs.extend(job.as_bytes());
        }
        let mut registers: Vec<_> = tasks.iter().map(|task| task.registers).collect();

        let buffers = [&jobs[..], places.as_bytes(), &lines, registers.as_bytes()];
        let [jobs, places, packed, files] = buffers.map(|bytes| device.upload(bytes));
        let (jobs, places, packed, files) = (jobs?, places?, packed?, files?);
        let grid = Grid { global: &[tasks.len() as u32 * LANES], local: &[LANES], offset: &[] };
        let at = |buffer| Argument::Pointer(buffer, 0);
        let carry = |back: i32| {
            let back = Argument::Value(back.as_bytes());
            let arguments = [&arena, &jobs, &places, &packed].map(|b| Argument::Pointer(b, 0));
            let arguments: Vec<_> = arguments.into_iter().chain([back]).collect();
            device.launch(&program, "carry", &grid, &arguments)
        };
        carry(0)?;
        device.launch(&program, "send", &grid, &[at(&arena), at(&jobs), at(&files)])?;
        carry(1)?;
        device.download(&files, registers.as_mut_bytes())?;
        device.download(&packed, &mut lines)?;
        (self.program, self.arena) = (Some((program, forms)), Some((arena, len)));
        Ok((registers, lines))
    }

    fn build(&self, tasks: &[&mut Task]) -> Result<(D::Program, Vec<String>)> {
        let mut forms: Vec<_> = tasks.iter().map(|task| task.visa.clone()).collect();
        forms.sort_unstable();
        forms.dedup();
        let send = match self.method {
            Method::Native { .. } => native::source(&forms),
            Method::Emulation => include_str!("emulated.cl").into(),
        };
        let source = [EMULATION, include_str!("common.cl"), &send].join("\n");
        let program = self.device.build(Code::Source(&source, ""));
        Ok((program.context("the driver cannot compile the recorder's kernels")?, forms))
    }
}
