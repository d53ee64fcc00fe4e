//! Fuzzing the block engine with random messages.

mod case;
mod coverage;
mod property;
mod record;

use std::ops::Range;
use std::panic::catch_unwind;

pub use case::Case;
pub use coverage::Coverage;
pub use property::Property;
use rayon::prelude::*;
use serde::Serialize;

use crate::Arch;
use crate::block::Descriptor;
use crate::host::{Simd, pool};

/// The cases that a host thread takes at a time.
const BATCH: u64 = 2048;

/// Some of a seed's cases.
#[derive(Clone, Debug)]
pub struct Campaign {
    /// The seed.
    pub seed: u64,
    /// The cases' numbers.
    pub cases: Range<u64>,
    /// The chip, or `None` for each in turn.
    pub arch: Option<Arch>,
}

/// A case for which a property does not hold: a fault in xesim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// The case's number.
    pub case: u64,
    /// Its chip.
    pub arch: Arch,
    /// Its message.
    pub descriptor: Descriptor,
    /// What does not hold.
    pub property: Property,
}

/// What a campaign found. It does not depend on the number of threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// How many cases failed.
    pub failures: u64,
    /// The first of them.
    pub first_failure: Option<Failure>,
    /// What the cases reached.
    #[serde(flatten)]
    pub coverage: Coverage,
}

impl Campaign {
    /// The case with that number.
    pub fn case(&self, index: u64) -> Case {
        // One chip for each set of rules. A change to this list changes the cases of every seed.
        const ARCHS: [Arch; 5] = [Arch::Pvc, Arch::Bmg, Arch::Lnl, Arch::Ptl, Arch::Cri];
        let in_turn = ARCHS[(index % ARCHS.len() as u64) as usize];
        Case::draw(self.seed, index, self.arch.unwrap_or(in_turn))
    }

    /// Checks every case on so many host threads, or with 0 on one for each core. The cases take
    /// turns at each vector level up to `widest`. `progress` is told how many more are done.
    pub fn run(&self, threads: usize, widest: Simd, progress: &(dyn Fn(u64) + Sync)) -> Summary {
        let levels: Vec<_> = Simd::available().filter(|s| s.level() <= widest.level()).collect();
        let Range { start, end } = self.cases;
        let batches = (0..end.saturating_sub(start).div_ceil(BATCH)).into_par_iter().map(|batch| {
            let first = start + batch * BATCH;
            let (mut summary, count) = (self.nothing(), BATCH.min(end - first));
            for index in first..first + count {
                self.check(index, levels[(index % levels.len() as u64) as usize], &mut summary);
            }
            progress(count);
            summary
        });
        let threads = if threads == 0 { pool::cores() } else { threads };
        pool::lend(threads, |pool| {
            pool.install(|| batches.reduce(|| self.nothing(), Summary::then))
        })
    }

    fn nothing(&self) -> Summary {
        Summary { failures: 0, first_failure: None, coverage: Coverage::new(self.arch) }
    }

    fn check(&self, index: u64, simd: Simd, summary: &mut Summary) {
        let case = self.case(index);
        summary.coverage.count(&case);
        let verdict = catch_unwind(|| case.judge(&case.run(simd), simd));
        if let Err(property) = verdict.unwrap_or(Err(Property::NoPanic)) {
            summary.failures += 1;
            let failure =
                Failure { case: index, arch: case.arch, descriptor: case.drawn, property };
            summary.first_failure.get_or_insert(failure);
        }
    }
}

impl Summary {
    fn then(mut self, later: Self) -> Self {
        self.coverage.add(&later.coverage);
        self.failures += later.failures;
        Self { first_failure: self.first_failure.or(later.first_failure), ..self }
    }
}
