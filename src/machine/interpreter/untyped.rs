//! Gathers, scatters, block loads and stores, and atomics, lane by lane and with every check.

use super::atomic::update_in_window;
use super::context::{ExecutionContext, Suspension};
use super::space::{OnChip, Region, Window, readable_len};
use super::vector;
use crate::machine::bits::lanes_in;
use crate::machine::fault::{AccessKind, Fault, MISALIGNED, OUT_OF_BOUNDS, Reach, USE_AFTER_FREE};
use crate::machine::ir::{Effect, Instruction, Untyped};

impl ExecutionContext<'_, '_> {
    /// Where a message goes. A thread gets its scratch memory when it first uses it.
    #[inline(always)]
    pub fn resolve_region(&mut self, message: &Untyped) -> Region {
        let region = message.space.resolve(self.launch, &self.thread.frame.registers);
        if region == Region::Scratch && self.thread.scratch.is_empty() {
            self.thread.allocate_scratch(self.launch.dispatch);
        }
        region
    }

    #[inline(always)]
    pub fn send_untyped(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
    ) -> Result<(), Suspension> {
        let lanes = if message.is_block { 1 } else { lanes };
        if self.group.events.message() {
            return self.send_observed_untyped(instruction, message, lanes);
        }
        self.transfer_untyped(instruction, message, lanes)
    }

    #[inline(always)]
    pub fn transfer_untyped(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
    ) -> Result<(), Suspension> {
        let (region, lookup) = (self.resolve_region(message), self.get_lookup(&message.hint));
        self.check_permissions(instruction, lookup, message.get_kind());
        self.check_usage(instruction, message, lanes, region);
        let thread = &mut *self.thread;
        let first = message.get_address(lanes.trailing_zeros() as usize, &thread.frame.registers);
        if message.effect == Effect::Load && region != Region::Scratch {
            thread.polls += u32::from(first == thread.last_read);
            thread.last_read = first;
        }
        let on_chip = OnChip::of(self.group, &mut thread.scratch);
        if let Some(window) = region.window(first, lookup, on_chip)
            && vector::transfer(
                self.launch.options.simd,
                message,
                lanes,
                first,
                &window,
                &mut thread.frame.registers,
            )
        {
            return Ok(());
        }
        if let Effect::Atomic(atomic) = message.effect
            && let Some(window) = region.window(first, lookup, on_chip)
            && let Some(changed) = update_in_window(
                atomic,
                message,
                lanes,
                region,
                &window,
                &mut thread.frame.registers,
            )
        {
            thread.polls += u32::from(!changed && message.response.is_some());
            self.group.changed_memory(changed);
            return Ok(());
        }
        self.send_by_lane(instruction, message, lanes, region)
    }

