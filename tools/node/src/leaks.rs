//! Reports the buffers that the program has not freed when it exits.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use xesim::machine::Fault;
use xesim::report::{Finding, LaunchContext, Report, Sources};

use crate::device::Device;
use crate::memory::ApiAllocation;

/// In the order of allocation. Some have been freed since.
static ALLOCATIONS: Mutex<Vec<ApiAllocation>> = Mutex::new(Vec::new());

pub fn add_allocation(allocation: &ApiAllocation) {
    let mut all = ALLOCATIONS.lock();
    if all.len() == all.capacity() {
        all.retain(is_live);
        let live_count = all.len();
        all.reserve(live_count);
    }
    all.push(ApiAllocation { written: None, ..allocation.clone() });
}

fn is_live(allocation: &ApiAllocation) -> bool {
    allocation.history.freed_at.get().is_none()
}

/// Reports one finding for each backtrace.
pub fn report_leaks(device: &Device) {
    let allocations = std::mem::take(&mut *ALLOCATIONS.lock());
    let (mut groups, mut indices) = (Vec::<Vec<_>>::new(), HashMap::new());
    for allocation in allocations.into_iter().filter(is_live) {
        // Equal backtraces are interned.
        let backtrace = allocation.history.allocated_at.as_ref().map(Arc::as_ptr);
        let index = *indices.entry(backtrace).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(allocation);
    }
    let mut report = Report::new("exit", device.engines.chip.arch);
    report.findings.extend(groups.iter().map(|group| create_finding(group)));
    if !report.findings.is_empty() {
        device.engines.reporter.report_findings(report, &Sources::default());
    }
}

fn create_finding(group: &[ApiAllocation]) -> Finding {
    let (ApiAllocation { name, history, .. }, other_count) = (&group[0], group.len() - 1);
    let byte_count: u64 = group.iter().map(|allocation| allocation.size).sum();
    let headline = match other_count {
        0 => format!("{name}, which has {byte_count} bytes, is never freed"),
        _ => format!(
            "{name} and {other_count} more, with {byte_count} bytes in all, are never freed"
        ),
    };
    Finding {
        affects_outputs: false,
        launch: Some(LaunchContext::default()),
        allocation_backtrace: history.allocated_at.as_ref().map_or_default(|it| it.symbolize()),
        ..Finding::from_fault(Fault::error("leak", headline), group.len() as u64)
    }
}
