//! Sends a message to the sampler or the typed unit.

use std::ops::Range;

use half::f16;

use super::context::{ExecutionContext, Suspension};
use crate::arch::REGISTER_BYTES;
use crate::host::SharedBytesMut;
use crate::image::{self, BlockAccess, Color, LANE_COUNT, Lanes, Sampler, Surface, TexelAccess};
use crate::machine::bits::lanes_in;
use crate::machine::fault::{AccessKind, Fault, OUT_OF_BOUNDS};
use crate::machine::ir::{ImageMessage, ImageOperation, Instruction};
use crate::machine::memory::Allocation;
use crate::machine::registers::Registers;
use crate::machine::unsupported::Feature;

/// The image and the sampler that a message names.
pub struct BoundImage<'a> {
    pub surface: Surface,
    pub allocation: &'a Allocation<'a>,
    /// Exactly the surface's extent.
    pub bytes: SharedBytesMut<'a>,
    sampler: Option<Sampler>,
    /// A bit for each channel that the message moves.
    channels: u8,
}

impl BoundImage<'_> {
    /// The access of the 16 lanes from `16 * half`.
    #[inline(always)]
    pub fn get_access(
        &self,
        message: &ImageMessage,
        half: usize,
        registers: &Registers,
    ) -> TexelAccess<'_> {
        let read = |axis: usize| {
            message.coordinates[axis].get(half).map_or([0; _], |&at| registers.read(at))
        };
        let coordinates = [read(0), read(1), read(2)];
        TexelAccess {
            surface: &self.surface,
            bytes: self.bytes,
            sampler: self.sampler,
            coordinates,
        }
    }

    /// Each channel that a store has, and the register with those lanes of it.
    #[inline(always)]
    pub fn list_data(
        &self,
        message: &ImageMessage,
        half: usize,
    ) -> impl Iterator<Item = (usize, usize)> {
        let registers = message.data.iter().skip(half).step_by(message.lane_count / LANE_COUNT);
        lanes_in(self.channels).zip(registers.copied())
    }

    #[inline(always)]
    pub fn read_color(&self, message: &ImageMessage, half: usize, registers: &Registers) -> Color {
        let mut color = Color::default();
        self.list_data(message, half).for_each(|(channel, at)| color[channel] = registers.read(at));
        color
    }

    /// Each channel that a response has, and the offset of its first lane.
    #[inline(always)]
    pub fn list_response(&self, message: &ImageMessage) -> impl Iterator<Item = (usize, usize)> {
        let stride = (message.lane_count * message.cell).next_multiple_of(REGISTER_BYTES);
        let Range { start, end } = message.response;
        lanes_in(self.channels)
            .zip((0..(end - start) / stride).map(move |nth| start + nth * stride))
    }

    /// For each byte of a block message, its offsets in the registers and in the image.
    pub fn list_block_bytes(
        &self,
        message: &ImageMessage,
        registers: &Registers,
    ) -> Vec<(usize, usize)> {
        let block = BlockAccess::decode(registers.read(message.header.unwrap_or_default()));
        let locate = |(byte, offset): (usize, usize)| match message.is_store() {
            true => {
                Some((message.data.get(byte / REGISTER_BYTES)? + byte % REGISTER_BYTES, offset))
            }
            false => Some((message.response.clone().nth(byte)?, offset)),
        };
        block.list_bytes(&self.surface, !message.is_store()).filter_map(locate).collect()
    }
}

