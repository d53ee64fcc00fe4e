//! The buffer that a pointer argument may reach, and what it may do there.

use std::ops::Range;

use super::dispatch::{Permissions, View};
use super::fault::{AccessKind, Fault, USE_AFTER_FREE};
use super::memory::{Allocation, Memory};

const MAPPED_BUFFER: &str = "mapped-buffer";
const READ_ONLY: &str = "read-only";
const WRITE_ONLY: &str = "write-only";

pub(super) struct Bounds<'a> {
    /// An allocation, or the part of one that a [`View`] names.
    pub buffer: Allocation<'a>,
    permissions: Permissions,
    /// The allocation that ends where the pointer points, of which it may as well be the end.
    preceding: Option<&'a Allocation<'a>>,
}

impl<'a> Bounds<'a> {
    /// The bounds of `pointer`, if it points into an allocation.
    pub fn find(pointer: u64, memory: &'a Memory<'a>, views: &[View]) -> Option<Self> {
        let allocation = memory.find(pointer)?;
        let views = views.iter().filter(|view| view.extent.contains(&pointer));
        // Of overlapping views, any may be the one that the pointer came from.
        let Some(view) = views.cloned().reduce(merge_views) else {
            let last = pointer.checked_sub(1).filter(|_| pointer == allocation.address);
            return Some(Self {
                buffer: allocation.clone(),
                permissions: Permissions::UNRESTRICTED,
                preceding: last.and_then(|last| memory.find(last)),
            });
        };
        let (address, end) = (
            view.extent.start.max(allocation.address),
            view.extent.end.min(allocation.extent().end),
        );
        let bytes = allocation
            .bytes
            .slice((address - allocation.address) as usize, (end - address) as usize);
        let buffer = Allocation {
            name: view.name,
            address,
            bytes,
            initialised: allocation.initialised,
            written: None,
        };
        Some(Self { buffer, permissions: view.permissions, preceding: None })
    }

    /// The buffer that an access at `address` is held to.
    #[inline(always)]
    pub fn select_buffer(&self, address: u64) -> &Allocation<'a> {
        self.preceding
            .filter(|preceding| preceding.extent().contains(&address))
            .unwrap_or(&self.buffer)
    }

    /// The addresses of the buffers that an access may be held to.
    pub fn get_reach(&self) -> Range<u64> {
        self.preceding.unwrap_or(&self.buffer).address..self.buffer.extent().end
    }

    /// The rule that an access of this `kind` breaks, if any.
    #[inline(always)]
    pub fn find_broken_rule(&self, kind: AccessKind) -> Option<&'static str> {
        let Permissions { is_readable, is_writable, is_mapped, is_freed } = self.permissions;
        match kind {
            AccessKind::Prefetch => None,
            _ if is_freed => Some(USE_AFTER_FREE),
            _ if is_mapped => Some(MAPPED_BUFFER),
            AccessKind::Store | AccessKind::Atomic if !is_writable => Some(READ_ONLY),
            AccessKind::Load if !is_readable => Some(WRITE_ONLY),
            _ => None,
        }
    }

    pub fn create_permission_fault(&self, rule: &'static str, kind: AccessKind) -> Fault {
        let state = match rule {
            MAPPED_BUFFER => "mapped for writing",
            USE_AFTER_FREE => "freed",
            _ => rule,
        };
        let headline = format!("{kind} in {}, which is {state}", self.buffer.name);
        Fault { buffer: Some((&self.buffer).into()), ..Fault::error(rule, headline) }
    }
}

/// What either of two overlapping views allows.
fn merge_views(a: View, b: View) -> View {
    View {
        extent: a.extent.start.min(b.extent.start)..a.extent.end.max(b.extent.end),
        permissions: a.permissions.merge(b.permissions),
        ..a
    }
}
