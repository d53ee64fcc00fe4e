//! The definitions that a record may refer to. Old ones lapse, which bounds a reader's memory.

use std::collections::VecDeque;
use std::hash::Hash;

use super::FastMap;

/// The weight of definitions of one kind that stays in reach.
const REACH: usize = 64 << 20;
/// A writer forgets sooner, so that a record's later definitions cannot push out its earlier ones.
const WRITER_REACH: usize = REACH - 4 * DESCRIPTION_WEIGHT;
/// The weight of a site or buffer.
pub(super) const DESCRIPTION_WEIGHT: usize = 4096;

pub(super) const fn data_weight(bytes: usize) -> usize {
    bytes + 128
}

/// The latest definitions of one kind, whose ids count from 0.
pub(super) struct Recent<T, const LIMIT: usize = REACH> {
    values: VecDeque<(T, usize)>,
    first_id: u64,
    weight: usize,
}

impl<T, const LIMIT: usize> Default for Recent<T, LIMIT> {
    fn default() -> Self {
        Self { values: VecDeque::new(), first_id: 0, weight: 0 }
    }
}

impl<T, const LIMIT: usize> Recent<T, LIMIT> {
    pub fn next_id(&self) -> u64 {
        self.first_id + self.values.len() as u64
    }

    pub fn get(&self, id: u64) -> Option<&T> {
        let index = id.checked_sub(self.first_id)?.try_into().ok()?;
        self.values.get(index).map(|(value, _)| value)
    }

    /// Adds a definition, and hands those that it pushes out of reach to `lapse`.
    pub fn push(&mut self, value: T, weight: usize, mut lapse: impl FnMut(T)) {
        self.values.push_back((value, weight));
        self.weight += weight;
        while let Some((value, weight)) = self.values.pop_front_if(|_| self.weight > LIMIT) {
            self.weight -= weight;
            self.first_id += 1;
            lapse(value);
        }
    }
}

/// A writer's side of [`Recent`]: the id that each value has.
pub(super) struct Ids<K> {
    recent: Recent<K, WRITER_REACH>,
    ids: FastMap<K, u64>,
}

impl<K> Default for Ids<K> {
    fn default() -> Self {
        Self { recent: Recent::default(), ids: FastMap::default() }
    }
}

impl<K: Clone + Eq + Hash> Ids<K> {
    /// The id of `key`, and whether it is new and needs defining.
    pub fn of(&mut self, key: &K, weight: usize) -> (u64, bool) {
        if let Some(&id) = self.ids.get(key) {
            return (id, false);
        }
        let id = self.recent.next_id();
        self.ids.insert(key.clone(), id);
        self.recent.push(key.clone(), weight, |old| _ = self.ids.remove(&old));
        (id, true)
    }
}
