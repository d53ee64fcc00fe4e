//! The usual atomic: of dwords, with every lane aligned and inside one window.

use super::space::{Region, Window};
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Atomic, Untyped};
use crate::machine::registers::Registers;

/// Runs the atomic if it is of the usual kind, and gives whether it changed memory.
#[inline(never)]
pub fn update_in_window(
    atomic: Atomic,
    message: &Untyped,
    lanes: u32,
    region: Region,
    window: &Window,
    registers: &mut Registers,
) -> Option<bool> {
    let last = window.bytes.len().checked_sub(4).filter(|_| message.size == 4)? as u64;
    let mut offsets = [0; 32];
    for lane in lanes_in(lanes) {
        let address = message.get_address(lane, registers);
        offsets[lane] = address.wrapping_sub(window.start);
        (offsets[lane] <= last && region.guest_address(address).is_multiple_of(4)).then_some(())?;
    }
    // The response may lie over the operands.
    let operands: [[u32; 32]; 2] = [0, message.stride].map(|offset| {
        if atomic.operands() > 0 { registers.read(message.data + offset) } else { [0; 32] }
    });
    let mut changed = false;
    macro_rules! update {
        ($atomic:expr) => {
            for lane in lanes_in(lanes) {
                let bytes = window.bytes.slice(offsets[lane] as usize, 4);
                let apply =
                    |old| $atomic.apply(4, old, operands[0][lane].into(), operands[1][lane].into());
                // Only this worker can reach a group's own memory.
                let (old, new) = if matches!(region, Region::Global { .. }) {
                    bytes.update(apply)
                } else {
                    bytes.update_alone(apply)
                };
                changed |= new != old;
                if let Some(response) = message.response {
                    registers.write(response + 4 * lane, &(old as u32));
                }
            }
        };
    }
    // The commonest operations get a loop of their own.
    match atomic {
        Atomic::Increment => update!(Atomic::Increment),
        Atomic::Add => update!(Atomic::Add),
        Atomic::SignedMin => update!(Atomic::SignedMin),
        Atomic::SignedMax => update!(Atomic::SignedMax),
        Atomic::CompareExchange => update!(Atomic::CompareExchange),
        Atomic::FloatAdd => update!(Atomic::FloatAdd),
        _ => update!(atomic),
    }
    Some(changed)
}
