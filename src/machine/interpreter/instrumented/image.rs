//! What an image message does to the shadow, and its access event.

use std::ops::Range;

use zerocopy::IntoBytes;

use crate::image::LANE_COUNT;
use crate::machine::bits::runs_in;
use crate::machine::fault::AccessKind;
use crate::machine::interpreter::context::{ExecutionContext, Suspension};
use crate::machine::interpreter::image::{BoundImage, split_lanes};
use crate::machine::ir::{ImageMessage, ImageOperation, Instruction};
use crate::machine::observer::{AccessRange, AddressSpace, Event, MemoryAccess};
use crate::machine::shadow::{Origin, Sink};

/// A texel, or one byte of a block.
struct Element {
    /// In the allocation.
    offsets: Range<usize>,
    /// What a store writes.
    data: [u32; 4],
    /// The register bytes that it comes from, or goes to.
    cells: [Range<usize>; 4],
}

impl ExecutionContext<'_, '_> {
    pub(super) fn instrument_image(
        &mut self,
        instruction: &Instruction,
        message: &ImageMessage,
        lanes: u32,
    ) -> Result<(), Suspension> {
        let Some(image) = self.bind_image(instruction, message)? else { return Ok(()) };
        let axes = &message.coordinates[..image.surface.kind.get_axis_count()];
        let coordinates = split_lanes(message, lanes).flat_map(|(half, lanes)| {
            let registers = axes.iter().filter_map(move |axis| axis.get(half));
            registers.flat_map(move |at| {
                runs_in(lanes).map(move |run| at + 4 * run.start..at + 4 * run.end)
            })
        });
        let corner =
            message.header.filter(|_| message.operation.is_block()).map(|at| at + 20..at + 28);
        self.check_defined(instruction, Sink::Address, coordinates.chain(corner));

        let (elements, allocation) = (self.list_elements(message, &image, lanes), image.allocation);
        let list_cells = || elements.iter().flat_map(|element| element.cells.clone());
        if message.is_store() {
            self.check_defined(instruction, Sink::Store, list_cells());
        }
        let site = self.site(instruction);
        if let Some(shadow) = &mut self.thread.shadow {
            if message.operation.is_block() {
                shadow.clear(message.response.clone());
            }
            for (_, start) in image.list_response(message) {
                let cell = message.cell;
                runs_in(lanes)
                    .for_each(|run| shadow.clear(start + cell * run.start..start + cell * run.end));
            }
        }
        for (written, Element { offsets, cells, .. }) in
            allocation.written.iter().cycle().zip(&elements)
        {
            if message.is_store() {
                written.record_store(*allocation.bytes, offsets.clone());
            } else if let Some(shadow) = &mut self.thread.shadow
                && written.find_unwritten(*allocation.bytes, offsets.clone()).next().is_some()
            {
                let origin = self.group.origins.add(Origin::Unwritten(site, allocation.into()));
                cells
                    .iter()
                    .filter(|it| !it.is_empty())
                    .for_each(|it| shadow.mark(it.clone(), origin));
            }
        }

        let ranges =
            Vec::from_iter(elements.iter().map(|Element { offsets, data, .. }| AccessRange {
                allocation: Some(allocation.into()),
                offset: offsets.start,
                len: offsets.len(),
                data: if message.is_store() { &data.as_bytes()[..offsets.len()] } else { &[] },
                is_unused: false,
            }));
        if !ranges.is_empty() {
            let kind = if message.is_store() { AccessKind::Store } else { AccessKind::Load };
            let (space, (has_response, compares, sums_floats, is_flag)) =
                (AddressSpace::Global, Default::default());
            let access = MemoryAccess {
                kind,
                space,
                ranges: &ranges,
                has_response,
                compares,
                sums_floats,
                is_flag,
            };
            self.emit_event(instruction, &Event::Access(access));
        }
        Ok(())
    }

    fn list_elements(
        &self,
        message: &ImageMessage,
        image: &BoundImage,
        lanes: u32,
    ) -> Vec<Element> {
        let (registers, surface) = (&self.thread.frame.registers, &image.surface);
        let start = (surface.address - image.allocation.address) as usize;
        if message.operation.is_block() {
            let bytes = image.list_block_bytes(message, registers).into_iter();
            return Vec::from_iter(bytes.map(|(at, offset)| Element {
                offsets: start + offset..start + offset + 1,
                data: [registers.0[at].into(), 0, 0, 0],
                cells: [at..at + 1, 0..0, 0..0, 0..0],
            }));
        }
        let mut elements = Vec::new();
        for (half, lanes) in
            split_lanes(message, lanes).filter(|_| message.operation != ImageOperation::QuerySize)
        {
            let access = image.get_access(message, half, registers);
            let texels = access.encode_texels(&image.read_color(message, half, registers));
            let is_written = |channel| surface.list_store_channels().any(|(_, it)| it == channel);
            let data = image.list_data(message, half).filter(|&(channel, _)| is_written(channel));
            let response =
                image.list_response(message).filter(|&(channel, _)| surface.is_stored(channel));
            let response =
                response.map(|(channel, at)| (channel, at + half * LANE_COUNT * message.cell));
            let mut channel_starts = [None; 4];
            data.chain(response).for_each(|(channel, at)| channel_starts[channel] = Some(at));
            for (lane, offset) in access.list_texels().filter(|(lane, _)| lanes >> lane & 1 != 0) {
                let get_cell = |at: usize| at + lane * message.cell..at + (lane + 1) * message.cell;
                elements.push(Element {
                    offsets: start + offset..start + offset + surface.format.get_size(),
                    data: texels.map(|dwords| dwords[lane]),
                    cells: channel_starts.map(|at| at.map_or(0..0, get_cell)),
                });
            }
        }
        elements
    }
}
