//! Callbacks of the Level Zero loader's tracing layer. They see SYCL's calls too, which use no symbols.

mod dispatch;
mod launch;
mod memory;
mod module;
mod order;

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use self::dispatch::{
    AFTER, Arguments, BEFORE, Callback, DRIVER, Driver, Handle, Registration, SUCCESS, load_symbol,
    load_table_entry, read_argument,
};
use crate::api::{self, Api};
use crate::device::Device;
use crate::error::DeviceError;
use crate::sync::{CommandGraph, set_blocking_call};

/// Calls whose second argument is a timeout.
const WAITS: [&str; 4] = [
    "EventHostSynchronize",
    "CommandListHostSynchronize",
    "CommandQueueSynchronize",
    "FenceHostSynchronize",
];

/// Returns the API whose driver is making an ioctl, after installing the callbacks if that is Level
/// Zero. OpenCL's loader installs its layer by itself.
pub fn attach_to_caller(device: &Device) -> Api {
    let is_level_zero = |path: &&CStr| Api::from_library(path) == Some(Api::LevelZero);
    let Some(driver) = api::list_callers::<32>().find(is_level_zero) else { return Api::OpenCl };
    if register_callbacks(driver).is_none() {
        device.engines.reporter.report_error(&DeviceError::NoTracingLayer);
    }
    Api::LevelZero
}

/// Registers the callbacks, once. `driver` is the path of the loaded driver.
fn register_callbacks(driver: &CStr) -> Option<()> {
    let attach = || {
        // A tracer has one callback for each call, and the first tracer's runs first.
        if CommandGraph::lock().is_some() {
            create_tracer(order::CALLBACKS, order::APPEND_CALLBACKS)?;
        }
        let around = |call| {
            [(call, BEFORE, around_wait::<true> as Callback), (call, AFTER, around_wait::<false>)]
        };
        let waits = WAITS.map(around);
        let callbacks =
            [launch::CALLBACKS, memory::CALLBACKS, module::CALLBACKS, waits.as_flattened()];
        create_tracer(&callbacks.concat(), launch::RECENT_CALLBACKS)?;
        Driver::load(driver)
    };
    DRIVER.get_or_init(attach).as_ref().map(drop)
}

/// Enables a tracer with all of the `required` callbacks, and the `optional` ones that the loader has.
fn create_tracer(required: &[Registration], optional: &[Registration]) -> Option<()> {
    // SAFETY: the types and table positions are those of Level Zero's `zel_tracing_ddi.h`.
    unsafe {
        let layer = c"libze_tracing_layer.so.1";
        let tracers = c"zelGetTracerApiProcAddrTable";
        let create: unsafe extern "C" fn(*const [usize; 3], *mut Handle) -> u32 =
            load_table_entry(layer, tracers, 0)?;
        let enable: unsafe extern "C" fn(Handle, bool) -> u32 =
            load_table_entry(layer, tracers, 4)?;
        // The description's type, extension and user data, which may not be null.
        let (description, mut tracer) = ([1, 0, 1], null_mut());
        (create(&raw const description, &raw mut tracer) == SUCCESS).then_some(())?;
        let register = |&(call, when, callback): &Registration| {
            let name = CString::new(format!("zelTracer{call}RegisterCallback")).ok()?;
            let register: unsafe extern "C" fn(Handle, u32, Callback) -> u32 =
                load_symbol(layer, &name)?;
            Some(register(tracer, when, callback))
        };
        required.iter().try_for_each(|registration| register(registration).map(drop))?;
        optional.iter().for_each(|registration| _ = register(registration));
        enable(tracer, true);
        Some(())
    }
}

unsafe extern "C" fn around_wait<const STARTS: bool>(
    arguments: Arguments,
    _: u32,
    _: Handle,
    _: Handle,
) {
    // SAFETY: `WAITS` gives the position.
    set_blocking_call(STARTS && unsafe { read_argument::<u64>(arguments, 1) } == u64::MAX);
}
