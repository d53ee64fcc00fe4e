//! `SAMPLER_STATE`, and the texels that it selects along one axis. The formulas are those of
//! OpenCL's specification, in single precision.

use std::str::FromStr;

use super::error::Error;
use super::lanes::{Lanes, build_lanes, clamp_float, round_to_integer};

/// What a sampler reads outside an image. The values are the state's codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum Addressing {
    /// The image repeats.
    Repeat = 0,
    /// It repeats, and every other copy is mirrored.
    MirroredRepeat = 1,
    /// The nearest texel.
    #[default]
    ClampToEdge = 2,
    /// A texel of zeros.
    Clamp = 4,
}

/// How a sampler combines texels. The values are the state's codes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum Filter {
    /// It reads the nearest.
    #[default]
    Nearest = 0,
    /// It interpolates between two along each axis.
    Linear = 1,
}

/// How a kernel reads an image at fractional coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1, and do not count texels.
    pub is_normalized: bool,
    /// For each axis.
    pub addressing: [Addressing; 3],
    /// For all axes.
    pub filter: Filter,
}

/// Along one axis: the indices of two texels, which may be outside, and the second one's weight.
pub struct AxisSample {
    pub indices: [Lanes<i32>; 2],
    pub weights: Lanes<f32>,
}

impl Sampler {
    /// With one level of detail, only the magnification filter applies.
    #[inline]
    pub(crate) fn decode(state: [u32; 4]) -> Result<Self, Error> {
        let decode_mode = |low: u32| {
            let code = state[3] >> low & 7;
            Addressing::from_repr(code).ok_or(Error::Addressing(code))
        };
        let filter = state[0] >> 17 & 7;
        Ok(Self {
            is_normalized: state[3] >> 10 & 1 == 0,
            addressing: [decode_mode(6)?, decode_mode(3)?, decode_mode(0)?],
            filter: Filter::from_repr(filter).ok_or(Error::Filter(filter))?,
        })
    }

    pub(crate) fn encode(&self) -> [u32; 4] {
        let ([x, y, z], filter) = (self.addressing.map(|mode| mode as u32), self.filter as u32);
        [
            filter << 17 | filter << 14,
            0,
            0,
            u32::from(!self.is_normalized) << 10 | x << 6 | y << 3 | z,
        ]
    }

    #[inline(always)]
    pub(super) fn sample_axis(&self, axis: usize, size: u32, bits: &Lanes<u32>) -> AxisSample {
        let (length, count) = (size as f32, size.cast_signed());
        let coordinate = |lane: usize| f32::from_bits(bits[lane]);
        let (scale, addressing) =
            (if self.is_normalized { length } else { 1.0 }, self.addressing[axis]);
        let positions = match addressing {
            Addressing::Repeat => {
                build_lanes(|lane| (coordinate(lane) - coordinate(lane).floor()) * scale)
            }
            Addressing::MirroredRepeat => build_lanes(|lane| {
                (coordinate(lane) - 2.0 * (0.5 * coordinate(lane)).round_ties_even()).abs() * scale
            }),
            _ => build_lanes(|lane| coordinate(lane) * scale),
        };
        let shift = if self.filter == Filter::Linear { 0.5 } else { 0.0 };
        let positions = build_lanes(|lane| clamp_float(positions[lane] - shift, -2.0, length));
        let first = build_lanes(|lane| round_to_integer(positions[lane].floor()));
        let mut indices = [first, build_lanes(|lane| first[lane] + 1)];
        for indices in &mut indices {
            *indices = match addressing {
                Addressing::Clamp => *indices,
                Addressing::Repeat => build_lanes(|lane| match indices[lane] {
                    index if index < 0 => index + count,
                    index if index >= count => index - count,
                    index => index,
                }),
                _ => build_lanes(|lane| indices[lane].max(0).min(count - 1)),
            };
        }
        AxisSample { indices, weights: build_lanes(|lane| positions[lane] - first[lane] as f32) }
    }
}

/// Text that describes no [`Sampler`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum SamplerSyntaxError {
    #[error(
        "a sampler's setting must be normalized, nearest, linear, clamp_to_edge, clamp, repeat or mirrored_repeat, not `{0}`"
    )]
    UnknownSetting(String),
    #[error("a sampler with repeat or mirrored_repeat must also be normalized")]
    NotNormalized,
}

impl FromStr for Sampler {
    type Err = SamplerSyntaxError;

    /// Settings with commas between them, such as `normalized,linear,repeat`, in any letter case.
    fn from_str(text: &str) -> Result<Self, SamplerSyntaxError> {
        let mut sampler = Self::default();
        for word in text.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            match word.to_ascii_lowercase().replace('-', "_").as_str() {
                "normalized" | "normalised" => sampler.is_normalized = true,
                name if let Ok(filter) = name.parse() => sampler.filter = filter,
                name if let Ok(addressing) = name.parse() => sampler.addressing = [addressing; 3],
                _ => return Err(SamplerSyntaxError::UnknownSetting(word.into())),
            }
        }
        match sampler.addressing[0] {
            Addressing::Repeat | Addressing::MirroredRepeat if !sampler.is_normalized => {
                Err(SamplerSyntaxError::NotNormalized)
            }
            _ => Ok(sampler),
        }
    }
}