    #[inline(never)]
    fn send_by_lane(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
        region: Region,
    ) -> Result<(), Suspension> {
        let (site, lookup) = (self.site(instruction), self.get_lookup(&message.hint));
        let thread = &mut *self.thread;
        let registers = &mut thread.frame.registers;
        let on_chip = OnChip::of(self.group, &mut thread.scratch);
        let mut addresses = [0; 32];
        lanes_in(lanes).for_each(|lane| addresses[lane] = message.get_address(lane, registers));
        // The response may lie over the operands.
        let mut operands = [[0; 32]; 2];
        if let Effect::Atomic(atomic) = message.effect {
            for (operand, at) in
                operands.iter_mut().zip([0, message.stride]).take(atomic.operands())
            {
                for lane in lanes_in(lanes) {
                    let cell: u64 = registers.read(message.data + at + lane * message.cell);
                    operand[lane] = cell & u64::MAX >> (64 - 8 * message.size);
                }
            }
        }
        let (mut outside, mut misaligned, mut changed) = (None, None, false);
        let (mut excess, mut window) = (Vec::new(), None::<Window>);
        for lane in lanes_in(lanes) {
            let address = addresses[lane];
            if window.is_none_or(|window| {
                address.wrapping_sub(window.start) >= window.bytes.len() as u64
            }) {
                window = region.nearest(address, lookup, on_chip);
            }
            let reach = Reach {
                kind: message.get_kind(),
                lane,
                address: region.get_address_in(window.as_ref(), address),
                size: message.get_span(),
            };
            if reach.address & (message.get_alignment() as u64 - 1) != 0 {
                misaligned.get_or_insert((reach, window));
            }
            for (distance, at) in message.get_elements(lane) {
                let element = window.and_then(|window| {
                    locate(message, region, &window, address.wrapping_add(distance as u64))
                });
                if element.is_none() {
                    outside.get_or_insert((reach, window));
                }
                let mut value = [0; 8];
                match (message.effect, element) {
                    (Effect::Load, Some(bytes)) => bytes.read_into(0, &mut value[..bytes.len()]),
                    (Effect::Store, Some(bytes)) => {
                        bytes.write(0, &registers.0[message.data + at..][..message.size])
                    }
                    (Effect::Atomic(atomic), Some(bytes)) => {
                        let apply = |old| {
                            atomic.apply(message.size, old, operands[0][lane], operands[1][lane])
                        };
                        // Only this worker can reach a group's own memory.
                        let (old, new) = match region {
                            Region::Global { .. } => bytes.update(apply),
                            _ => bytes.update_alone(apply),
                        };
                        changed |= new != old;
                        value = old.to_le_bytes();
                    }
                    _ => {}
                }
                if let Some(response) = message.response {
                    // A constant length makes the usual case a move, not a call.
                    match message.cell {
                        4 => registers.write(response + at, &value[..4]),
                        cell => registers.write(response + at, &value[..cell]),
                    }
                    if let Some((bytes, window)) =
                        element.zip(window).filter(|(bytes, _)| bytes.len() < message.size)
                    {
                        excess.push((
                            window,
                            response + at + bytes.len()..response + at + message.size,
                        ));
                    }
                }
            }
        }
        thread.polls += u32::from(
            message.get_kind() == AccessKind::Atomic && !changed && message.response.is_some(),
        );
        let describe = |window: Option<Window>| window.map(|window| region.describe(&window));
        if let Some((reach, window)) = outside {
            match self
                .launch
                .memory
                .freed_at(reach.address)
                .filter(|_| matches!(region, Region::Global { .. }) && lookup.bounds.is_none())
            {
                Some(freed) => self.worker.findings.add(site, USE_AFTER_FREE, || {
                    Fault::use_after_free(reach.kind, reach.address, freed)
                }),
                None => self
                    .worker
                    .findings
                    .add(site, OUT_OF_BOUNDS, || Fault::out_of_bounds(reach, describe(window))),
            }
        }
        if let Some((reach, window)) = misaligned.filter(|_| message.effect != Effect::Prefetch) {
            self.worker.findings.add(site, MISALIGNED, || {
                Fault::misaligned(reach, message.get_alignment(), describe(window))
            });
        }
        let over_read = excess.first().map(|(window, _)| region.describe(window));
        let ranges: Vec<_> = excess.into_iter().map(|(_, range)| range).collect();
        self.group.changed_memory(changed);
        over_read
            .map_or(Ok(()), |buffer| Err(self.over_read(instruction, buffer, ranges.into_iter())))
    }
}

/// The bytes of the element at `address`, unless it is out of bounds. One that a load may over-read
/// comes back short.
fn locate<'a>(
    message: &Untyped,
    region: Region,
    window: &Window<'a>,
    address: u64,
) -> Option<crate::host::SharedBytesMut<'a>> {
    let (offset, len) = (address.wrapping_sub(window.start), window.bytes.len());
    let reads = matches!(message.effect, Effect::Load | Effect::Prefetch);
    let limit = match region {
        _ if !reads => len,
        // The compiler merges fills into one of a whole power of two, which may run past the last spill.
        Region::Scratch if message.is_block => len + message.get_span() / 2,
        _ => readable_len(region.guest_address(window.start), len),
    };
    (offset.checked_add(message.size as u64)? <= limit as u64).then(|| {
        let start = len.min(offset as usize);
        window.bytes.slice(start, message.size.min(len - start))
    })
}
