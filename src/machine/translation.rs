//! The translation cache: code is decoded and lowered as threads come to it, and is prepared for
//! compilation once it is hot. None of that changes results.

use std::any::Any;
use std::collections::HashMap;
use std::ops::{Deref, Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::analysis::{AnalyzedFunction, Liveness};
use super::ir::{Function, Slot};
use super::jit::{CodeCache, Instrumentation, SharedCode};
use super::lower::{Code, decode_reachable, lower_function};
use super::memory::Memory;
use super::semantics::Handler;
use super::shadow::BlockSummary;
use crate::Arch;
use crate::host::{Simd, lock};

/// A function is hot once the instructions that it has run, and is expected to run, would take about
/// as long to interpret as its compilation: a part for each of its instructions, and a fixed part.
const JIT_COST_PER_INSTRUCTION: u64 = 256;
const JIT_FIXED_COST: u64 = 100_000;
/// Interpreting a segment this often takes about as long as compiling it.
const BREAK_EVEN_EXECUTIONS: u32 = 768;

/// Translated code, kept between launches. It stays valid while the code in guest memory stays as it is.
#[derive(Default)]
pub struct Program {
    translations: TranslationList,
    /// By address, so that functions which share instructions agree.
    slots: Mutex<HashMap<u64, Slot>>,
    code: Arc<SharedCode>,
    /// What an observer has derived from the code, and keeps between launches.
    pub(crate) observer_cache: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// A list that grows while it is read.
#[derive(Default)]
struct TranslationList(OnceLock<Box<(Translation, TranslationList)>>);

impl Program {
    /// A function with an instruction at `address`, and that instruction's index.
    pub(super) fn find_translation(
        &self,
        address: u64,
        arch: Arch,
        simd: Simd,
        memory: &Memory,
    ) -> Option<(&Translation, usize)> {
        memory.find(address)?;
        let translate =
            || self.translate(&decode_reachable(address, arch, memory), address, arch, simd);
        let mut rest = &self.translations;
        loop {
            let (translation, next) = &**rest.0.get_or_init(translate);
            match translation.find_index(address) {
                Some(index) if translation.simd == simd => return Some((translation, index)),
                _ => rest = next,
            }
        }
    }

    fn translate(
        &self,
        code: &Code,
        entry: u64,
        arch: Arch,
        simd: Simd,
    ) -> Box<(Translation, TranslationList)> {
        let mut slots = lock(&self.slots);
        let function = lower_function(code, entry, arch, simd, |address| {
            let next = Slot(slots.len());
            *slots.entry(address).or_insert(next)
        });
        Box::new((Translation::new(function, simd, self.code.clone()), TranslationList::default()))
    }

    /// A program whose first function is `code`, whatever guest memory holds. It is hot sooner.
    #[cfg(test)]
    pub(super) fn from_code(code: &Code, arch: Arch, simd: Simd) -> Self {
        let program = Self::default();
        let node =
            program.translations.0.get_or_init(|| program.translate(code, code[0].0, arch, simd));
        node.0.add_execution_count(JIT_FIXED_COST);
        program
    }

    /// The IR of every function that has been lowered so far, as text.
    pub fn print_ir(&self) -> String {
        self.list_functions().map(|function| Function::to_string(function)).collect()
    }

    /// The addresses of the innermost loop that holds the instructions from `first` to `last`.
    pub(crate) fn find_loop(&self, first: u64, last: u64) -> Option<RangeInclusive<u64>> {
        let loops = self.list_functions().flat_map(AnalyzedFunction::list_loops);
        loops
            .filter(|body| body.contains(&first) && body.contains(&last))
            .min_by_key(|body| body.end() - body.start())
    }

    fn list_functions(&self) -> impl Iterator<Item = &AnalyzedFunction> {
        let nodes = std::iter::successors(self.translations.0.get(), |node| node.1.0.get());
        nodes.map(|node| &node.0.function)
    }
}

impl Drop for TranslationList {
    /// Unlinks the nodes one by one, so that many of them cannot overflow the stack.
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut node) = next {
            next = node.1.0.take();
        }
    }
}

/// A function, with all that its execution derives from it.
pub struct Translation {
    function: AnalyzedFunction,
    simd: Simd,
    /// One for each operation.
    pub handlers: Vec<Handler>,
    /// For each instruction, the summary that starts there.
    summaries: Vec<OnceLock<Option<Box<BlockSummary>>>>,
    shared_code: Arc<SharedCode>,
    /// The instructions that earlier launches ran.
    execution_count: AtomicU64,
    is_claimed: AtomicBool,
    optimized: OnceLock<OptimizedCode>,
}

