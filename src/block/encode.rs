//! Encodes a descriptor as a message and a payload.

use zerocopy::little_endian::I32;

use super::{Descriptor, DoesNotFit, Field, Message, Payload, SURFACE_MAX, ShapeBits};

impl Descriptor {
    /// Encodes the message and payload, or returns the first value that does not fit its field.
    /// If `encoding.registers` is `None`, the register count is computed from the block shape.
    pub fn encode(&self) -> Result<(Message, Payload), DoesNotFit> {
        let payload = Payload::try_from(self)?;
        let registers = self.encoding.registers.or_else(|| Some(self.get_encoded_register_count()));
        Ok((Message { registers, ..self.message() }, payload))
    }
}

impl TryFrom<&Descriptor> for Payload {
    type Error = DoesNotFit;

    /// Encodes `d`, and rejects values that overflow their fields. `x` and `y` exclude the
    /// immediate offsets, which the message encodes.
    fn try_from(d: &Descriptor) -> Result<Self, DoesNotFit> {
        let minus_one = |field: Field, max| Ok(field.fit(d.value(field), 1..=max)? as u32 - 1);
        let origin = |field: Field, immediate: i16| {
            let value = field.fit(d.value(field), i32::MIN.into()..=i32::MAX.into())?;
            Ok(I32::new((value as i32).wrapping_sub(immediate.into())))
        };
        Ok(Self {
            base: d.base.into(),
            width_minus_one: minus_one(Field::WidthBytes, SURFACE_MAX)?.into(),
            height_minus_one: minus_one(Field::Height, SURFACE_MAX)?.into(),
            pitch_minus_one: minus_one(Field::PitchBytes, SURFACE_MAX)?.into(),
            x: origin(Field::X, d.encoding.immediate_x)?,
            y: origin(Field::Y, d.encoding.immediate_y)?,
            shape: ShapeBits::new()
                .with_width_minus_one(minus_one(Field::BlockWidth, 256)? as u8)
                .with_height_minus_one(minus_one(Field::BlockHeight, 256)? as u8)
                .with_array_len_minus_one(minus_one(Field::ArrayLen, 16)? as u8)
                .with_reserved(Field::Reserved.fit(d.encoding.reserved.into(), 0..=0xfff)? as u16),
        })
    }
}
