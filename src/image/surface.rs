//! `RENDER_SURFACE_STATE`, as far as it describes an image.

use super::error::Error;
use super::format::{Format, ONE, Swizzle, ZERO};

/// The axes of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Buffer,
    Line,
    LineArray,
    Plane,
    PlaneArray,
    Volume,
}

impl Kind {
    /// The axes that a sampler filters along.
    #[inline(always)]
    pub(crate) fn get_dimension_count(self) -> usize {
        match self {
            Self::Buffer | Self::Line | Self::LineArray => 1,
            Self::Plane | Self::PlaneArray => 2,
            Self::Volume => 3,
        }
    }

    /// Those, and an array's index.
    #[inline(always)]
    pub fn get_axis_count(self) -> usize {
        self.get_dimension_count() + usize::from(matches!(self, Self::LineArray | Self::PlaneArray))
    }
}

/// An image in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Surface {
    pub address: u64,
    pub kind: Kind,
    pub format: Format,
    /// The format's own, after the state's channel selects.
    pub swizzle: Swizzle,
    /// Along each axis: the texels, and the bytes from one to the next.
    pub size: [u32; 3],
    pub pitches: [u64; 3],
}

impl Surface {
    /// The image that the first dwords of a surface state describe. A null surface has none.
    #[inline]
    pub fn decode(state: &[u32; 10]) -> Result<Option<Self>, Error> {
        let field = |dword: usize, low: u32, count: u32| state[dword] >> low & !(!0 << count);
        let kind = match (field(0, 29, 3), field(0, 28, 1)) {
            (0, 0) => Kind::Line,
            (0, _) => Kind::LineArray,
            (1, 0) => Kind::Plane,
            (1, _) => Kind::PlaneArray,
            (2, _) => Kind::Volume,
            (4, _) => Kind::Buffer,
            (7, _) => return Ok(None),
            (other, _) => return Err(Error::SurfaceType(other)),
        };
        let refusals = [
            (field(5, 0, 8), Error::Mipmaps),
            (field(4, 3, 3), Error::Multisampling),
            (field(5, 21, 11), Error::Offset),
        ];
        if let Some((_, error)) = refusals.into_iter().find(|(bits, _)| *bits != 0) {
            return Err(error);
        }
        let format = Format::from_code(field(0, 18, 9))?;
        let [width, height, depth] = [field(2, 0, 14), field(2, 16, 14), field(3, 21, 11)];
        let (texel, pitch) = (format.get_size() as u64, u64::from(field(3, 0, 18)) + 1);
        // In texels for a 1D array, and otherwise in rows. Only `encode` sets the two reserved bits.
        let layer_pitch = 4 * u64::from(field(1, 0, 15)) + u64::from(field(1, 16, 2));
        let (last, pitches) = match kind {
            Kind::Buffer => ([width & 0x7f | height << 7 | depth << 21, 0, 0], [pitch, 0, 0]),
            Kind::Line => ([width, 0, 0], [texel, 0, 0]),
            Kind::LineArray => ([width, depth, 0], [texel, layer_pitch * texel, 0]),
            Kind::Plane => ([width, height, 0], [texel, pitch, 0]),
            Kind::PlaneArray | Kind::Volume => {
                ([width, height, depth], [texel, pitch, layer_pitch * pitch])
            }
        };
        let swizzle = [25, 22, 19, 16].map(|low| match field(7, low, 3) {
            1 => ONE,
            select @ 4.. => format.swizzle[select as usize - 4],
            _ => ZERO,
        });
        let (address, size) =
            (u64::from(state[9]) << 32 | u64::from(state[8]), last.map(|it| it.saturating_add(1)));
        Ok(Some(Self { address, kind, format, swizzle, size, pitches }))
    }

    /// An image with no padding.
    pub fn create_dense(address: u64, kind: Kind, format: Format, size: [u32; 3]) -> Self {
        let texel = format.get_size() as u64;
        let row = texel * u64::from(size[0]);
        let pitches = [texel, row, row * u64::from(size[1])];
        Self { address, kind, format, swizzle: format.swizzle, size, pitches }
    }

    /// The state of an image from [`create_dense`](Self::create_dense). Hardware's layers are a
    /// multiple of 4 rows apart, so the remainder goes into reserved bits.
    pub fn encode(&self) -> [u32; 16] {
        let [x, y, z] = self.size.map(|length| length - 1);
        let (surface_type, [width, height, depth], pitch, layer_pitch) = match self.kind {
            Kind::Buffer => (4, [x & 0x7f, x >> 7 & 0x3fff, x >> 21], self.pitches[0], 0),
            Kind::Line | Kind::LineArray => (0, [x, 0, y], self.pitches[1], x + 1),
            Kind::Plane | Kind::PlaneArray => (1, [x, y, z], self.pitches[1], y + 1),
            Kind::Volume => (2, [x, y, z], self.pitches[1], y + 1),
        };
        let is_array = self.kind.get_axis_count() > self.kind.get_dimension_count();
        let mut state = [0; 16];
        state[0] = surface_type << 29 | u32::from(is_array) << 28 | self.format.code << 18;
        state[1] = (layer_pitch / 4) | (layer_pitch % 4) << 16;
        [state[2], state[3]] = [width | height << 16, (pitch as u32 - 1) | depth << 21];
        state[7] = 4 << 25 | 5 << 22 | 6 << 19 | 7 << 16;
        [state[8], state[9]] = [self.address as u32, (self.address >> 32) as u32];
        state
    }

    /// The bytes from the first texel to the end of the last.
    #[inline(always)]
    pub fn get_extent(&self) -> u64 {
        let lengths = self.size.iter().zip(self.pitches);
        let last: u64 = lengths.map(|(&count, pitch)| u64::from(count - 1) * pitch).sum();
        last + self.format.get_size() as u64
    }

    /// Whether a channel of a color is stored, and is no constant.
    #[inline(always)]
    pub fn is_stored(&self, channel: usize) -> bool {
        self.swizzle[channel] < ZERO
    }

    /// The channel of a color that a store takes each stored channel from.
    #[inline(always)]
    pub fn list_store_channels(&self) -> impl Iterator<Item = (usize, usize)> {
        let find = |stored| self.swizzle.iter().position(|&it| usize::from(it) == stored);
        (0..self.format.get_channel_count()).filter_map(move |stored| Some((stored, find(stored)?)))
    }
}
