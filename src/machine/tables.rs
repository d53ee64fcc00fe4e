//! The bounds of program-scope variables.
//!
//! The compiler folds constants, so `b[i - 16]` may be the same code as `a[i]`, where `a` precedes `b`.
//! An access outside a variable is therefore an error only if its instruction also reaches inside.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::bounds::Bounds;
use super::dispatch::{Permissions, View};
use super::fault::{Fault, OUT_OF_BOUNDS, Reach};
use super::finding::Findings;
use super::memory::Memory;
use super::site::Site;
use crate::host::lock;
use crate::zebin::DataSegment;

/// What one message into a data segment is held to.
pub(super) struct TableAccess<'a> {
    /// The segment, without the padding after it.
    pub segment: Bounds<'a>,
    pub variable: Option<Variable<'a>>,
}

/// The variable that a message appears to index.
pub(super) struct Variable<'a> {
    pub bounds: Bounds<'a>,
    is_reached: AtomicBool,
    overruns: Mutex<Findings>,
}

impl<'a> TableAccess<'a> {
    /// For a message whose addresses are the segment's `address` plus an index, and perhaps a known `offset`.
    pub fn new(
        (address, segment): (u64, &DataSegment),
        offset: Option<i64>,
        memory: &'a Memory<'a>,
    ) -> Option<Self> {
        let find_bounds = |name: &str, offsets: Range<u64>| {
            let extent = address.checked_add(offsets.start)?..address.checked_add(offsets.end)?;
            let view = View { name: name.into(), extent, permissions: Permissions::UNRESTRICTED };
            Bounds::find(view.extent.start, memory, &[view])
        };
        let variable = offset.and_then(|offset| {
            let variables = segment.variables.iter();
            let (name, offsets) = variables.min_by_key(|it| offset.abs_diff(it.1.start as i64))?;
            let bounds = find_bounds(&format!("the variable `{name}`"), offsets.clone())?;
            Some(Variable { bounds, is_reached: false.into(), overruns: Mutex::default() })
        });
        Some(Self { segment: find_bounds(segment.name, 0..segment.size)?, variable })
    }

    /// The accesses outside the variable, if there were also some inside.
    pub fn into_findings(self) -> Option<Findings> {
        let variable = self.variable.filter(Variable::is_reached)?;
        Some(std::mem::take(&mut lock(&variable.overruns)))
    }
}

impl Variable<'_> {
    pub fn is_reached(&self) -> bool {
        self.is_reached.load(Relaxed)
    }

    /// Records the lanes of one message. Only the first byte of each counts, as loads may be widened.
    pub fn record_access(&self, site: Site, lanes: impl Iterator<Item = Reach>) {
        let (buffer, mut outside) = (&self.bounds.buffer, None);
        for reach in lanes {
            if !buffer.extent().contains(&reach.address) {
                outside.get_or_insert(reach);
            } else if !self.is_reached() {
                self.is_reached.store(true, Relaxed);
            }
        }
        if let Some(reach) = outside {
            let fault = || Fault::out_of_bounds(reach, Some(buffer.into()));
            lock(&self.overruns).add(site, OUT_OF_BOUNDS, fault);
        }
    }
}
