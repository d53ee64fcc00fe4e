//! From a `send` to the sampler or the typed unit to an [`ImageMessage`].

use arrayvec::ArrayVec;

use crate::arch::REGISTER_BYTES;
use crate::image::LANE_COUNT;
use crate::isa::Unit;
use crate::machine::ir::{ImageMessage, ImageOperation, Parameter, Space, Surface};
use crate::machine::unsupported::Feature;

/// The binding table index that stands for a bindless surface.
const BINDLESS_INDEX: u32 = 252;

/// A `send` whose registers have been located.
pub struct ImageSend {
    pub unit: Unit,
    pub descriptor: u32,
    /// For the sampler, the bindless surface that the extended descriptor may name.
    pub space: Space,
    pub lane_count: usize,
    /// The registers of both payloads.
    pub payload: ArrayVec<usize, 48>,
    pub response: std::ops::Range<usize>,
}

impl ImageSend {
    pub fn decode(self) -> Result<ImageMessage, Feature> {
        let message =
            if self.unit == Unit::Smpl { self.decode_sampler() } else { self.decode_typed() };
        message.ok_or(Feature::Message { unit: self.unit, descriptor: self.descriptor })
    }

    fn get_field(&self, low: u32, count: u32) -> u32 {
        self.descriptor >> low & !(!0 << count)
    }

    fn decode_sampler(&self) -> Option<ImageMessage> {
        let sample = ImageOperation::Sample(self.get_field(8, 4));
        // The positions of the coordinates among the parameters. Images have one level of detail.
        let (operation, positions) = match self.get_field(12, 5) {
            0x02 => (sample, [1, 2, 3]),
            0x07 => (ImageOperation::Fetch, [0, 1, 3]),
            0x0a => (ImageOperation::QuerySize, [usize::MAX; 3]),
            0x18 => (sample, [0, 1, 2]),
            0x1a => (ImageOperation::Fetch, [0, 1, 2]),
            _ => return None,
        };
        let (lane_count, has_half_parameters) = (self.get_field(17, 2) * 16, self.get_field(29, 1));
        let is_plain =
            matches!(lane_count, 16 | 32) && has_half_parameters | self.get_field(31, 1) == 0;
        is_plain.then_some(())?;
        let (header, parameters) = self.payload.split_at_checked(self.get_field(19, 1) as usize)?;
        Some(ImageMessage {
            space: match self.get_field(0, 8) {
                BINDLESS_INDEX => self.space,
                index => Space::Table(Surface::Constant(index << 24)),
            },
            header: header.first().copied(),
            cell: if self.get_field(30, 1) == 1 { 2 } else { 4 },
            ..self.create_message(operation, lane_count as usize, parameters, positions)
        })
    }

    fn decode_typed(&self) -> Option<ImageMessage> {
        let (lane_count, channels) = (self.lane_count.max(LANE_COUNT), self.get_field(12, 4) as u8);
        let has_dwords = (self.get_field(7, 2), self.get_field(9, 3)) == (2, 2);
        let (operation, data_count) = match self.get_field(0, 6) {
            0x02 if has_dwords => (ImageOperation::Load, 0),
            0x06 | 0x20 if has_dwords => {
                (ImageOperation::Store, channels.count_ones() as usize * lane_count / LANE_COUNT)
            }
            0x03 => (ImageOperation::BlockLoad, 0),
            0x07 => (ImageOperation::BlockStore, self.payload.len().checked_sub(1)?),
            _ => return None,
        };
        let (addresses, data) = self.payload.split_at(self.payload.len().checked_sub(data_count)?);
        let is_block = matches!(operation, ImageOperation::BlockLoad | ImageOperation::BlockStore);
        let parameters = if is_block { &[] } else { addresses };
        Some(ImageMessage {
            header: if is_block { Some(*addresses.first()?) } else { None },
            channels,
            data: data.try_into().ok()?,
            ..self.create_message(operation, lane_count, parameters, [0, 1, 2])
        })
    }

    fn create_message(
        &self,
        operation: ImageOperation,
        lane_count: usize,
        parameters: &[usize],
        positions: [usize; 3],
    ) -> ImageMessage {
        let get_parameter = |position| {
            let registers = parameters.chunks(4 * lane_count / REGISTER_BYTES).nth(position);
            Parameter::from_iter(registers.into_iter().flatten().copied())
        };
        ImageMessage {
            operation,
            space: self.space,
            header: None,
            coordinates: positions.map(get_parameter),
            channels: 0xf,
            data: ArrayVec::new(),
            response: self.response.clone(),
            cell: 4,
            lane_count,
            hints: Default::default(),
        }
    }
}
