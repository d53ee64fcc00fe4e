//! Recognises a load and then a store at the same addresses, as in `counts[bin]++` and `out[i].x = 1`.

use super::byte_set::RegisterByteSet;
use super::def_use::AnalyzedFunction;
use super::spin_wait::MAX_IDIOM_LENGTH;
use crate::machine::ir::{Action, Addresses, Effect, Message, Op, OpKind, Opcode, Untyped};

impl AnalyzedFunction {
    /// The load to whose value the message at `store` has added, if it stores the sum at the same
    /// addresses on behalf of work-items.
    pub fn find_incremented_load(&self, store: usize) -> Option<usize> {
        *self.results[store].incremented_load.get_or_init(|| {
            let (message, mask) = (self.get_shared_access(store)?, &self.instructions[store].mask);
            // The compiler replaces the accesses of all lanes to one address with a single one.
            let is_scalar = mask.all == 1 && message.get_span() <= size_of::<u64>();
            let is_for_work_items = match mask.is_masked() {
                true => mask.all > 1 && !message.is_block,
                false => is_scalar && !mask.is_predicated(),
            };
            let load = is_for_work_items.then(|| self.find_preceding_load(store))??;
            self.stores_sum(load, store, is_scalar).then_some(load)
        })
    }

    /// The load of a vector that the message at `store` writes back with some elements replaced.
    /// That is how the compiler stores a part of a vector.
    pub fn find_written_back_load(&self, store: usize) -> Option<usize> {
        *self.results[store].written_back_load.get_or_init(|| {
            self.get_shared_access(store).filter(|message| message.components > 1)?;
            let load = self.find_preceding_load(store)?;
            let mut copies = self.get_action_def_use(load).writes.clone();
            for index in load + 1..store {
                for (nth, def_use) in self.get_def_uses(index).iter().enumerate() {
                    if def_use.reads.intersects(&copies) {
                        self.get_ops(index).get(nth).filter(|op| is_copy(op))?;
                        copies.add(&def_use.writes);
                    } else if def_use.overwrites {
                        copies.remove(&def_use.writes);
                    }
                }
            }
            self.get_action_def_use(store).reads.intersects(&copies).then_some(load)
        })
    }

    /// Whether the instruction at `load` is such a load.
    #[cold]
    pub fn is_written_back(&self, load: usize) -> bool {
        self.get_following(load + 1).any(|store| self.find_written_back_load(store) == Some(load))
    }

    /// The nearest load from the addresses that the message at `store` writes.
    fn find_preceding_load(&self, store: usize) -> Option<usize> {
        let message = self.get_shared_access(store).filter(|it| it.effect == Effect::Store)?;
        let Addresses::PerLane(start) = message.addresses else { return None };
        let mask = &self.instructions[store].mask;
        let len = mask.all.count_ones() as usize * message.address_bytes;
        let addresses = RegisterByteSet::of(start..start + len);
        let keeps_addresses = |&index: &usize| {
            !matches!(
                self.instructions[index].action,
                Action::Send(Message::Fence { .. } | Message::Signal(_))
            ) && self.get_def_uses(index).iter().all(|each| !each.writes.intersects(&addresses))
        };
        let get_location =
            |each: &Untyped| (each.space, each.addresses, each.offset, each.size, each.components);
        let is_load = |&index: &usize| {
            self.get_shared_access(index).is_some_and(|load| {
                load.effect == Effect::Load && get_location(load) == get_location(message)
            })
        };
        let preceding = (store.saturating_sub(MAX_IDIOM_LENGTH)..store).rev();
        preceding.take_while(keeps_addresses).find(is_load)
    }

    /// Whether `store` reads the sum of anything and what `load` fetches.
    fn stores_sum(&self, load: usize, store: usize, is_scalar: bool) -> bool {
        let mut copies = self.get_action_def_use(load).writes.clone();
        let mut sums = RegisterByteSet::default();
        for index in load + 1..store {
            for (nth, def_use) in self.get_def_uses(index).iter().enumerate() {
                let op = self.get_ops(index).get(nth);
                let [reads_copy, reads_sum] =
                    [&copies, &sums].map(|bytes| def_use.reads.intersects(bytes));
                if def_use.overwrites {
                    copies.remove(&def_use.writes);
                    sums.remove(&def_use.writes);
                }
                let adds = op.is_some_and(|op| is_addition(op, is_scalar));
                if adds && reads_copy || reads_sum && (adds || op.is_some_and(is_copy)) {
                    sums.add(&def_use.writes);
                } else if reads_copy && op.is_some_and(is_copy) {
                    copies.add(&def_use.writes);
                }
            }
        }
        self.get_action_def_use(store).reads.intersects(&sums)
    }
}

fn is_copy(op: &Op) -> bool {
    match op.kind {
        OpKind::Lanewise(computation) => computation.opcode == Opcode::Copy,
        OpKind::Gather(_) | OpKind::Scatter(_) => true,
    }
}

/// A scalar sum of two float variables does not count: assembly kernels update a matrix's last
/// element that way.
fn is_addition(op: &Op, is_scalar: bool) -> bool {
    op.get_computation().is_some_and(|computation| {
        use Opcode::*;
        let has_constant = op.inputs[..2].iter().any(|input| input.size == 0);
        matches!(computation.opcode, Add | Add3 | Subtract | MultiplyAdd)
            && (!is_scalar || !computation.ty.is_float() || op.mask.is_masked() || has_constant)
    })
}
