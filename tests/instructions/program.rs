//! Runs a program between a prologue that loads r10 to r25 and an epilogue that stores them.

use xesim::host::Simd;
use xesim::machine::{self, Allocation, Bases, Dispatch, Finding, Memory, Observer, Options, Tier};
use xesim::{Arch, Checks};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::assembly::assemble;

const FIRST: usize = 10;
const FILE_BYTES: usize = 16 * 64;
const CODE: u64 = 1 << 32;
/// The guest address of [`Run::memory`].
pub const MEMORY: u64 = 3 << 32;

/// Every check but that of the scoreboard, since these programs have no waits.
pub const DATA_CHECKS: Checks = Checks::UNINITIALISED.union(Checks::RACE);

const PROLOGUE: &str = "
    (W) mov (1|M0) cr0.0<1>:ud 0x4C0:ud
    (W) shr (1|M0) r100.0<1>:ud r0.2<0;1,0>:ud 24:ud
    (W) mul (1|M0) r100.0<1>:ud r0.1<0;1,0>:ud r100.0<0;1,0>:uw
    (W) add (1|M0) r100.0<1>:ud r100.0<0;1,0>:ud r0.8<0;1,0>:ub
    (W) shl (1|M0) r100.0<1>:ud r100.0<0;1,0>:ud 10:ud
    (W) mov (1|M0) r100.1<1>:ud 2:ud
    (W) add (1|M0) r101.0<1>:uq r100.0<0;1,0>:uq 512:ud
    (W) send.ugm (1|M0) r10 r100 null:0 0x0 0x0280F780
    (W) send.ugm (1|M0) r18 r101 null:0 0x0 0x0280F780";
const EPILOGUE: &str = "
    (W) send.ugm (1|M0) null r100 r10:8 0x0 0x0200F784
    (W) send.ugm (1|M0) null r101 r18:8 0x0 0x0200F784
    (W) send.gtwy (1|M0) null r127 null:0 0x0 0x02000010 {EOT}";

/// Registers r10 to r25 of one thread.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct File([u8; FILE_BYTES]);

impl File {
    pub const ZERO: Self = Self([0; _]);

    pub fn with<T: IntoBytes + Immutable + ?Sized>(mut self, register: usize, value: &T) -> Self {
        value.write_to_prefix(&mut self.0[(register - FIRST) * 64..]).unwrap();
        self
    }

    pub fn get<T: FromBytes>(&self, register: usize) -> T {
        T::read_from_prefix(&self.0[(register - FIRST) * 64..]).unwrap().0
    }
}

pub struct Program<'a> {
    pub arch: Arch,
    pub text: &'a str,
    pub threads_per_group: u32,
    /// The lanes that a group's last thread starts with.
    pub lanes: u32,
    pub checks: Checks,
    pub registers: u32,
    pub local_bytes: u32,
    pub barrier_count: u32,
    pub observers: &'a [&'a dyn Observer],
}

#[derive(Clone)]
pub struct Run {
    pub files: Vec<File>,
    pub memory: Vec<u8>,
    pub findings: Vec<Finding>,
}

impl<'a> Program<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            arch: Arch::Bmg,
            text,
            threads_per_group: 1,
            lanes: u32::MAX,
            checks: Checks::NONE,
            registers: 128,
            local_bytes: 1024,
            barrier_count: 32,
            observers: &[],
        }
    }

    pub fn on(self, arch: Arch) -> Self {
        Self { arch, ..self }
    }

    /// What one thread makes of `file`, with no finding.
    pub fn apply(&self, file: File) -> File {
        self.run(&[file], &[]).files[0]
    }

    /// Runs a thread for each file, with no finding.
    pub fn run(&self, files: &[File], memory: &[u8]) -> Run {
        let run = self.attempt(files, memory);
        assert!(run.findings.is_empty(), "{}: {:?}", self.text, run.findings);
        run
    }

    /// Runs a thread for each file. Every tier and SIMD level must give the same.
    pub fn attempt(&self, files: &[File], memory: &[u8]) -> Run {
        let start = Run { files: files.to_vec(), memory: memory.to_vec(), findings: Vec::new() };
        let same = |a: Run, b: Run| {
            assert!(
                (&a.files, &a.memory) == (&b.files, &b.memory),
                "executors differ: {}",
                self.text
            );
            assert_eq!(format!("{:?}", a.findings), format!("{:?}", b.findings), "{}", self.text);
            b
        };
        Tier::list_executors()
            .map(|executor| self.run_on(executor, start.clone()))
            .reduce(same)
            .unwrap()
    }

    fn run_on(&self, (tier, simd): (Tier, Simd), mut run: Run) -> Run {
        let mut code =
            [PROLOGUE, self.text, EPILOGUE].map(|text| assemble(self.arch, text)).concat();
        let dispatch = Dispatch {
            arch: self.arch,
            bases: Bases { instruction: CODE, ..Bases::default() },
            entry: 0,
            indirect_data: 0,
            inline_data: None,
            local_ids: None,
            groups: [run.files.len() as u32 / self.threads_per_group, 1, 1],
            first_group: [0; 3],
            threads_per_group: self.threads_per_group,
            lanes: 32,
            last_thread_mask: self.lanes,
            registers: self.registers,
            local_bytes: self.local_bytes,
            barrier_count: self.barrier_count,
            scratch_bytes: 1024,
            scratch_surface: 64,
            binding_table: 0,
            checks_pointers: false,
            checks_image_fetches: false,
            views: Vec::new(),
            local_arguments: Vec::new(),
            data_segments: Vec::new(),
            has_work_item_lanes: false,
            replay: None,
        };
        let parts = [
            ("code", &mut code[..]),
            ("files", run.files.as_mut_bytes()),
            ("memory", &mut run.memory),
        ];
        let allocations = parts.into_iter().zip(1..).map(|((name, bytes), nth)| Allocation {
            name: name.into(),
            address: nth * CODE,
            bytes: bytes.into(),
            initialised: true,
            written: None,
        });
        let memory = Memory::new(allocations.collect());
        let options = Options { tier, simd, threads: 1, checks: self.checks, ..Options::default() };
        let outcome = xesim::simulator::launch(
            &machine::Program::default(),
            &dispatch,
            &memory,
            &options,
            self.observers,
        );
        let outcome = outcome.unwrap_or_else(|stop| panic!("{}: {stop}", self.text));
        let is_instrumented = self.checks != Checks::NONE
            || self.observers.iter().any(|observer| observer.subscribe().is_some());
        assert!(is_instrumented || tier.has_run(&outcome.statistics), "{tier}: {}", self.text);
        run.findings = outcome.findings;
        run
    }
}
