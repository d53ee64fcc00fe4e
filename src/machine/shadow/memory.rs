//! The shadow of the memory that belongs to one work-group: local, scratch and private. Spills and staged
//! tiles carry undefined bytes through it harmlessly.

use std::collections::BTreeMap;

use super::origin::{OriginId, ShadowSpace};
use super::registers::{Shadow, any};

const PAGE: usize = 1024;
/// The origin of a byte that nothing has written. A load replaces it with its own.
const UNWRITTEN: OriginId = OriginId::MAX;

/// The shadow of some bytes of memory.
#[derive(Default)]
struct Cells {
    bits: Vec<u8>,
    origins: Vec<OriginId>,
    /// Whether any origin may be other than [`UNWRITTEN`].
    has_origins: bool,
}

impl Cells {
    fn new(len: usize, bits: u8) -> Self {
        Self { bits: vec![bits; len], origins: vec![UNWRITTEN; len], has_origins: false }
    }
}

/// By default, all is defined until undefined bits are stored.
#[derive(Default)]
pub struct ShadowMemory {
    pages: BTreeMap<(ShadowSpace, u64), Cells>,
    /// If memory starts undefined: all of local memory, and then of each thread's scratch memory.
    on_chip: Vec<Cells>,
}

impl ShadowMemory {
    /// The shadow of memory that is undefined until it is written.
    pub fn new_undefined(local_bytes: usize, scratch_bytes: usize, thread_count: u32) -> Self {
        let lengths = std::iter::once(local_bytes).chain((0..thread_count).map(|_| scratch_bytes));
        // Generated code reads whole dwords.
        let on_chip = lengths.map(|len| Cells::new(if len == 0 { 0 } else { len + 3 }, u8::MAX));
        Self { on_chip: on_chip.collect(), pages: BTreeMap::new() }
    }

    /// The undefined bits of local memory and of the scratch memory of `thread`, if those start undefined.
    pub fn get_on_chip_bits(&mut self, thread: u32) -> Option<[*mut u8; 2]> {
        let cells = self.on_chip.get_disjoint_mut([0, thread as usize + 1]).ok()?;
        Some(cells.map(|cells| cells.bits.as_mut_ptr()))
    }

    pub fn reset(&mut self) {
        if !self.pages.is_empty() {
            self.pages.clear();
        }
        for cells in self.on_chip.iter_mut().filter(|cells| !cells.bits.is_empty()) {
            cells.bits.fill(u8::MAX);
            if std::mem::take(&mut cells.has_origins) {
                cells.origins.fill(UNWRITTEN);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    fn starts_undefined(&self) -> bool {
        !self.on_chip.is_empty()
    }

    /// The index in `on_chip` of `space`, unless it is kept in pages.
    fn get_on_chip_index(&self, space: ShadowSpace) -> Option<usize> {
        match space {
            ShadowSpace::Local => Some(0),
            ShadowSpace::Scratch(thread) => Some(thread as usize + 1),
            ShadowSpace::Private => None,
        }
        .filter(|_| self.starts_undefined())
    }

    /// The cells that hold `page`, and the page's offset in them.
    fn get_page(&self, space: ShadowSpace, page: u64) -> Option<(&Cells, usize)> {
        match self.get_on_chip_index(space) {
            Some(index) => Some((&self.on_chip[index], page as usize * PAGE)),
            None => Some((self.pages.get(&(space, page))?, 0)),
        }
    }

    /// The same, for a page that is about to get undefined bits if it is `marked`, or to lose them, unless it has none.
    fn get_page_mut(
        &mut self,
        space: ShadowSpace,
        page: u64,
        marked: bool,
    ) -> Option<(&mut Cells, usize)> {
        let fresh = if self.starts_undefined() { u8::MAX } else { 0 };
        let (cells, start) = match self.get_on_chip_index(space) {
            Some(index) => (&mut self.on_chip[index], page as usize * PAGE),
            None if !marked && fresh == 0 => (self.pages.get_mut(&(space, page))?, 0),
            None => (self.pages.entry((space, page)).or_insert_with(|| Cells::new(PAGE, fresh)), 0),
        };
        cells.has_origins |= marked;
        Some((cells, start))
    }

    pub fn are_defined(&self, space: ShadowSpace, address: u64, len: usize) -> bool {
        pages(address, len, 0).all(|(page, offset, _, len)| match self.get_page(space, page) {
            Some((cells, start)) => !any(&cells.bits[start + offset..][..len]),
            None => !self.starts_undefined(),
        })
    }

    pub fn define(&mut self, space: ShadowSpace, address: u64, len: usize) {
        for (page, offset, _, len) in pages(address, len, 0) {
            if let Some((cells, start)) = self.get_page_mut(space, page, false) {
                cells.bits[start + offset..][..len].fill(0);
            }
        }
    }

    /// Makes `len` bytes at `address` undefined.
    pub fn mark(&mut self, space: ShadowSpace, address: u64, len: usize, origin: OriginId) {
        for (page, offset, _, len) in pages(address, len, 0) {
            if let Some((cells, start)) = self.get_page_mut(space, page, true) {
                cells.bits[start + offset..][..len].fill(u8::MAX);
                cells.origins[start + offset..][..len].fill(origin);
            }
        }
    }

    /// Copies the shadow of `len` bytes at `register` to `address`.
    pub fn store(
        &mut self,
        space: ShadowSpace,
        address: u64,
        len: usize,
        shadow: &Shadow,
        register: usize,
    ) {
        for (page, offset, at, len) in pages(address, len, register) {
            let bits = &shadow.bits.0[at..at + len];
            let marked = any(bits);
            if let Some((page, start)) = self.get_page_mut(space, page, marked) {
                let offset = start + offset;
                page.bits[offset..offset + len].copy_from_slice(bits);
                if marked {
                    page.origins[offset..offset + len]
                        .copy_from_slice(&shadow.origins[at..at + len]);
                }
            }
        }
    }

    /// Copies the shadow of `len` bytes at `address` to `register`, whose own are clear.
    pub fn load(
        &self,
        space: ShadowSpace,
        address: u64,
        len: usize,
        shadow: &mut Shadow,
        register: usize,
        mut unwritten: impl FnMut() -> OriginId,
    ) {
        for (page, offset, at, len) in pages(address, len, register) {
            match self.get_page(space, page).map(|(page, start)| (page, start + offset)) {
                None if self.starts_undefined() => shadow.mark(at..at + len, unwritten()),
                Some((page, offset)) if any(&page.bits[offset..offset + len]) => {
                    shadow.bits.write(at, &page.bits[offset..offset + len]);
                    shadow.has_origins = true;
                    let mut first_read = None;
                    for (to, &origin) in
                        shadow.origins[at..at + len].iter_mut().zip(&page.origins[offset..])
                    {
                        *to = if origin == UNWRITTEN {
                            *first_read.get_or_insert_with(&mut unwritten)
                        } else {
                            origin
                        };
                    }
                }
                _ => {}
            }
        }
    }
}

/// Cuts a transfer at page boundaries: the page, the offset in it, the register byte and the length.
fn pages(
    address: u64,
    len: usize,
    register: usize,
) -> impl Iterator<Item = (u64, usize, usize, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let next = address + done as u64;
        let offset = next as usize % PAGE;
        let part = (len - done).min(PAGE - offset);
        done += part;
        (part > 0).then_some((next / PAGE as u64, offset, register + done - part, part))
    })
}
