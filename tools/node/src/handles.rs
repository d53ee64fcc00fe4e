//! Objects that the driver refers to by number.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use parking_lot::RwLock;

pub struct HandleTable<T> {
    entries: RwLock<HashMap<u32, Arc<T>>>,
    last_handle: AtomicU32,
}

impl<T> Default for HandleTable<T> {
    fn default() -> Self {
        Self { entries: RwLock::default(), last_handle: 0.into() }
    }
}

impl<T> HandleTable<T> {
    pub fn insert(&self, value: impl Into<Arc<T>>) -> u32 {
        let handle = self.last_handle.fetch_add(1, SeqCst) + 1;
        self.entries.write().insert(handle, value.into());
        handle
    }

    pub fn get(&self, handle: u32) -> Option<Arc<T>> {
        self.entries.read().get(&handle).cloned()
    }

    pub fn remove(&self, handle: u32) -> Option<Arc<T>> {
        self.entries.write().remove(&handle)
    }

    /// For signal handlers: it allocates nothing, and gives up if the table is locked.
    pub fn try_find_map<R>(&self, find: impl FnMut(&Arc<T>) -> Option<R>) -> Option<R> {
        self.entries.try_read()?.values().find_map(find)
    }

    pub fn to_vec(&self) -> Vec<Arc<T>> {
        self.entries.read().values().cloned().collect()
    }
}
