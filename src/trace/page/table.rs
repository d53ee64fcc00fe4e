//! A deduplicated table of JSON values with a size limit.

use std::collections::HashMap;
use std::hash::Hash;

use serde::Serialize;
use serde_json::Value;

/// Roughly the most bytes in one table, for entries of normal priority.
const MAX_TABLE_BYTES: usize = 6 << 20;

/// How far beyond the page's limits an entry may still be embedded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// It is used only if it is already embedded.
    ExistingOnly,
    /// It is embedded within the limits.
    Normal,
    /// It is one of the first few of its launch, so that long launches do not displace later ones.
    Reserved,
    /// A listed finding or difference refers to it.
    Listed,
}

/// Values that messages share, each embedded once.
#[derive(Serialize)]
#[serde(transparent, bound = "")]
pub(super) struct Table<K> {
    values: Vec<Value>,
    #[serde(skip)]
    indices: HashMap<K, usize>,
    #[serde(skip)]
    byte_count: usize,
}

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self { values: Vec::new(), indices: HashMap::new(), byte_count: 0 }
    }
}

impl<K: Eq + Hash> Table<K> {
    /// The index of `key`'s value, which is created if it is new and `priority` allows its size.
    pub fn intern(
        &mut self,
        key: K,
        priority: Priority,
        create_value: impl FnOnce() -> Value,
    ) -> Option<usize> {
        if let Some(&index) = self.indices.get(&key) {
            return Some(index);
        }
        let max_bytes = match priority {
            Priority::ExistingOnly => 0,
            Priority::Normal => MAX_TABLE_BYTES,
            Priority::Reserved => MAX_TABLE_BYTES * 3 / 2,
            Priority::Listed => MAX_TABLE_BYTES * 2,
        };
        let value = (self.byte_count < max_bytes).then(create_value)?;
        self.byte_count += value.to_string().len();
        self.values.push(value);
        self.indices.insert(key, self.values.len() - 1);
        Some(self.values.len() - 1)
    }
}
