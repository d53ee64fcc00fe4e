//! An observer whose record is the same however a tier splits an access into ranges.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use crate::host::lock;
use crate::machine::finding::Findings;
use crate::machine::observer::{Event, EventMask, Observer, Subscriber};
use crate::machine::site::Site;

/// Hashes of the sequence of accesses, and of the sequence of blocks.
#[derive(Default)]
pub struct EventHashes(Mutex<[DefaultHasher; 2]>);

impl EventHashes {
    pub fn finish(&self) -> [u64; 2] {
        lock(&self.0).each_ref().map(Hasher::finish)
    }
}

impl Observer for EventHashes {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let mask = EventMask::new().with_shared_access(true).with_basic_block_end(true);
        Some((Box::new(self), mask))
    }
}

impl Subscriber for &EventHashes {
    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        let (site, [accesses, path]) = ((site.address, site.group), &mut *lock(&self.0));
        match event {
            Event::BasicBlockEnd { lanes, target } => (site, lanes, target).hash(path),
            Event::Access(access) => {
                let used = access.ranges.iter().filter(|range| !range.is_unused);
                let bytes = BTreeSet::from_iter(used.flat_map(|range| {
                    (0..range.len)
                        .map(|nth| (range.get_address() + nth as u64, range.data.get(nth)))
                }));
                if !bytes.is_empty() {
                    (site, access.kind as u8, access.space as u8, access.compares, bytes)
                        .hash(accesses);
                }
            }
            _ => unreachable!("it is not in the mask"),
        }
    }
}
