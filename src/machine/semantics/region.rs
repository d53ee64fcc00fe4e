//! Copies of operands that are not evenly spaced, or whose location is known only at run time.

use super::kernel::Handler;
use crate::host::{Body, Specialised};
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Op, OpKind, RegionAccess};
use crate::machine::registers::{GENERAL_END, Registers};

impl Op {
    /// For a gather or scatter: the offsets that `lane` is copied from and to. An indirect address
    /// wraps within the general registers.
    #[inline(always)]
    pub fn get_copy_offsets(
        &self,
        access: &RegionAccess,
        lane: usize,
        registers: &Registers,
    ) -> (usize, usize) {
        let direct = access.get_direct_offset(lane);
        let spread = access.get_address_offset(lane).map_or(direct, |address| {
            direct.wrapping_add(registers.read::<u16>(address).into()) % GENERAL_END
        });
        let packed = usize::from(self.output.offset) + lane * usize::from(access.size);
        if matches!(self.kind, OpKind::Scatter(_)) { (packed, spread) } else { (spread, packed) }
    }
}

/// The handler of gathers and scatters of elements of `size` bytes.
pub fn get_copier(size: u8) -> Specialised<Handler, Registers> {
    match size {
        1 => Specialised::portable::<Copier<1>>(),
        2 => Specialised::portable::<Copier<2>>(),
        4 => Specialised::portable::<Copier<4>>(),
        _ => Specialised::portable::<Copier<8>>(),
    }
}

struct Copier<const SIZE: usize>;

impl<const SIZE: usize> Body<Handler, Registers> for Copier<SIZE> {
    fn run(op: &Handler, registers: &mut Registers) {
        let (OpKind::Gather(access) | OpKind::Scatter(access)) = op.kind else { return };
        for lane in lanes_in(op.mask.get_enabled_lanes(registers)) {
            let (from, to) = op.get_copy_offsets(&access, lane, registers);
            registers.write(to, &registers.read::<[u8; SIZE]>(from));
        }
    }
}
