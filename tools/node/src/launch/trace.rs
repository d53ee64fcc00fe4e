//! One launch's trace, which `xesim exec` appends to those of all other launches and processes.

use std::path::PathBuf;
use std::process;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use xesim::report::Report;
use xesim::toolchain::preload::Settings;
use xesim::trace::{Error, Header, Recording, Source, Writer};

pub struct TracePart {
    pub recording: Recording,
    path: PathBuf,
}

impl TracePart {
    /// A part for a launch of `kernel`, if that is traced.
    pub fn create(settings: &Settings, kernel: &str) -> Option<Result<Self, Error>> {
        static PART_COUNT: AtomicU64 = AtomicU64::new(0);
        let filter = settings.trace.as_ref().filter(|filter| filter.keeps_kernel(kernel))?;
        let name = format!("{}-{}.jsonl", process::id(), PART_COUNT.fetch_add(1, Relaxed));
        let path = settings.trace_directory().join(name);
        let writer = Writer::create(&path, &Header::new(Source::Simulator));
        Some(writer.map(|writer| Self { recording: Recording::new(writer, filter.clone()), path }))
    }

    /// Adds the launch's findings, and returns the path of the complete file.
    pub fn finish(mut self, report: &Report) -> Result<PathBuf, Error> {
        self.recording.report(report)?;
        self.recording.finish()?;
        Ok(self.path)
    }
}
