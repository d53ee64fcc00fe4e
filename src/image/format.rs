//! Texel formats, and the conversions of their channels. The codes are those of the driver's
//! `RENDER_SURFACE_STATE`.

use std::sync::LazyLock;

use half::f16;

use super::error::Error;
use super::lanes::{Color, Lanes, build_lanes, clamp_float, round_to_integer};

/// What the bits of a channel stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Numeric {
    /// A fraction from 0 to 1.
    Unorm,
    /// A fraction from -1 to 1.
    Snorm,
    /// A signed integer.
    Sint,
    /// An unsigned integer.
    Uint,
    /// A float of 16 or 32 bits.
    Float,
    /// A fraction from 0 to 1 on the sRGB curve, apart from alpha.
    Srgb,
}

/// For each of red, green, blue and alpha: the index of a stored channel, [`ZERO`] or [`ONE`].
pub type Swizzle = [u8; 4];
pub const ZERO: u8 = 4;
pub const ONE: u8 = 5;

const R: Swizzle = [0, ZERO, ZERO, ONE];
const RG: Swizzle = [0, 1, ZERO, ONE];
const RGB: Swizzle = [0, 1, 2, ONE];
const RGBA: Swizzle = [0, 1, 2, 3];
const BGR: Swizzle = [2, 1, 0, ONE];
const BGRA: Swizzle = [2, 1, 0, 3];
const ALPHA: Swizzle = [ZERO, ZERO, ZERO, 0];
const LUMINANCE: Swizzle = [0, 0, 0, ONE];
const INTENSITY: Swizzle = [0; 4];

const NONE: u32 = u32::MAX;
const NUMERICS: [Numeric; 6] =
    [Numeric::Unorm, Numeric::Snorm, Numeric::Sint, Numeric::Uint, Numeric::Float, Numeric::Srgb];
/// A swizzle, the bits of each stored channel, and the code for each of [`NUMERICS`].
const LAYOUTS: [(Swizzle, [u8; 4], [u32; 6]); 29] = [
    (R, [8, 0, 0, 0], [0x140, 0x141, 0x142, 0x143, NONE, NONE]),
    (R, [16, 0, 0, 0], [0x10a, 0x10b, 0x10c, 0x10d, 0x10e, NONE]),
    (R, [32, 0, 0, 0], [NONE, NONE, 0xd6, 0xd7, 0xd8, NONE]),
    // A depth and a stencil.
    (R, [24, 8, 0, 0], [0xd9, NONE, NONE, NONE, NONE, NONE]),
    (R, [32, 32, 0, 0], [NONE, NONE, NONE, NONE, 0x88, NONE]),
    (RG, [8, 8, 0, 0], [0x106, 0x107, 0x108, 0x109, NONE, NONE]),
    (RG, [16, 16, 0, 0], [0xcc, 0xcd, 0xce, 0xcf, 0xd0, NONE]),
    (RG, [32, 32, 0, 0], [NONE, NONE, 0x86, 0x87, 0x85, NONE]),
    (RGB, [8, 8, 8, 0], [0x193, 0x194, 0x1c9, 0x1c8, NONE, 0x1a8]),
    (RGB, [16, 16, 16, 0], [0x19c, 0x19d, 0x1b1, 0x1b0, 0x19b, NONE]),
    (RGB, [32, 32, 32, 0], [NONE, NONE, 0x41, 0x42, 0x40, NONE]),
    (RGBA, [8; 4], [0xc7, 0xc9, 0xca, 0xcb, NONE, 0xc8]),
    (RGBA, [16; 4], [0x80, 0x81, 0x82, 0x83, 0x84, NONE]),
    (RGBA, [32; 4], [NONE, NONE, 0x01, 0x02, 0x00, NONE]),
    (RGBA, [10, 10, 10, 2], [0xc2, 0x1b3, 0x1b6, 0xc4, NONE, NONE]),
    (BGRA, [8; 4], [0xc0, NONE, NONE, NONE, NONE, 0xc1]),
    (BGRA, [10, 10, 10, 2], [0xd1, 0x1b7, 0x1bb, 0x1ba, NONE, NONE]),
    (BGRA, [5, 5, 5, 1], [0x102, NONE, NONE, NONE, NONE, NONE]),
    (BGRA, [4; 4], [0x104, NONE, NONE, NONE, NONE, NONE]),
    (BGR, [5, 6, 5, 0], [0x100, NONE, NONE, NONE, NONE, NONE]),
    (ALPHA, [8, 0, 0, 0], [0x144, NONE, NONE, NONE, NONE, NONE]),
    (ALPHA, [16, 0, 0, 0], [0x113, NONE, NONE, NONE, 0x117, NONE]),
    (ALPHA, [32, 0, 0, 0], [NONE, NONE, NONE, NONE, 0xe5, NONE]),
    (LUMINANCE, [8, 0, 0, 0], [0x146, NONE, NONE, NONE, NONE, NONE]),
    (LUMINANCE, [16, 0, 0, 0], [0x112, NONE, NONE, NONE, 0x116, NONE]),
    (LUMINANCE, [32, 0, 0, 0], [NONE, NONE, NONE, NONE, 0xe4, NONE]),
    (INTENSITY, [8, 0, 0, 0], [0x145, NONE, NONE, NONE, NONE, NONE]),
    (INTENSITY, [16, 0, 0, 0], [0x111, NONE, NONE, NONE, 0x115, NONE]),
    (INTENSITY, [32, 0, 0, 0], [NONE, NONE, NONE, NONE, 0xe3, NONE]),
];

