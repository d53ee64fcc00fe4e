//! Fills the TLB entries that generated code checks its global addresses against.

use super::context::ExecutionContext;
use super::space::{Lookup, Region, Window};
use crate::machine::ir::{Action, Effect, Message, Untyped};
use crate::machine::jit::{Exit, get_flat_tag};

impl<'a> ExecutionContext<'a, '_> {
    /// Maps the address that generated code has looked up, if it may access that. Returns whether
    /// the TLB has changed.
    pub fn fill_tlb_entry(&mut self, exit: Exit) -> Option<bool> {
        let (translation, index) = (self.thread.translation, exit.index() + exit.distance());
        let instruction = &translation.instructions[index];
        let Action::Send(Message::Untyped(message)) = &instruction.action else { return None };
        let bounds = self.launch.get_bounds(translation, index);
        if bounds.is_some_and(|bounds| bounds.find_broken_rule(message.get_kind()).is_some())
            && !translation.is_written_back(index)
        {
            return None;
        }
        // The interpreter sees a variable's first access, and every one outside it.
        let bounds = match self
            .launch
            .find_table_access(translation, index)
            .and_then(|it| it.variable.as_ref())
        {
            Some(variable) if !variable.is_reached() => return None,
            Some(variable) => Some(&variable.bounds),
            None => bounds,
        };
        let (memory, hint) = (self.launch.memory, &message.hint);
        let lookup = Lookup { memory, bounds, local_arguments: &[], hint };
        let (address, tag) =
            (self.worker.workspace.lookup_address, self.worker.workspace.lookup_tag);
        let region @ Region::Global { base, .. } =
            message.space.resolve_with(self.launch, |_| tag as u32)
        else {
            return None;
        };
        let mut window = region.find_global_window(address, lookup)?;
        let checks_definedness = self.launch.options.checks_uninitialised();
        if checks_definedness {
            window = self.narrow_to_defined(window, address, message)?;
        }

        let flat_tag = get_flat_tag(translation, index, message.get_kind(), checks_definedness);
        // SAFETY: the launch's allocations outlive its workers.
        Some(unsafe {
            self.worker.workspace.fill_tlb_entry(
                exit.entry(),
                (base, window.start, window.bytes),
                message.address_bytes,
                flat_tag,
            )
        })
    }

    /// The part of `window` around `address` in which `message` needs no shadow of memory.
    fn narrow_to_defined(
        &mut self,
        window: Window<'a>,
        address: u64,
        message: &Untyped,
    ) -> Option<Window<'a>> {
        let part = window.allocation.filter(|part| part.initialised)?;
        let whole = self.launch.memory.find_near(part.address, &message.hint)?;
        let Some(written) =
            whole.written.as_ref().filter(|written| !written.is_complete(*whole.bytes))
        else {
            return Some(window);
        };
        let skipped = (part.address - whole.address) as usize;
        let offset = usize::try_from(address.wrapping_sub(window.start))
            .ok()
            .filter(|&offset| offset < window.bytes.len())?;
        self.worker.stores_to_unwritten |= message.effect == Effect::Store;
        let run = match message.effect {
            Effect::Load => written.find_written_run(*whole.bytes, skipped + offset),
            Effect::Store if message.size < 4 => {
                written.find_host_writes(*whole.bytes, skipped + offset)
            }
            _ => return Some(window),
        };
        let [start, end] =
            [run.start, run.end].map(|bound| bound.saturating_sub(skipped).min(window.bytes.len()));
        let bytes = window.bytes.slice(start, end - start);
        Some(Window { start: window.start.wrapping_add(start as u64), bytes, ..window })
    }
}
