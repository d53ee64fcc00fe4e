//! The simulated device, of which a process has one.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::process;
use std::sync::{Arc, OnceLock};

use xesim::toolchain::preload::Settings;

use crate::api::Api;
use crate::engine::{EngineContext, Queue};
use crate::error::DeviceError;
use crate::handles::HandleTable;
use crate::memory::{AddressSpace, BufferObject, DeviceFile};

static DEVICE: OnceLock<Option<Device>> = OnceLock::new();

pub struct Device {
    /// The directory that replaces `/dev/dri/by-path`.
    pub by_path_directory: CString,
    pub file: DeviceFile,
    pub objects: HandleTable<BufferObject>,
    pub address_spaces: HandleTable<AddressSpace>,
    pub queues: HandleTable<Queue>,
    pub engines: EngineContext,
    process_id: u32,
}

impl Device {
    /// The device, which the first call creates. There is none outside `xesim exec`.
    pub fn get_or_create() -> Option<&'static Self> {
        DEVICE.get_or_init(|| Self::new(Settings::from_environment()?)).as_ref()
    }

    pub fn get() -> Option<&'static Self> {
        DEVICE.get()?.as_ref()
    }

    /// The device, unless it [is inherited](Self::is_inherited).
    pub fn get_owned() -> Option<&'static Self> {
        Self::get().filter(|device| !device.is_inherited())
    }

    fn new(settings: Settings) -> Option<Self> {
        let by_path_directory = settings.by_path_directory().into_os_string().into_vec();
        let engines = EngineContext::new(settings);
        Some(Self {
            by_path_directory: CString::new(by_path_directory).ok()?,
            file: engines.catch_errors(|| DeviceFile::new().map_err(DeviceError::Mapping))?,
            objects: HandleTable::default(),
            address_spaces: HandleTable::default(),
            queues: HandleTable::default(),
            engines,
            process_id: process::id(),
        })
    }

    /// Whether this is a forked child's copy, which has no engines and shares its parent's memory.
    pub fn is_inherited(&self) -> bool {
        self.process_id != process::id()
    }

    /// The address spaces of one API's driver.
    pub fn list_address_spaces(&self, api: Api) -> impl Iterator<Item = Arc<AddressSpace>> {
        self.address_spaces.to_vec().into_iter().filter(move |space| space.api == api)
    }
}
