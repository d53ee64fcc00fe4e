//! Sends findings to `xesim exec`, which prints them: a test runner may capture this process's streams.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use xesim::report::{Report, Sources, Style, Unsupported, get_current_test};
use xesim::toolchain::preload::{KernelStatus, Message, Settings};
use zerocopy::IntoBytes;

use crate::error::DeviceError;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub struct Reporter {
    socket: PathBuf,
    status_directory: PathBuf,
    /// The kernel, rule and offsets of the findings that this process has printed itself.
    printed: Mutex<HashSet<String>>,
    /// Created by the first launch.
    status_file: Mutex<Option<StatusFile>>,
}

/// This process's file in [`Settings::status_directory`].
struct StatusFile {
    file: File,
    length: u64,
    /// The offset and the contents of each kernel's record.
    records: HashMap<String, (u64, KernelStatus)>,
}

/// A launch that the status file counts as running.
pub struct RunningLaunch {
    kernel: String,
    start: Instant,
}

impl Reporter {
    pub fn new(settings: &Settings) -> Self {
        Self {
            socket: settings.socket(),
            status_directory: settings.status_directory(),
            printed: Mutex::default(),
            status_file: Mutex::default(),
        }
    }

    pub fn report_findings(&self, mut report: Report, sources: &Sources) {
        report.attach_sources(sources);
        let test = match report.findings.iter().find_map(|finding| finding.launch.as_ref()) {
            Some(launch) => launch.test.clone(),
            None => get_current_test(),
        };
        let (kernel, findings) = (report.kernel.clone(), report.findings.clone());
        if self.try_send(&Message::Findings { kernel, findings, test }).is_err() {
            report.findings.retain(|finding| {
                let key = format!("{} {} {:?}", report.kernel, finding.rule, finding.offsets);
                self.printed.lock().insert(key)
            });
            let _ = io::stderr().write_all(report.render(sources, Style::Plain).as_bytes());
        }
    }

    pub fn report_unsupported(&self, unsupported: &Unsupported, sources: &Sources) {
        let text = unsupported.render(sources, Style::Coloured);
        self.send_message(&Message::DeviceLost { reason: unsupported.to_string(), text });
    }

    pub fn report_error(&self, error: &DeviceError) {
        let (reason, text) = (error.to_string(), format!("error: {error}\n"));
        self.send_message(&Message::DeviceLost { reason, text });
    }

    /// Returns once the message has been handled, so that it is printed before its consequences.
    pub fn send_message(&self, message: &Message) {
        if let (Err(_), Message::DeviceLost { text, .. }) = (self.try_send(message), message) {
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }

    /// Fails in a process that has outlived `xesim exec`.
    fn try_send(&self, message: &Message) -> io::Result<()> {
        let mut stream = UnixStream::connect(&self.socket)?;
        stream.write_all(&serde_json::to_vec(message)?)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    }

    /// Records that `kernel` is running, in a file that survives however this process ends. There is
    /// none once `xesim exec` has exited.
    pub fn record_running(&self, kernel: &str) -> io::Result<Option<RunningLaunch>> {
        let result = self.update_status(kernel, |status| {
            status.running_count += 1;
            status.launch_count += 1;
            (status.groups_done, status.group_count) = (0, 0);
        });
        match result {
            Ok(()) => Ok(Some(RunningLaunch { kernel: kernel.into(), start: Instant::now() })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn record_ended(&self, RunningLaunch { kernel, start }: RunningLaunch) -> io::Result<()> {
        self.update_status(&kernel, |status| {
            status.running_count -= 1;
            status.nanoseconds += start.elapsed().as_nanos() as u64;
        })
    }

    /// An observer that writes a long launch's finished work-groups to the status file.
    pub fn observe_progress(&self, kernel: &str, group_count: u64) -> impl Fn(u64) + Sync {
        let (done, last_write) = (AtomicU64::new(0), Mutex::new(Instant::now()));
        move |groups| {
            let done = done.fetch_add(groups, Relaxed) + groups;
            if let Some(mut last_write) = last_write.try_lock()
                && last_write.elapsed() > PROGRESS_INTERVAL
                && self.status_file.lock().as_ref().is_some_and(|f| f.records.contains_key(kernel))
            {
                *last_write = Instant::now();
                // Progress is only displayed, so a failed write is harmless.
                let _ = self.update_status(kernel, |status| {
                    (status.groups_done, status.group_count) = (done, group_count);
                });
            }
        }
    }

    fn update_status(
        &self,
        kernel: &str,
        update: impl FnOnce(&mut KernelStatus),
    ) -> io::Result<()> {
        let mut status_file = self.status_file.lock();
        let StatusFile { file, length, records } = match &mut *status_file {
            Some(existing) => existing,
            absent => {
                let file = tempfile::NamedTempFile::new_in(&self.status_directory)?.keep()?.0;
                absent.insert(StatusFile { file, length: 0, records: HashMap::new() })
            }
        };
        if let Some((offset, status)) = records.get_mut(kernel) {
            update(status);
            return file.write_all_at(status.as_bytes(), *offset);
        }
        let mut status = KernelStatus { name_length: kernel.len() as u64, ..Default::default() };
        update(&mut status);
        let record = [status.as_bytes(), kernel.as_bytes()].concat();
        file.write_all_at(&record, *length)?;
        records.insert(kernel.into(), (*length, status));
        *length += record.len() as u64;
        Ok(())
    }
}
