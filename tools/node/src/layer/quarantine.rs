//! Keeps the addresses of recently freed SVM and USM from the program.
//!
//! The driver reuses an address at once. An allocation that overlaps a freed buffer is kept as a
//! placeholder, which no kernel may access and whose pages are never touched, and another is made.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;

use parking_lot::Mutex;

use super::tracking::{Capture, capture_driver_calls, list_address_spaces};
use crate::api::Api;

const MAX_PLACEHOLDERS: usize = 1024;
/// Placeholders take only address space, and at most this much.
const MAX_BYTES: u64 = 16 << 30;
/// The most placeholders that one allocation adds.
const MAX_RETRIES: usize = 128;

/// Frees a pointer of a context.
pub type Free = fn(*mut c_void, *mut c_void);

/// The context of a driver that an allocation belongs to.
#[derive(Clone, Copy)]
pub struct Owner {
    pub api: Api,
    pub context: usize,
    pub free: Free,
}

struct Placeholder {
    owner: Owner,
    range: Range<u64>,
}

/// Oldest first.
static PLACEHOLDERS: Mutex<VecDeque<Placeholder>> = Mutex::new(VecDeque::new());

/// Returns `first`, a new allocation of `size` bytes, or else one from `allocate` that overlaps no
/// freed buffer.
pub fn avoid_freed_addresses(
    owner: Owner,
    size: usize,
    first: (*mut c_void, Capture),
    allocate: impl Fn() -> *mut c_void,
) -> (*mut c_void, Capture) {
    let mut current = first;
    for _ in 0..MAX_RETRIES {
        let range = current.0 as u64..(current.0 as u64).saturating_add(size as u64);
        if current.0.is_null() || size as u64 > MAX_BYTES || !overlaps_freed(owner.api, &range) {
            break;
        }
        let next = capture_driver_calls(&allocate);
        if next.0.is_null() {
            break;
        }
        list_address_spaces(owner.api).for_each(|space| space.set_hidden(range.clone(), true));
        PLACEHOLDERS.lock().push_back(Placeholder { owner, range });
        current = next;
    }
    while let Some(placeholder) = take_expired() {
        placeholder.release();
    }
    current
}

fn overlaps_freed(api: Api, range: &Range<u64>) -> bool {
    list_address_spaces(api).any(|space| space.overlaps_freed(range))
}

fn take_expired() -> Option<Placeholder> {
    let mut all = PLACEHOLDERS.lock();
    let byte_count: u64 = all.iter().map(|each| each.range.end - each.range.start).sum();
    let is_full = all.len() > MAX_PLACEHOLDERS || byte_count > MAX_BYTES;
    all.pop_front_if(|oldest| is_full || !overlaps_freed(oldest.owner.api, &oldest.range))
}

/// Frees the placeholders of a context that is about to be destroyed.
pub fn release_placeholders(context: *mut c_void) {
    let mut all = PLACEHOLDERS.lock();
    let own: VecDeque<_>;
    (own, *all) = all.drain(..).partition(|each| each.owner.context == context.addr());
    drop(all);
    own.into_iter().for_each(Placeholder::release);
}

impl Placeholder {
    fn release(self) {
        let Self { owner: Owner { api, context, free }, range } = self;
        list_address_spaces(api).for_each(|space| space.set_hidden(range.clone(), false));
        free(context as _, range.start as _);
    }
}