/// By code.
static FORMATS: LazyLock<[Option<Format>; 512]> = LazyLock::new(|| {
    let mut formats = [None; 512];
    for (swizzle, bits, codes) in LAYOUTS {
        for (numeric, code) in NUMERICS.into_iter().zip(codes).filter(|&(_, code)| code != NONE) {
            formats[code as usize] = Some(Format { code, numeric, bits, swizzle });
        }
    }
    formats
});

static SRGB_TO_LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| match byte as f64 / 255.0 {
        value @ ..=0.04045 => (value / 12.92) as f32,
        value => libm::pow((value + 0.055) / 1.055, 2.4) as f32,
    })
});

/// The layout of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub(crate) code: u32,
    pub(crate) numeric: Numeric,
    /// From the least significant, and 0 past the last channel.
    pub(crate) bits: [u8; 4],
    pub(super) swizzle: Swizzle,
}

impl Format {
    /// The format with 1, 2 or 4 channels of `bit_count` bits each, red first, if there is one.
    pub fn find(numeric: Numeric, bit_count: u8, channel_count: usize) -> Option<Self> {
        let swizzle = [(1, R), (2, RG), (4, RGBA)].into_iter().find(|it| it.0 == channel_count)?.1;
        let bits = std::array::from_fn(|index| if index < channel_count { bit_count } else { 0 });
        let mut formats = FORMATS.iter().flatten().copied();
        formats.find(|it| (it.numeric, it.bits, it.swizzle) == (numeric, bits, swizzle))
    }

    #[inline]
    pub(super) fn from_code(code: u32) -> Result<Self, Error> {
        FORMATS.get(code as usize).copied().flatten().ok_or(Error::Format(code))
    }

    /// The bytes of one texel.
    #[inline(always)]
    pub fn get_size(self) -> usize {
        self.get_bit_offset(4) / 8
    }

    #[inline(always)]
    pub(crate) fn get_channel_count(self) -> usize {
        self.bits.iter().filter(|&&bits| bits != 0).count()
    }

    #[inline(always)]
    pub(crate) fn is_integer(self) -> bool {
        matches!(self.numeric, Numeric::Sint | Numeric::Uint)
    }

    #[inline(always)]
    fn get_bit_offset(self, channel: usize) -> usize {
        self.bits[..channel].iter().map(|&bits| usize::from(bits)).sum()
    }

    #[inline(always)]
    fn get_numeric(self, channel: usize) -> Numeric {
        if (self.numeric, channel) == (Numeric::Srgb, 3) { Numeric::Unorm } else { self.numeric }
    }

    /// The value of a stored channel of the texels whose dwords are `texels`.
    #[inline(always)]
    pub(super) fn decode_channel(self, texels: &Color, channel: usize) -> Lanes<u32> {
        let (offset, unused) = (self.get_bit_offset(channel), 32 - u32::from(self.bits[channel]));
        let (dwords, shift) = (&texels[offset / 32], unused - offset as u32 % 32);
        let unsigned = |lane: usize| dwords[lane] << shift >> unused;
        let signed = |lane: usize| (dwords[lane] << shift).cast_signed() >> unused;
        let max = u32::MAX >> unused;
        match self.get_numeric(channel) {
            Numeric::Unorm => {
                build_lanes(|lane| (unsigned(lane).cast_signed() as f32 / max as f32).to_bits())
            }
            Numeric::Snorm => build_lanes(|lane| {
                clamp_float(signed(lane) as f32 / (max / 2) as f32, -1.0, 1.0).to_bits()
            }),
            Numeric::Sint => build_lanes(|lane| signed(lane).cast_unsigned()),
            Numeric::Float if unused != 0 => {
                build_lanes(|lane| f16::from_bits(unsigned(lane) as u16).to_f32_const().to_bits())
            }
            Numeric::Uint | Numeric::Float => build_lanes(unsigned),
            Numeric::Srgb => {
                let table = &*SRGB_TO_LINEAR;
                build_lanes(|lane| table[unsigned(lane) as usize % 256].to_bits())
            }
        }
    }

    /// Adds a stored channel to the dwords of `texels`. It saturates, and rounds to nearest even.
    #[inline(always)]
    pub(super) fn encode_channel(self, values: &Lanes<u32>, channel: usize, texels: &mut Color) {
        let (offset, max) = (self.get_bit_offset(channel), u32::MAX >> (32 - self.bits[channel]));
        let signed_max = (max / 2).cast_signed();
        let float = |lane: usize| f32::from_bits(values[lane]);
        let quantize = |value: f32, low: f32, scale: u32| {
            let value = if value.is_nan() { 0.0 } else { clamp_float(value, low, 1.0) };
            round_to_integer(value * scale as f32).cast_unsigned()
        };
        let fields = match self.get_numeric(channel) {
            Numeric::Unorm => build_lanes(|lane| quantize(float(lane), 0.0, max)),
            Numeric::Snorm => build_lanes(|lane| quantize(float(lane), -1.0, max / 2)),
            Numeric::Sint => build_lanes(|lane| {
                values[lane].cast_signed().max(!signed_max).min(signed_max).cast_unsigned()
            }),
            Numeric::Float if max != u32::MAX => {
                build_lanes(|lane| f16::from_f32(float(lane)).to_bits().into())
            }
            Numeric::Uint | Numeric::Float => build_lanes(|lane| values[lane].min(max)),
            Numeric::Srgb => build_lanes(|lane| quantize(encode_srgb(float(lane)), 0.0, max)),
        };
        let dwords = &mut texels[offset / 32];
        *dwords = build_lanes(|lane| dwords[lane] | (fields[lane] & max) << (offset % 32));
    }
}

fn encode_srgb(value: f32) -> f32 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * libm::powf(value, 1.0 / 2.4) - 0.055 }
}
