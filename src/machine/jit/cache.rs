//! The compiled segments of a function. Each has a chain of versions: when the guards of one fail,
//! the thread tries the next, which is compiled from a profile of exactly those failures.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::frame::{Exit, ExitReason, Frame, Workspace};
use super::instrumentation::Instrumentation;
use super::profile::Profile;
use super::translate::{EntryAllocator, Request, translate_segment};
use super::x86;
use crate::host::{CodeMemory, Level, Simd, lock};
use crate::machine::analysis::{AnalyzedFunction, Liveness};
use crate::machine::ir::Function;

/// The versions of a segment: two that speculate, a general one, and one that is never compiled.
const VERSION_COUNT: usize = 4;
const GENERAL_VERSION: usize = 2;

/// What the functions of a program share.
#[derive(Default)]
pub struct SharedCode {
    memory: Mutex<CodeMemory>,
    entries: EntryAllocator,
}

pub struct CodeCache {
    shared: Arc<SharedCode>,
    instrumentation: Instrumentation,
    lane_count: usize,
    /// For each version of each instruction: the address of its code, or else `no_code`.
    table: Box<[AtomicUsize]>,
    no_code: usize,
    /// By index in the table: about how often the segment has been interpreted.
    execution_counts: Box<[AtomicU32]>,
    /// By index in the table.
    profiles: Mutex<HashMap<usize, Profile, foldhash::fast::FixedState>>,
}

/// Does the one-time work that otherwise delays the first compilation.
pub fn prepare_compiler(simd: Simd) {
    if simd.level() > Level::Portable {
        x86::prepare_encoder();
    }
}

impl CodeCache {
    /// An empty cache, unless `simd` has no back end or the host forbids generated code.
    pub fn new(
        function: &Function,
        simd: Simd,
        instrumentation: Instrumentation,
        shared: Arc<SharedCode>,
    ) -> Option<Self> {
        let lane_count = match simd.level() {
            Level::Portable => return None,
            Level::Avx2 => 8,
            Level::Avx512 => 16,
        };
        let no_code = lock(&shared.memory).append(x86::RETURN)?;
        let slots = 0..function.instructions.len() * VERSION_COUNT;
        let table = slots.clone().map(|_| no_code.into()).collect();
        let execution_counts = slots.map(|_| 0.into()).collect();
        Some(Self {
            shared,
            instrumentation,
            lane_count,
            table,
            no_code,
            execution_counts,
            profiles: Mutex::default(),
        })
    }

    fn get_slot(exit: Exit) -> usize {
        exit.index() * VERSION_COUNT + exit.version()
    }

    /// Runs generated code from the instruction and version of `start`, for as long as there is any.
    #[inline(always)]
    pub fn run(&self, start: Exit, frame: &mut Frame, workspace: &mut Workspace) -> Exit {
        let address = self.table[Self::get_slot(start)].load(Acquire);
        // SAFETY: the table holds only code for this host, which `shared` keeps mapped. That code
        // touches the register file at verified offsets, and other memory only within the ranges
        // that the unsafe setters of the frame and the workspace have vouched for.
        unsafe { x86::call(address, start, frame, workspace) }
    }

    /// Counts an execution of the segment at `start`, and gives the number of earlier ones. Workers
    /// may lose each other's counts, since a locked addition would wait for the guest's pending stores.
    pub fn count_execution(&self, start: Exit) -> u32 {
        let counter = &self.execution_counts[Self::get_slot(start)];
        let count = counter.load(Relaxed);
        counter.store(count.saturating_add(1), Relaxed);
        count
    }

    /// Has `sample` add to the profile of the segment at `start`, which has no code. It is given
    /// `None` if no profile is being taken.
    pub fn with_profile<T>(
        &self,
        start: Exit,
        sample: impl FnOnce(Option<&mut Profile>) -> T,
    ) -> T {
        let mut profiles =
            self.profiles.try_lock().ok().filter(|_| start.version() <= GENERAL_VERSION);
        sample(profiles.as_mut().map(|profiles| profiles.entry(Self::get_slot(start)).or_default()))
    }

    /// Compiles the segment at `start` if its profile has `sample_count` samples. Returns whether
    /// it now has code.
    pub fn compile_if_hot(
        &self,
        start: Exit,
        function: &AnalyzedFunction,
        liveness: &Liveness,
        sample_count: u32,
    ) -> bool {
        let slot = Self::get_slot(start);
        let take_profile = || {
            let mut profiles = self.profiles.try_lock().ok()?;
            let is_hot = profiles.get(&slot)?.get_sample_count() >= sample_count;
            is_hot.then(|| profiles.remove(&slot))?
        };
        if let Some(profile) =
            take_profile().filter(|_| self.table[slot].load(Acquire) == self.no_code)
        {
            self.compile(start, function, liveness, &profile);
        }
        self.table[slot].load(Acquire) != self.no_code
    }

    fn compile(
        &self,
        start: Exit,
        function: &AnalyzedFunction,
        liveness: &Liveness,
        profile: &Profile,
    ) -> Option<()> {
        let link = |exit: Exit| {
            (exit != ExitReason::NoCode.at(start.index()))
                .then(|| self.table[Self::get_slot(exit)].as_ptr().addr())
        };
        // A shorter segment needs fewer spill slots.
        let code = [usize::from(u16::MAX), 16, 1].into_iter().find_map(|max_length| {
            let request = Request {
                function,
                liveness,
                entries: &self.shared.entries,
                profile,
                start: start.index(),
                max_length,
                version: start.version(),
                speculates: start.version() < GENERAL_VERSION,
                lane_count: self.lane_count,
                instrumentation: self.instrumentation,
            };
            x86::compile(&translate_segment(&request), &link)
        })?;
        let address = lock(&self.shared.memory).append(&code.bytes)?;
        self.table[Self::get_slot(start)].store(address + code.entry_offset, Release);
        Some(())
    }
}