pub struct OptimizedCode {
    pub liveness: Liveness,
    /// The code with no instrumentation, and then that with each other kind.
    caches: CacheList,
}

struct CacheList {
    instrumentation: Instrumentation,
    /// `None` if this host has no back end.
    code: Option<CodeCache>,
    next: OnceLock<Box<CacheList>>,
}

impl Deref for Translation {
    type Target = AnalyzedFunction;

    #[inline(always)]
    fn deref(&self) -> &AnalyzedFunction {
        &self.function
    }
}

impl Translation {
    fn new(function: Function, simd: Simd, shared_code: Arc<SharedCode>) -> Self {
        debug_assert_eq!(function.verify(), Ok(()), "{function}");
        let handlers = function.ops.iter().map(|&op| Handler::new(op, simd)).collect();
        let summaries = function.instructions.iter().map(|_| OnceLock::new()).collect();
        let (function, (execution_count, is_claimed, optimized)) =
            (AnalyzedFunction::new(function), Default::default());
        Self {
            function,
            simd,
            handlers,
            summaries,
            shared_code,
            execution_count,
            is_claimed,
            optimized,
        }
    }

    /// The handlers of the operations of some instructions.
    #[inline(always)]
    pub fn get_handlers(&self, instructions: Range<usize>) -> &[Handler] {
        &self.handlers[self.get_op_indices(instructions)]
    }

    #[inline(always)]
    pub fn get_optimized(&self) -> Option<&OptimizedCode> {
        self.optimized.get()
    }

    /// The shadow's summary of the instructions from `index` on, if they have one and are hot.
    #[inline(always)]
    pub fn get_summary(&self, index: usize) -> Option<&BlockSummary> {
        self.get_optimized()?;
        self.summaries[index]
            .get_or_init(|| BlockSummary::find(self, index).map(Box::new))
            .as_deref()
    }

    /// Adds what a worker has run, so that many short launches add up.
    pub fn add_execution_count(&self, instructions: u64) {
        self.execution_count.fetch_add(instructions, Relaxed);
    }

    /// The executions after which a segment is worth profiling and compiling, in a launch of `thread_count` threads.
    pub fn get_warm_up_count(&self, thread_count: u64) -> u32 {
        let will_repay = thread_count >= 4 * u64::from(BREAK_EVEN_EXECUTIONS)
            || self.execution_count.load(Relaxed) >= JIT_FIXED_COST;
        if will_repay { 0 } else { BREAK_EVEN_EXECUTIONS }
    }

    /// Optimizes the function if that pays: because it is launched again and again, or because this
    /// launch is `expected` to run many instructions. Other workers go on meanwhile.
    #[inline(always)]
    pub fn optimize_if_hot(&self, expected: impl FnOnce() -> u64) {
        let threshold = JIT_FIXED_COST + JIT_COST_PER_INSTRUCTION * self.instructions.len() as u64;
        let is_hot = || self.execution_count.load(Relaxed).saturating_add(expected()) >= threshold;
        if !self.is_claimed.load(Relaxed) && is_hot() && !self.is_claimed.swap(true, Relaxed) {
            self.optimize();
        }
    }

    pub fn optimize(&self) {
        self.optimized.get_or_init(|| OptimizedCode {
            liveness: Liveness::new(self),
            caches: self.create_cache(Instrumentation::default()),
        });
    }

    /// Its generated code with this `instrumentation`, if it is hot and the host can have any.
    #[inline(always)]
    pub fn get_code(&self, instrumentation: &Instrumentation) -> Option<(&Liveness, &CodeCache)> {
        let OptimizedCode { liveness, caches } = self.get_optimized()?;
        let mut list = caches;
        while list.instrumentation != *instrumentation {
            list = list.next.get_or_init(|| self.create_cache(*instrumentation).into());
        }
        Some((liveness, list.code.as_ref()?))
    }

    fn create_cache(&self, instrumentation: Instrumentation) -> CacheList {
        let create =
            |()| CodeCache::new(self, self.simd, instrumentation, self.shared_code.clone());
        CacheList {
            instrumentation,
            code: self.verify().ok().and_then(create),
            next: OnceLock::new(),
        }
    }
}
