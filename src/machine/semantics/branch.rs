//! What a branch does to the masks, written once over [`MaskLogic`]: the interpreter applies it to
//! bits, and the compiler to the nodes that will compute them.

use crate::machine::ir::{Action, Branch, BranchKind, Destination, ExecutionMask, Function, Slot};
use crate::machine::registers::{DISPATCHED, ENABLED, OUTSIDE_CALL, PARKED};

/// Operations on masks of 32 lanes, and a thread's own masks.
pub trait MaskLogic {
    type Mask: Copy;

    fn constant(&mut self, bits: u32) -> Self::Mask;
    fn and(&mut self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn or(&mut self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn not(&mut self, a: Self::Mask) -> Self::Mask;
    fn shift_left(&mut self, a: Self::Mask, count: u32) -> Self::Mask;
    /// Every lane if `a` has none, and otherwise no lane.
    fn is_empty(&mut self, a: Self::Mask) -> Self::Mask;
    fn read_register(&mut self, offset: usize) -> Self::Mask;
    fn write_register(&mut self, offset: usize, mask: Self::Mask);
    fn read_waiting(&mut self, slot: Slot) -> Self::Mask;
    fn write_waiting(&mut self, slot: Slot, lanes: Self::Mask);

    #[inline(always)]
    fn without(&mut self, a: Self::Mask, b: Self::Mask) -> Self::Mask {
        let others = self.not(b);
        self.and(a, others)
    }

    /// Disables `lanes`, which are enabled.
    #[inline(always)]
    fn disable(&mut self, lanes: Self::Mask) {
        let (parked, enabled) = (self.read_register(PARKED), self.read_register(ENABLED));
        let (parked, enabled) = (self.or(parked, lanes), self.without(enabled, lanes));
        self.write_register(PARKED, parked);
        self.write_register(ENABLED, enabled);
    }

    /// Enables those of `waiting` that are in the current call and in `allowed`, and gives the rest.
    #[inline(always)]
    fn enable(&mut self, waiting: Self::Mask, allowed: Self::Mask) -> Self::Mask {
        let outside_call = self.read_register(OUTSIDE_CALL);
        let in_call = self.without(waiting, outside_call);
        let lanes = self.and(in_call, allowed);
        let (parked, enabled, dispatched) = (
            self.read_register(PARKED),
            self.read_register(ENABLED),
            self.read_register(DISPATCHED),
        );
        let (parked, resumed) = (self.without(parked, lanes), self.and(lanes, dispatched));
        let enabled = self.or(enabled, resumed);
        self.write_register(PARKED, parked);
        self.write_register(ENABLED, enabled);
        self.without(waiting, lanes)
    }
}

/// Has `lanes` wait for the instruction at `resume`.
#[inline(always)]
pub fn disable_lanes<M: MaskLogic>(
    masks: &mut M,
    function: &Function,
    resume: usize,
    lanes: M::Mask,
) {
    if let Some(slot) = function.instructions[resume].slot {
        let waiting = masks.read_waiting(slot);
        let waiting = masks.or(waiting, lanes);
        masks.write_waiting(slot, waiting);
        masks.disable(lanes);
    }
}

/// Enables those lanes of `allowed` that wait for the instruction at `index`.
#[inline(always)]
pub fn reconverge_lanes<M: MaskLogic>(
    masks: &mut M,
    function: &Function,
    index: usize,
    allowed: M::Mask,
) {
    if let Some(slot) = function.instructions[index].slot {
        let waiting = masks.read_waiting(slot);
        let waiting = masks.enable(waiting, allowed);
        masks.write_waiting(slot, waiting);
    }
}

/// The `flags` of a branch's predicate, at the channels that they apply to.
#[inline(always)]
pub fn widen_predicate<M: MaskLogic>(
    masks: &mut M,
    branch: &Branch,
    mask: &ExecutionMask,
    flags: M::Mask,
) -> M::Mask {
    if mask.all != 1 {
        return masks.shift_left(flags, branch.channel.into());
    }
    let first_lane = masks.constant(1);
    let flag = masks.and(flags, first_lane);
    let is_clear = masks.is_empty(flag);
    masks.not(is_clear)
}

/// Takes the [local](Branch::is_local) branch at `index`. The thread goes to the instruction of the
/// first case whose mask has a lane, or else to the default.
#[inline(always)]
pub fn take_local_branch<M: MaskLogic>(
    masks: &mut M,
    function: &Function,
    branch: &Branch,
    index: usize,
    flags: M::Mask,
) -> ([(M::Mask, usize); 2], usize) {
    let (none, all, scope, next) =
        (masks.constant(0), masks.constant(u32::MAX), masks.constant(branch.scope), index + 1);
    let predicate = widen_predicate(masks, branch, &function.instructions[index].mask, flags);
    let get_present = |masks: &mut M| {
        let enabled = masks.read_register(ENABLED);
        masks.and(enabled, scope)
    };
    // A join enables its own lanes, so a branch to one need not.
    let arrive = |masks: &mut M, target: usize, allowed| {
        if !matches!(
            function.instructions[target].action,
            Action::Branch(Branch { kind: BranchKind::Join { .. }, .. })
        ) {
            reconverge_lanes(masks, function, target, allowed);
        }
    };
    let (jump, stays, skip) = match branch.kind {
        BranchKind::Leave { when, resume, skip } => {
            let present = get_present(masks);
            let leaving = if when {
                masks.and(present, predicate)
            } else {
                masks.without(present, predicate)
            };
            disable_lanes(masks, function, resume, leaving);
            ((none, next), all, skip)
        }
        BranchKind::Join { skip } => {
            reconverge_lanes(masks, function, index, all);
            ((none, next), all, skip)
        }
        BranchKind::Repeat { to, skip } => {
            reconverge_lanes(masks, function, index, all);
            let present = get_present(masks);
            let (repeating, finished) =
                (masks.and(present, predicate), masks.without(present, predicate));
            let stays = masks.is_empty(repeating);
            let (jumps, waiting) = (masks.not(stays), masks.without(finished, stays));
            disable_lanes(masks, function, next, waiting);
            arrive(masks, to, jumps);
            ((repeating, to), stays, skip)
        }
        BranchKind::Jump(Destination::Index(to)) => {
            let first_lane = masks.constant(1);
            return ([(masks.and(flags, first_lane), to), (none, next)], next);
        }
        _ => unreachable!("the branch is local"),
    };
    if skip == next {
        arrive(masks, next, stays);
        return ([jump, (none, next)], next);
    }
    reconverge_lanes(masks, function, next, stays);
    let present = get_present(masks);
    let has_no_lane = masks.is_empty(present);
    let skips = masks.and(has_no_lane, stays);
    arrive(masks, skip, skips);
    ([jump, (present, next)], skip)
}