impl<'a> ExecutionContext<'a, '_> {
    /// The message's image, unless it has none in memory, which is reported.
    pub fn bind_image(
        &mut self,
        instruction: &Instruction,
        message: &ImageMessage,
    ) -> Result<Option<BoundImage<'a>>, Suspension> {
        self.decode_states(message).map_err(|error| self.refuse(instruction, Feature::Image(error)))
    }

    #[inline(always)]
    fn decode_states(
        &self,
        message: &ImageMessage,
    ) -> Result<Option<BoundImage<'a>>, image::Error> {
        let (launch, registers) = (self.launch, &self.thread.frame.registers);
        let (memory, bases) = (launch.memory, &launch.dispatch.bases);
        let [surface_hint, sampler_hint, texel_hint] = &message.hints;
        let address = message.space.find_state(launch, registers);
        let state = address.and_then(|address| memory.read_near(address, surface_hint));
        let Some(surface) = state.as_ref().map_or(Ok(None), Surface::decode)? else {
            return Ok(None);
        };
        let (mut channels, mut sampler_table) = (message.channels, bases.sampler_table);
        if let Some(header) = message.header.filter(|_| message.operation.is_for_sampler()) {
            let [.., controls, table]: [u32; 4] = registers.read(header);
            if controls & 0xfff != 0 {
                return Err(image::Error::TexelOffsets);
            }
            (channels, sampler_table) = (!(controls >> 12) as u8 & 0xf, table & !15);
        }
        let sampler = match message.operation {
            ImageOperation::Sample(index) => {
                let address =
                    bases.sampler.wrapping_add(u64::from(sampler_table) + 16 * u64::from(index));
                let state = memory.read_near(address, sampler_hint);
                Some(Sampler::decode(state.ok_or(image::Error::UnmappedSampler)?)?)
            }
            _ => None,
        };
        Ok(memory.find_near(surface.address, texel_hint).and_then(|allocation| {
            let (start, extent) = (surface.address - allocation.address, surface.get_extent());
            let bytes = (start + extent <= allocation.bytes.len() as u64)
                .then(|| allocation.bytes.slice(start as usize, extent as usize))?;
            Some(BoundImage { surface, allocation, bytes, sampler, channels })
        }))
    }

    #[inline(never)]
    pub fn send_image(
        &mut self,
        instruction: &Instruction,
        message: &ImageMessage,
        lanes: u32,
    ) -> Result<(), Suspension> {
        let kind = if message.is_store() { AccessKind::Store } else { AccessKind::Load };
        let Some(image) = self.bind_image(instruction, message)? else {
            self.thread.frame.registers.0[message.response.clone()].fill(0);
            let headline =
                || format!("{kind} in an image that is null, or is not inside one allocation");
            self.report(instruction, OUT_OF_BOUNDS, || Fault::error(OUT_OF_BOUNDS, headline()));
            return Ok(());
        };
        self.group.changed_memory(message.is_store());
        let registers = &mut self.thread.frame.registers;
        if message.operation.is_block() {
            for (at, offset) in image.list_block_bytes(message, registers) {
                match kind {
                    AccessKind::Store => image.bytes.write(offset, &registers.0[at]),
                    _ => registers.0[at] = image.bytes.read(offset),
                }
            }
            return Ok(());
        }
        let (dispatch, simd) = (self.launch.dispatch, self.launch.options.simd);
        let checks_bounds = match message.operation {
            ImageOperation::Fetch => dispatch.checks_image_fetches,
            operation => !operation.is_for_sampler() && dispatch.checks_pointers,
        };
        // The response may lie over the coordinates.
        let mut colors = [None, None];
        for (half, lanes) in split_lanes(message, lanes) {
            let access = image.get_access(message, half, &self.thread.frame.registers);
            let outside = if checks_bounds { access.find_outside_lanes() & lanes } else { 0 };
            if let Some(lane) = lanes_in(outside).next() {
                let create = || create_bounds_fault(kind, &access, image.allocation, half, lane);
                self.report(instruction, OUT_OF_BOUNDS, create);
            }
            match message.operation {
                ImageOperation::Store => {
                    access.store(
                        simd,
                        lanes,
                        image.read_color(message, half, &self.thread.frame.registers),
                    );
                }
                ImageOperation::QuerySize => {
                    let ([width, height, depth], level_count) = (image.surface.size, 1);
                    colors[half] =
                        Some([width, height, depth, level_count].map(|value| [value; _]));
                }
                _ => colors[half] = Some(access.load(simd)),
            }
        }
        let is_float =
            message.operation != ImageOperation::QuerySize && !image.surface.format.is_integer();
        for (half, lanes) in split_lanes(message, lanes) {
            let Some(color) = &colors[half] else { continue };
            for (channel, start) in image.list_response(message) {
                let (at, registers) =
                    (start + half * LANE_COUNT * message.cell, &mut self.thread.frame.registers);
                write_channel(registers, at, message.cell, is_float, lanes, &color[channel]);
            }
        }
        Ok(())
    }
}

/// Each half of a message that has enabled `lanes`, and those.
#[inline(always)]
pub fn split_lanes(message: &ImageMessage, lanes: u32) -> impl Iterator<Item = (usize, u32)> {
    let halves = (0..message.lane_count / LANE_COUNT)
        .map(move |half| (half, lanes >> (LANE_COUNT * half) & 0xffff));
    halves.filter(|&(_, lanes)| lanes != 0)
}

#[inline(always)]
fn write_channel(
    registers: &mut Registers,
    at: usize,
    cell: usize,
    is_float: bool,
    lanes: u32,
    values: &Lanes<u32>,
) {
    if (cell, lanes) == (4, 0xffff) {
        return registers.write(at, values);
    }
    for lane in lanes_in(lanes) {
        match (at + lane * cell, values[lane]) {
            (at, value) if cell == 4 => registers.write(at, &value),
            (at, bits) if is_float => registers.write(at, &f16::from_f32(f32::from_bits(bits))),
            (at, value) => registers.write(at, &(value as u16)),
        }
    }
}

#[cold]
fn create_bounds_fault(
    kind: AccessKind,
    access: &TexelAccess,
    allocation: &Allocation,
    half: usize,
    lane: usize,
) -> Fault {
    let axes = 0..access.surface.kind.get_axis_count();
    let indices = axes.clone().map(|axis| access.coordinates[axis][lane].cast_signed().to_string());
    let sizes = axes.map(|axis| access.surface.size[axis].to_string());
    let headline = format!(
        "{kind} at texel ({}) of {}, which has {} texels",
        Vec::from_iter(indices).join(", "),
        allocation.name,
        Vec::from_iter(sizes).join("x")
    );
    Fault { buffer: Some(allocation.into()), ..Fault::error(OUT_OF_BOUNDS, headline) }
        .note(format!("the first lane at fault is {}", half * LANE_COUNT + lane))
}
