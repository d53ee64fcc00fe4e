//! Checks the bounds and the races of copies and fills. The driver's own kernels, which do them,
//! are held only to whole pages.

use std::sync::Arc;

use xesim::machine::{AccessKind, Buffer, Fault};
use xesim::report::{Finding, LaunchContext, Report, Sources};

use super::tracking::find_pointer_allocation;
use crate::api::Api;
use crate::caller::{Backtrace, get_current_test};
use crate::device::Device;
use crate::launch::BufferUse;
use crate::sync::ApiCommand;

pub fn check_copy(api: Api, call: &str, target: u64, source: u64, size: u64) {
    check_range(api, call, "copy to", target, size);
    check_range(api, call, "copy from", source, size);
}

pub fn check_fill(api: Api, call: &str, target: u64, size: u64) {
    check_range(api, call, "fill at", target, size);
}

/// The finding has the name of the API `call` where that of a kernel would be.
fn check_range(api: Api, call: &str, action: &str, address: u64, size: u64) -> Option<()> {
    let (start, allocation) = find_pointer_allocation(api, address)?;
    let (offset, name) = (address - start, allocation.name);
    (size > allocation.size - offset).then_some(())?;
    let headline = format!(
        "{size}-byte {action} offset {offset} of {name}, which has {} bytes",
        allocation.size
    );
    let buffer = Some(Buffer { name, address: start, size: allocation.size });
    let mut finding =
        Finding::from_fault(Fault { buffer, ..Fault::error("out-of-bounds", headline) }, 1);
    finding.allocation_backtrace =
        allocation.history.allocated_at.as_ref().map_or_default(|it| it.symbolize());
    finding.launch = Some(LaunchContext {
        test: get_current_test(),
        backtrace: Backtrace::capture().symbolize(),
        ..LaunchContext::default()
    });
    let engines = &Device::get_owned()?.engines;
    let mut report = Report::new(call, engines.chip.arch);
    report.findings.push(finding);
    engines.reporter.report_findings(report, &Sources::default());
    Some(())
}

/// An access to `size` bytes at `address`, if that is in SVM or USM.
pub fn describe_pointer_range(
    api: Api,
    kind: AccessKind,
    address: u64,
    size: u64,
) -> Option<BufferUse> {
    let (start, allocation) = find_pointer_allocation(api, address)?;
    let buffer = Buffer { name: allocation.name, address: start, size: allocation.size };
    Some(BufferUse::from_transfer(buffer, kind, address - start, size))
}

/// Reports the races of a command of the API function `call`.
pub fn record_transfer(call: &'static str, command: &Arc<ApiCommand>, uses: Vec<BufferUse>) {
    if let Some(device) = Device::get_owned().filter(|_| !uses.is_empty()) {
        device.engines.launcher.add_transfer(call, command.clone(), uses);
    }
}
