//! A module's code and data at their guest addresses, with relocations applied.

use std::collections::HashMap;
use std::sync::atomic::AtomicU8;

use super::space::{MAX_ALLOCATION_BYTES, Slot, zeroed};
use super::{Error, implicit, payload, surface};
use crate::host::SharedBytesMut;
use crate::machine::Allocation;
use crate::report::Place;
use crate::zebin::{self, Module, Relocation};

/// A run of sections that lie together.
struct Segment {
    slot: Slot,
    name: &'static str,
    holds: fn(&zebin::Section) -> bool,
    /// What each section's offset is a multiple of.
    alignment: u64,
    /// Zeros after the last, for what reads ahead: instruction fetch, and merged constant loads.
    padding: u64,
}

/// The compiler expects zero-filled variables directly after the others, as in the file.
const SEGMENTS: [Segment; 4] = [
    Segment {
        slot: Slot::Code,
        name: "the code",
        holds: zebin::Section::is_code,
        alignment: 64,
        padding: 64,
    },
    Segment {
        slot: Slot::Constants,
        name: "the program's constants",
        holds: |section| matches!(section.name.as_str(), ".data.const" | ".bss.const"),
        alignment: 1,
        padding: 64,
    },
    Segment {
        slot: Slot::Globals,
        name: "the program's global variables",
        holds: |section| matches!(section.name.as_str(), ".data.global" | ".bss.global"),
        alignment: 1,
        padding: 0,
    },
    Segment {
        slot: Slot::Strings,
        name: "the program's strings",
        holds: |section| section.name == ".data.const.string",
        alignment: 1,
        padding: 64,
    },
];

pub(super) struct Image {
    /// Each loaded section's segment and offset in it, by the section's index.
    places: HashMap<usize, (usize, u64)>,
    contents: Vec<Box<[AtomicU8]>>,
}

impl Image {
    pub fn link(module: &Module) -> Result<Self, Error> {
        let mut image = Self { places: HashMap::new(), contents: Vec::new() };
        for (number, segment) in SEGMENTS.iter().enumerate() {
            let mut end = 0u64;
            for (index, section) in module.sections.iter().enumerate() {
                if (segment.holds)(section) {
                    if section.is_code() && section.size != section.bytes.len() as u64 {
                        return Err(zebin::Error::Malformed(format!(
                            "{} has no contents",
                            section.name
                        ))
                        .into());
                    }
                    if section.size > MAX_ALLOCATION_BYTES {
                        return Err(Error::Allocation(section.size));
                    }
                    let offset = end.next_multiple_of(segment.alignment);
                    image.places.insert(index, (number, offset));
                    end = offset + section.size;
                }
            }
            image.contents.push(zeroed(if end == 0 { 0 } else { end + segment.padding })?);
        }

        let kernels: HashMap<_, _> = module.kernels.iter().map(|k| (k.section, k)).collect();
        for (index, section) in module.sections.iter().enumerate() {
            let Some(&(segment, offset)) = image.places.get(&index) else { continue };
            let mut bytes = section.bytes.clone();
            for relocation in &section.relocations {
                let value = image.resolve(module, kernels.get(&index).copied(), relocation)?;
                relocation.apply(&mut bytes, value).ok_or_else(|| {
                    Error::Feature(format!("the binary uses relocation type {}", relocation.kind))
                })?;
            }
            image.bytes(segment).write(offset as usize, &bytes[..]);
        }
        Ok(image)
    }

    /// What the driver's linker gives for a relocation in `kernel`'s code, or outside any kernel.
    fn resolve(
        &self,
        module: &Module,
        kernel: Option<&zebin::Kernel>,
        relocation: &Relocation,
    ) -> Result<u64, Error> {
        let symbol = &module.symbols[relocation.symbol];
        let local_ids = || kernel.map_or(0, |kernel| payload::indirect_bytes(kernel) as u64);
        if relocation.kind == Relocation::PER_THREAD_OFFSET {
            return Ok(local_ids());
        }
        if let Some(&(segment, offset)) = symbol.section.and_then(|index| self.places.get(&index)) {
            // A function's address counts from the instruction base.
            let slot = SEGMENTS[segment].slot;
            let base = if slot == Slot::Code { 0 } else { slot.address() };
            return Ok((base + offset).wrapping_add(symbol.offset));
        }
        match symbol.name.as_str() {
            implicit::SIZE_SYMBOL => {
                kernel.map_or(Ok(0), |k| Ok(implicit::size(module, k)? as u64))
            }
            "__INTEL_PER_THREAD_OFF" => Ok(local_ids()),
            "__INTEL_SURFACE_STATE_SIZE" => Ok(surface::STATE_BYTES as u64),
            "__SubDeviceID" | "" => Ok(0),
            name => Err(Error::Undefined(name.into())),
        }
    }

    fn bytes(&self, segment: usize) -> SharedBytesMut<'_> {
        let cells = &self.contents[segment];
        // SAFETY: atomics may be written through a shared borrow, and only such views reach them.
        unsafe { SharedBytesMut::from_raw(cells.as_ptr().cast_mut().cast(), cells.len()) }
    }

    pub fn allocations(&self) -> impl Iterator<Item = Allocation<'_>> {
        let segments = SEGMENTS.iter().enumerate();
        let all = segments.map(|(number, s)| s.slot.holding(s.name, self.bytes(number)));
        all.filter(|allocation| !allocation.bytes.is_empty())
    }

    /// The offset of a kernel's code from the instruction base.
    pub fn start(&self, kernel: &zebin::Kernel) -> u32 {
        self.places[&kernel.section].1 as u32
    }

    /// Describes the instruction at a guest address.
    pub fn locate(&self, module: &Module, address: u64) -> Place {
        let offset = address.wrapping_sub(Slot::Code.address());
        let found = self.places.iter().find(|&(&index, &(_, start))| {
            let section = &module.sections[index];
            section.is_code() && (start..start + section.size).contains(&offset)
        });
        let Some((&section, &(_, start))) = found else { return Place::unknown(address) };
        let mut instruction = [0; 16];
        self.bytes(0).read_into(offset as usize, &mut instruction);
        Place::in_module(module, section, offset - start, &instruction)
    }
}
