//! What the workers of a launch share, and what each has to itself.

use std::collections::BTreeMap;

use zerocopy::FromZeros;

use crate::machine::bounds::Bounds;
use crate::machine::dispatch::Dispatch;
use crate::machine::fault::AccessKind;
use crate::machine::finding::Findings;
use crate::machine::jit::{LogBuffer, TermSets, Workspace};
use crate::machine::memory::Memory;
use crate::machine::observer::{AddressSpace, EventMask, Observer};
use crate::machine::options::Options;
use crate::machine::outcome::{Statistics, Unsupported};
use crate::machine::outside_loads::OutsideLoads;
use crate::machine::tables::TableAccess;
use crate::machine::tier::Tier;
use crate::machine::translation::{Program, Translation};

pub struct Launch<'a> {
    pub program: &'a Program,
    pub dispatch: &'a Dispatch,
    pub memory: &'a Memory<'a>,
    pub options: &'a Options,
    pub observers: &'a [&'a dyn Observer],
    /// The first function, and the instruction in it where threads start.
    pub entry: (&'a Translation, usize),
    /// For each set of terms in that function's addresses, what they are held to.
    pub bounds: Vec<Option<Bounds<'a>>>,
    /// By index, that function's messages that access program-scope variables.
    pub table_accesses: BTreeMap<usize, TableAccess<'a>>,
    /// Those whose accesses cannot race, if races are checked.
    pub uncontended_terms: TermSets,
    /// The executions after which the automatic tier profiles a segment.
    pub warm_up_count: u32,
}

impl<'a> Launch<'a> {
    pub fn find_translation(&self, address: u64) -> Option<(&'a Translation, usize)> {
        self.program.find_translation(address, self.dispatch.arch, self.options.simd, self.memory)
    }

    /// What the message at `index` of `translation` is held to, if its pointer is known.
    #[inline(always)]
    pub fn get_bounds(&self, translation: &Translation, index: usize) -> Option<&Bounds<'a>> {
        if let Some(access) = self.find_table_access(translation, index) {
            return Some(&access.segment);
        }
        let terms = translation.get_provenance().get_address_terms(index);
        self.bounds
            .get(usize::from(terms))?
            .as_ref()
            .filter(|_| std::ptr::eq(translation, self.entry.0))
    }

    #[inline(always)]
    pub fn find_table_access(
        &self,
        translation: &Translation,
        index: usize,
    ) -> Option<&TableAccess<'a>> {
        if self.table_accesses.is_empty() || !std::ptr::eq(translation, self.entry.0) {
            return None;
        }
        self.table_accesses.get(&index)
    }

    /// The kinds of event for an access by the message at `index` of `translation`.
    #[inline(always)]
    pub fn get_access_events(
        &self,
        translation: &Translation,
        index: usize,
        kind: AccessKind,
        space: AddressSpace,
    ) -> EventMask {
        let (terms, events) = (
            translation.get_provenance().get_address_terms(index),
            EventMask::for_access(kind, space),
        );
        if self.uncontended_terms.contains(terms) {
            events.with_contended_access(false)
        } else {
            events
        }
    }

    /// Readies `translation` for compilation, if the tier and the `expected` instructions call for that.
    #[inline(always)]
    pub fn optimize_if_hot(&self, translation: &Translation, expected: impl FnOnce() -> u64) {
        match self.options.tier {
            Tier::Auto => translation.optimize_if_hot(expected),
            Tier::Compiled => translation.optimize(),
            Tier::Interpreter => {}
        }
    }
}

/// One host thread's results, and its memory for generated code.
pub struct Worker {
    pub findings: Findings,
    pub outside_loads: OutsideLoads,
    pub statistics: Statistics,
    pub unsupported: Option<Unsupported>,
    pub workspace: Box<Workspace>,
    /// Created before the first instrumented code runs.
    pub log: Option<LogBuffer>,
    /// Its TLB has let generated code store to a buffer with unwritten bytes.
    pub stores_to_unwritten: bool,
}

impl Worker {
    pub fn new() -> Self {
        let (findings, outside_loads, statistics, unsupported) = Default::default();
        let workspace = Workspace::new_box_zeroed().expect("the host has memory");
        Self {
            findings,
            outside_loads,
            statistics,
            unsupported,
            workspace,
            log: None,
            stores_to_unwritten: false,
        }
    }

    /// Readies it to run instrumented code.
    #[inline(always)]
    pub fn open_log(&mut self) {
        // SAFETY: the worker owns both, and never drops its log.
        self.log.get_or_insert_with(|| unsafe { LogBuffer::new(&mut self.workspace) });
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.findings.merge(other.findings);
        self.outside_loads.merge(other.outside_loads);
        self.statistics += other.statistics;
        let stops = self.unsupported.into_iter().chain(other.unsupported);
        self.unsupported = stops.min_by_key(|stop| stop.site.start_order());
        self
    }
}
