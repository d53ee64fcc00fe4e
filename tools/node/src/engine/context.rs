//! What all engines share.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use xesim::toolchain::preload::Settings;

use crate::chip::Chip;
use crate::error::DeviceError;
use crate::launch::Launcher;
use crate::reporter::Reporter;
use crate::sync::{Activity, HostWait};

pub struct EngineContext {
    pub chip: Chip,
    pub activity: Arc<Activity>,
    pub host_wait: Arc<HostWait>,
    pub reporter: Arc<Reporter>,
    pub launcher: Launcher,
}

impl EngineContext {
    pub fn new(settings: Settings) -> Self {
        let (chip, reporter) = (Chip::from_arch(settings.arch), Arc::new(Reporter::new(&settings)));
        let (activity, host_wait) = (Arc::<Activity>::default(), Arc::<HostWait>::default());
        let launcher =
            Launcher::new(settings, activity.clone(), host_wait.clone(), reporter.clone());
        Self { chip, activity, host_wait, reporter, launcher }
    }

    /// Runs `work`. If it fails or panics, reports the cause and marks the device lost.
    pub fn catch_errors<T>(&self, work: impl FnOnce() -> Result<T, DeviceError>) -> Option<T> {
        match panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(DeviceError::Panic)) {
            Ok(value) => Some(value),
            Err(DeviceError::Aborted) => None,
            Err(error) => {
                self.reporter.report_error(&error);
                self.activity.mark_device_lost();
                None
            }
        }
    }
}
