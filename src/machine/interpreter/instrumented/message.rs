//! Messages of an instrumented thread: what they do to the shadow, and the events that they emit.

use std::ops::Range;

use crate::Checks;
use crate::arch::REGISTER_BYTES;
use crate::block::{Access, Operation, Payload};
use crate::host::SharedBytesMut;
use crate::machine::bits::{lanes_in, runs_in};
use crate::machine::interpreter::context::{ExecutionContext, Suspension};
use crate::machine::interpreter::space::{OnChip, Region};
use crate::machine::ir::{Addresses, Atomic, Block, Effect, Instruction, Message, Untyped};
use crate::machine::memory::Allocation;
use crate::machine::observer::Event;
use crate::machine::registers::GENERAL_END;
use crate::machine::shadow::{Origin, Shadow, ShadowSpace, Sink};
use crate::machine::state::AccessSegment;

impl<'a> ExecutionContext<'a, '_> {
    pub fn send_instrumented(
        &mut self,
        instruction: &Instruction,
        message: &Message,
    ) -> Result<(), Suspension> {
        let lanes = instruction.mask.get_enabled_lanes(&self.thread.frame.registers);
        self.check_flags_defined(
            instruction,
            instruction.mask.get_executing_lanes(&self.thread.frame.registers),
        );
        match *message {
            _ if lanes == 0 => {}
            Message::Indirect(ref indirect) => {
                let message = self.decode_indirect(instruction, indirect)?;
                return self.send_instrumented(instruction, &message);
            }
            Message::Untyped(ref untyped) => {
                return self.send_untyped_instrumented(instruction, untyped, lanes);
            }
            Message::Block(ref block) => {
                self.instrument_block(instruction, block);
                if block.message.op == Operation::Store && self.launch.dispatch.replay.is_some() {
                    return Ok(());
                }
            }
            Message::Image(ref image) => match &self.launch.dispatch.replay {
                None => self.instrument_image(instruction, image, lanes)?,
                Some(_) if image.is_store() => return Ok(()),
                // A replay does not follow texels, which may be the racing bytes.
                Some(replay) => replay.assume_use(),
            },
            Message::Fence { local, reaches_other_groups, response } => {
                if let (Some(at), Some(shadow)) = (response, &mut self.thread.shadow) {
                    shadow.clear(at..at + REGISTER_BYTES);
                }
                self.emit_event(instruction, &Event::Fence { local, reaches_other_groups });
            }
            Message::Signal(_) | Message::End => {}
        }
        self.send(instruction, message)
    }

    fn send_untyped_instrumented(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
    ) -> Result<(), Suspension> {
        let lanes = if message.is_block { 1 } else { lanes };
        let region = self.resolve_region(message);
        match message.addresses {
            Addresses::PerLane(at) => {
                let size = message.address_bytes;
                self.check_defined(
                    instruction,
                    Sink::Address,
                    runs_in(lanes).map(|run| at + run.start * size..at + run.end * size),
                );
            }
            Addresses::Strided(at) => self.check_defined(
                instruction,
                Sink::Address,
                std::iter::once(at..at + message.address_bytes.max(4) + 4),
            ),
            Addresses::Consecutive => {}
        }
        let mut segments = std::mem::take(&mut self.group.segments);
        segments.clear();
        // The kernel's arguments are defined, and nothing writes them.
        let is_argument = message.space.is_payload() && message.effect == Effect::Load;
        let space = self.get_address_space(message, region);
        let is_observed = self.is_access_observed(message.get_kind(), space);
        let replay = self.launch.dispatch.replay.as_deref().filter(|_| !is_argument);
        // Another thread may have left racing bytes in local memory.
        if replay.is_some() {
            self.thread.shadow.get_or_insert_with(Shadow::new);
        }
        let is_packed = !is_argument
            && replay.is_none()
            && self.find_defined_segments(message, lanes, region, &mut segments).is_some();
        if !is_packed {
            if !is_argument || is_observed {
                self.find_segments(message, lanes, region, &mut segments);
            }
            self.propagate_shadow(instruction, message, lanes, region, &segments);
        }
        if message.effect == Effect::Store && self.group.livelock_detector.is_some() {
            self.compare_stored(message, region, &segments);
        }

        if is_observed && !segments.is_empty() {
            self.emit_access(instruction, message, space, &segments, is_packed.then_some(lanes));
        }
        if message.effect == Effect::Store
            && self.launch.dispatch.has_work_item_lanes
            && self.launch.options.has_check(Checks::RACE)
        {
            self.check_increment(instruction, message, lanes, region);
        }
        let may_run = replay.is_none_or(|replay| {
            self.replay_untyped(replay, (instruction, message), region, &segments)
        });
        self.group.segments = segments;
        if !may_run {
            return Ok(());
        }
        let result = self.send_untyped(instruction, message, lanes);
        if message.response.is_some()
            && (message.effect != Effect::Load
                || self.thread.translation.is_flag(self.thread.pc - 1))
        {
            self.emit_event(instruction, &Event::Response);
        }
        result
    }

    /// The parts of a message that are in bounds.
    fn find_segments(
        &mut self,
        message: &Untyped,
        lanes: u32,
        region: Region,
        segments: &mut Vec<AccessSegment<'a>>,
    ) {
        let merges = !matches!(message.effect, Effect::Atomic(_))
            && !self.thread.translation.is_flag(self.thread.pc - 1);
        // A block is one long element.
        let (count, element) =
            if message.is_block { (1, message.get_span()) } else { (64, message.size) };
        let mut window = None;
        segments.clear();
        for lane in lanes_in(lanes) {
            let address = message.get_address(lane, &self.thread.frame.registers);
            let holds = |(start, offsets, _): &(u64, Range<usize>, _)| {
                offsets.contains(&(address.wrapping_sub(*start) as usize))
            };
            window = window.filter(holds).or_else(|| self.find_window(address, message, region));
            let Some((start, ref offsets, allocation)) = window else { continue };
            for (distance, register) in message.get_elements(lane).take(count) {
                let offset = (address.wrapping_sub(start) as usize).saturating_add(distance);
                let len =
                    if offsets.contains(&offset) { element.min(offsets.end - offset) } else { 0 };
                let address_of = |allocation: Option<&Allocation>| {
                    allocation.map(|allocation| allocation.address)
                };
                match segments.last_mut() {
                    _ if len == 0 => {}
                    Some(last)
                        if merges
                            && (last.offset + last.len, last.register + last.len)
                                == (offset, register)
                            && address_of(last.allocation) == address_of(allocation) =>
                    {
                        last.len += len
                    }
                    _ => segments.push(AccessSegment { allocation, offset, len, register }),
                }
            }
        }
    }

    fn propagate_shadow(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
        region: Region,
        segments: &[AccessSegment],
    ) {
        let (site, number) = (self.site(instruction), self.thread.number);
        let data = |segment: &AccessSegment, nth| {
            let start = message.data + nth * message.stride + segment.register;
            start..start + segment.len
        };
        let defines = matches!(message.effect, Effect::Store | Effect::Atomic(Atomic::Exchange));
        let overwrites = defines && message.response != Some(message.data);
        match message.effect {
            Effect::Store => {
                let mut escaping = segments
                    .iter()
                    .filter(|segment| segment.get_shadow_location(region, number).is_none());
                let shadow = self.thread.shadow.as_ref();
                let origin = escaping.find_map(|segment| {
                    let origin = shadow?.find(data(segment, 0))?;
                    let translation = self.thread.translation;
                    if let Origin::Unwritten(load, _) = self.group.origins.get(origin)
                        && let Some(index) = translation.find_written_back_load(self.thread.pc - 1)
                        && translation.instructions[index].address == load.address
                    {
                        return None;
                    }
                    // A lone element is padded only if it is a union or a structure that the work-item has built.
                    let may_be_padded = match self.group.origins.get(origin) {
                        Origin::Register(_)
                        | Origin::Memory(_, ShadowSpace::Private | ShadowSpace::Scratch(_)) => true,
                        Origin::Memory(..) | Origin::Unwritten(..) => message.components > 1,
                        Origin::OverRead(..) | Origin::Padding(_) | Origin::Race(_) => false,
                    };
                    (!may_be_padded
                        || !segment.has_only_padding(message, &shadow?.bits.0[message.data..]))
                    .then_some(origin)
                });
                self.report_use(instruction, Sink::Store, origin);
            }
            Effect::Atomic(atomic) => {
                let mut escaping = None;
                for segment in segments {
                    let mut operands = (0..atomic.operands()).map(|nth| data(segment, nth));
                    let shadow = self.thread.shadow.as_ref();
                    let Some(origin) = operands.find_map(|bytes| shadow?.find(bytes)) else {
                        continue;
                    };
                    // In the group's own memory an undefined operand only makes the result undefined.
                    match segment.get_shadow_location(region, number) {
                        Some(_) if overwrites => {}
                        Some((space, address)) => {
                            self.group.shadow_memory.mark(space, address, segment.len, origin)
                        }
                        None => escaping = escaping.or(Some(origin)),
                    }
                }
                self.report_use(instruction, Sink::Store, escaping);
            }
            _ => {}
        }
        let Some(shadow) = &mut self.thread.shadow else { return };
        let spaces = segments
            .iter()
            .filter_map(|segment| Some((segment, segment.get_shadow_location(region, number)?)));
        if let Some(response) = message.response {
            message.get_data_ranges(lanes, response).for_each(|cells| shadow.clear(cells));
        }
        for segment in segments {
            if let Some((response, allocation)) = message.response.zip(segment.allocation) {
                let mut origin = None;
                for byte in segment
                    .find_unwritten()
                    .map(|offset| response + segment.register + offset - segment.offset)
                {
                    let add_origin =
                        || self.group.origins.add(Origin::Unwritten(site, allocation.into()));
                    shadow.mark(byte..byte + 1, *origin.get_or_insert_with(add_origin));
                }
            }

            if defines && self.launch.dispatch.replay.is_none() {
                segment.record_store();
            }
        }
        for (segment, (space, address)) in spaces {
            let (shadow_memory, origins) = (&mut self.group.shadow_memory, &mut self.group.origins);
            if let Some(response) = message.response {
                shadow_memory.load(
                    space,
                    address,
                    segment.len,
                    shadow,
                    response + segment.register,
                    || origins.add(Origin::Memory(site, space)),
                );
            }
            if overwrites {
                shadow_memory.store(
                    space,
                    address,
                    segment.len,
                    shadow,
                    message.data + segment.register,
                );
            }
        }
    }

    /// Tells the livelock detector if the store will change memory.
    fn compare_stored(&mut self, message: &Untyped, region: Region, segments: &[AccessSegment]) {
        let on_chip = OnChip::of(self.group, &mut self.thread.scratch);
        let own: SharedBytesMut =
            if region == Region::Local { on_chip.local } else { on_chip.scratch };
        let changes = segments.iter().any(|segment| {
            let (memory, data) = (
                segment.allocation.map_or(own, |allocation| allocation.bytes),
                &self.thread.frame.registers.0[message.data + segment.register..],
            );
            (0..segment.len).any(|byte| memory.read::<u8>(segment.offset + byte) != data[byte])
        });
        self.group.changed_memory(changes);
    }

    fn instrument_block(&mut self, instruction: &Instruction, block: &Block) {
        self.check_defined(
            instruction,
            Sink::Descriptor,
            std::iter::once(block.payload..block.payload + size_of::<Payload>()),
        );
        let payload: Payload = self.thread.frame.registers.read(block.payload);
        let mut other_shape = None;
        let site = block.site_for(&payload, self.launch, &mut other_shape);
        let access = site.access(&payload);
        let data = block.data..GENERAL_END.min(block.data + site.register_bytes());
        match block.message.op {
            Operation::Prefetch => {}
            Operation::Load => self.define_loaded(instruction, site, data),
            Operation::Store => {
                if self.thread.shadow.as_ref().is_some_and(|shadow| shadow.find(data).is_some()) {
                    let stored = access
                        .elements()
                        .filter(|element| element.address.is_some())
                        .map(|element| block.data + element.register_byte);
                    self.check_defined(
                        instruction,
                        Sink::Store,
                        stored.map(|at| at..at + block.message.element.bytes() as usize),
                    );
                }
                self.group.changed_memory(access.footprint().is_some());
            }
        }
        if let Some((allocation, extent)) = self.find_block_allocation(block, &access) {
            if let Some(replay) = &self.launch.dispatch.replay {
                return self.replay_block(replay, (instruction, block), &access, allocation);
            }
            self.track_block_writes(instruction, block, &access, allocation, &extent);
            self.emit_block_access(instruction, block, &access, allocation, extent);
        }
    }

    /// Records a 2D store to a buffer that began unwritten, or marks what a load finds unwritten there.
    fn track_block_writes(
        &mut self,
        instruction: &Instruction,
        block: &Block,
        access: &Access,
        allocation: &Allocation,
        extent: &Range<u64>,
    ) -> Option<()> {
        let (written, buffer) = (allocation.written.as_ref()?, *allocation.bytes);
        let get_offsets = |address: u64, len: usize| {
            let offsets = [address, address.saturating_add(len as u64)]
                .map(|bound| (bound.clamp(extent.start, extent.end) - allocation.address) as usize);
            offsets[0]..offsets[1]
        };
        let has_unwritten = |offsets| written.find_unwritten(buffer, offsets).next().is_some();
        let mut rows = access.spans().map(|span| get_offsets(span.address, span.len));
        match block.message.op {
            Operation::Store => rows.for_each(|row| written.record_store(buffer, row)),
            Operation::Load if rows.any(has_unwritten) => {
                let origin = self
                    .group
                    .origins
                    .add(Origin::Unwritten(self.site(instruction), allocation.into()));
                let (shadow, size) =
                    (self.thread.shadow.as_mut()?, block.message.element.bytes() as usize);
                for element in access.elements() {
                    let start = block.data + element.register_byte;
                    if start < GENERAL_END
                        && element
                            .address
                            .is_some_and(|address| has_unwritten(get_offsets(address, size)))
                    {
                        shadow.mark(start..start + size, origin);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }

    /// A 2D load defines its registers, but for a tail that it leaves alone. Where that already holds
    /// zero, as other chips would make it, it is as good as written.
    fn define_loaded(
        &mut self,
        instruction: &Instruction,
        site: &crate::block::Site,
        data: Range<usize>,
    ) {
        let here = self.site(instruction);
        let Some(shadow) = &mut self.thread.shadow else { return };
        for (nth, start) in data.step_by(REGISTER_BYTES).enumerate() {
            let tail =
                if self.launch.options.checks_uninitialised() { site.untouched(nth) } else { 0 };
            let stale = lanes_in(tail).any(|byte| {
                self.thread.frame.registers.0[start + byte] | shadow.bits.0[start + byte] != 0
            });
            shadow.clear(start..start + REGISTER_BYTES);
            if stale {
                let origin = self.group.origins.add(Origin::Padding(here));
                lanes_in(tail).for_each(|byte| shadow.mark(start + byte..start + byte + 1, origin));
            }
        }
    }
}
