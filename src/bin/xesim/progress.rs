//! The running kernel and its progress, on a terminal.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use xesim::zebin::demangle;

/// A line on standard error, which is cleared when this is dropped.
pub struct Progress {
    pub is_enabled: bool,
    bar: Mutex<Option<ProgressBar>>,
}

impl Progress {
    pub fn new() -> Self {
        Self { is_enabled: io::stderr().is_terminal(), bar: Mutex::default() }
    }

    /// Shows that `done` of a kernel's `total` work-groups have finished. A `total` of 0 is unknown.
    pub fn show(&self, kernel: &str, done: u64, total: u64) {
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        bar.get_or_insert_with(|| create_bar(kernel, done, total)).set_position(done);
    }

    /// Removes the line, and keeps it away while `action` runs.
    pub fn clear_during<T>(&self, action: impl FnOnce() -> T) -> T {
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        *bar = None;
        action()
    }
}

fn create_bar(kernel: &str, done: u64, total: u64) -> ProgressBar {
    let template = match total {
        0 => "{spinner} {wide_msg} {elapsed}",
        _ => "{wide_msg} {bar:20} {pos}/{len} work-groups, {eta} left",
    };
    let style = ProgressStyle::with_template(template);
    ProgressBar::new(total)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(demangle(kernel).replace(char::is_control, "\u{fffd}"))
        .with_position(done)
        .with_finish(ProgressFinish::AndClear)
}

/// Creates a progress bar that is shown only on a terminal, and is cleared when it is dropped.
pub fn create_progress_bar(template: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    ProgressBar::new(total)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}
