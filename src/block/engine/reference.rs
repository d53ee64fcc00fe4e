//! What a message does, element by element. The tuned path is held equal to this.
//!
//! `memory` is one allocation, whose first byte has guest address `address`. `registers` starts at
//! the message's first data register.

use crate::Arch;
use crate::arch::REGISTER_BYTES;
use crate::block::{Descriptor, Layout};

/// Fills the message's registers. Padding, and whatever is outside the surface or `memory`, is zero.
pub fn load(d: &Descriptor, arch: Arch, address: u64, memory: &[u8], registers: &mut [u8]) {
    let (layout, possible) = (Layout::of(d), d.is_possible(arch));
    let covered = registers.chunks_mut(REGISTER_BYTES).take(d.data_registers(arch));
    for (index, register) in covered.enumerate() {
        let untouched = if possible { layout.untouched(index, arch) } else { 0 };
        register.iter_mut().take(untouched.trailing_zeros() as usize).for_each(|byte| *byte = 0);
    }
    byte_pairs(d, arch, address).for_each(|(in_memory, in_registers)| {
        if let (Some(from), Some(to)) = (memory.get(in_memory), registers.get_mut(in_registers)) {
            *to = *from;
        }
    });
}

/// Writes the block, skipping whatever is outside the surface or `memory`.
pub fn store(d: &Descriptor, arch: Arch, address: u64, memory: &mut [u8], registers: &[u8]) {
    byte_pairs(d, arch, address).for_each(|(in_memory, in_registers)| {
        if let Some(to) = memory.get_mut(in_memory) {
            *to = registers.get(in_registers).copied().unwrap_or(0);
        }
    });
}

/// Each byte in the surface, as its offset from `address` and its offset in the registers.
fn byte_pairs(d: &Descriptor, arch: Arch, address: u64) -> impl Iterator<Item = (usize, usize)> {
    let size = d.element.bytes() as usize;
    d.elements(arch).flat_map(move |element| {
        (0..size).filter_map(move |byte| {
            let offset = element.address?.saturating_add(byte as u64).checked_sub(address)?;
            Some((offset.try_into().ok()?, element.register_byte + byte))
        })
    })
}
