//! The observer that records which store last wrote each element of an array.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use foldhash::fast::FixedState;
use zerocopy::FromZeros;

use crate::GuestArray;
use crate::block::Operation;
use crate::host::lock;
use crate::machine::{
    AddressSpace, Event, EventMask, Findings, Observer, Site, Subscriber, lanes_in,
};

pub struct Writers {
    /// The guest address of the array's first element.
    address: u64,
    element_bytes: u64,
    /// For each element's position in memory: its writer's index in `sites` plus 1, or 0.
    ids: Vec<AtomicU32>,
    sites: Mutex<Vec<Site>>,
}

impl Writers {
    /// `None` if the host has too little memory.
    pub fn new(array: &GuestArray) -> Option<Self> {
        let element_bytes = array.layout.value_type.get_size() as u64;
        let count = array.layout.get_span_bytes().div_ceil(element_bytes);
        let ids = AtomicU32::new_vec_zeroed(count.try_into().ok()?).ok()?;
        Some(Self { address: array.address, element_bytes, ids, sites: Mutex::default() })
    }

    /// Whether a store wrote the element at `offset` bytes from the first.
    pub fn is_written(&self, offset: u64) -> bool {
        self.ids[(offset / self.element_bytes) as usize].load(Relaxed) != 0
    }

    /// The last store to that element.
    pub fn find_writer(&self, offset: u64) -> Option<Site> {
        let id = self.ids[(offset / self.element_bytes) as usize].load(Relaxed);
        lock(&self.sites).get(id.checked_sub(1)? as usize).copied()
    }
}

impl Observer for Writers {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let subscriber = GroupWriters { writers: self, ids: HashMap::default() };
        Some((Box::new(subscriber), EventMask::new().with_message(true).with_block(true)))
    }
}

struct GroupWriters<'a> {
    writers: &'a Writers,
    /// The id for an instruction and a thread of the current group.
    ids: HashMap<(u64, u32), u32, FixedState>,
}

impl GroupWriters<'_> {
    /// Records a store of some `spans`, each a guest address and a length.
    fn record_store(&mut self, site: Site, spans: impl Iterator<Item = (u64, usize)>) {
        let Writers { address: first, element_bytes, ids, sites } = self.writers;
        let add_site = || {
            let mut sites = lock(sites);
            sites.push(site);
            sites.len().try_into().unwrap_or(u32::MAX)
        };
        let mut id = None;
        for (address, length) in spans {
            let start = address.saturating_sub(*first) / element_bytes;
            let end = address
                .saturating_add(length as u64)
                .saturating_sub(*first)
                .div_ceil(*element_bytes);
            for element in ids.get(start as usize..ids.len().min(end as usize)).unwrap_or_default()
            {
                let find_id =
                    || *self.ids.entry((site.address, site.thread)).or_insert_with(add_site);
                element.store(*id.get_or_insert_with(find_id), Relaxed);
            }
        }
    }
}

impl Subscriber for GroupWriters<'_> {
    fn start_group(&mut self, _: u64, _: [u32; 3]) {
        self.ids.clear();
    }

    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        match event {
            Event::Message { space: AddressSpace::Global, view } if view.may_write() => {
                let elements = lanes_in(view.lanes).flat_map(|lane| view.list_elements(lane));
                self.record_store(
                    site,
                    elements.map(|(address, _)| (address, view.get_element_bytes())),
                );
            }
            Event::Block { message, access, .. } if message.op == Operation::Store => {
                self.record_store(site, access.spans().map(|span| (span.address, span.len)));
            }
            _ => {}
        }
    }
}
