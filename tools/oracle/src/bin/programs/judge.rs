//! Compares xesim with the peer.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use xesim::toolchain;

use crate::cache::cached;
use crate::case::{Case, Module, Target};
use crate::failure::{Failure, Kind};
use crate::{data, peer, simulate};

/// How programs are run.
#[derive(clap::Args)]
pub struct Judge {
    /// Add xesim's checks for races and uninitialised data; any finding is a false alarm
    #[arg(long)]
    check_all: bool,
    /// Test the generator instead of xesim: compare the CPU runtime, optimised and not
    #[arg(long, conflicts_with = "check_all")]
    peer_only: bool,
    /// Keep binaries and the CPU runtime's results here, so that a second run is quick
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
}

impl Judge {
    /// For each case, its failure if it has one.
    pub fn failures(&self, cases: &[Case], target: Target) -> Vec<Option<Failure>> {
        if cases.is_empty() {
            return Vec::new();
        }
        self.compare(cases, target).unwrap_or_else(|error| match cases {
            [_] => vec![Some(Kind::Untested.with_detail(format!("{error:#}")))],
            // One program must not take the rest of its module with it.
            _ => (cases.chunks(cases.len().div_ceil(4)))
                .flat_map(|part| self.failures(part, target))
                .collect(),
        })
    }

    fn compare(&self, cases: &[Case], target: Target) -> Result<Vec<Option<Failure>>> {
        let module = |optimised| Module::new(cases, target.lanes, optimised);
        let expected = peer::run(&module(true), self.cache.as_deref())?;
        let actual: Vec<_> = if self.peer_only {
            peer::run(&module(false), self.cache.as_deref())?.into_iter().map(Ok).collect()
        } else {
            let module = module(target.optimised);
            simulate::run(&self.compile(&module, target)?, &module, self.check_all)?
        };
        let difference = |(expected, actual): (&Vec<u8>, &Result<Vec<u8>, Failure>)| match actual {
            Ok(actual) => data::difference(expected, actual).map(|d| Kind::Differs.with_detail(d)),
            Err(failure) => Some(failure.clone()),
        };
        let failures: Vec<_> = expected.iter().zip(&actual).map(difference).collect();
        if self.peer_only || failures.iter().flatten().all(|f| f.kind != Kind::Differs) {
            return Ok(failures);
        }
        // The CPU runtime's optimiser has faults of its own, so its unoptimised result will do too.
        let plain = peer::run(&module(false), self.cache.as_deref())?;
        let again = plain.iter().zip(&actual).map(difference);
        Ok(failures.into_iter().zip(again).map(|(first, again)| again.and(first)).collect())
    }

    fn compile(&self, module: &Module, target: Target) -> Result<Vec<u8>> {
        let installed = fs::metadata(toolchain::ocloc()?)?.modified()?;
        cached(self.cache.as_deref(), (module, target.arch, installed), || {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("programs.cl");
            fs::write(&path, &module.source)?;
            // That pass folds `(i + 79) % 128` and `(i + 70) % 128` in a loop into one address and an offset.
            let options = format!("{} -igc_opts 'EnableGEPLSR=0'", module.options);
            Ok(toolchain::compile(path, target.arch, &options)?)
        })
    }
}
