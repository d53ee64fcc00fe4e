//! Images and samplers as arguments, and what the driver tells a kernel about them.

use crate::host::SharedBytesMut;
use crate::image::{Addressing, Filter, Format, Kind, Numeric, Sampler, Surface};
use crate::zebin::info::{InlineSampler, PayloadArgument};

/// The most texels along an axis that is not the last of a 3D image or of an array.
const MAX_LENGTH: u64 = 1 << 14;
const MAX_DEPTH: u64 = 1 << 11;
const MAX_BUFFER_LENGTH: u64 = 1 << 27;

/// An image that the kernel uses in place. Its parameter gives its kind, such as `image2d_t`.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// Its channels, in row-major order with no padding.
    pub buffer: SharedBytesMut<'a>,
    /// Its length along each axis, slowest first. One more axis counts 1, 2 or 4 channels.
    pub shape: Vec<u64>,
    /// What the bits of a channel stand for.
    pub numeric: Numeric,
}

impl Image<'_> {
    /// Its surface at `address`, for a parameter whose `image_type` is `type_name`.
    pub(super) fn describe_surface(
        &self,
        type_name: &str,
        address: u64,
    ) -> Result<Surface, String> {
        let (kind, limits): (_, &[u64]) = match type_name {
            "image_buffer" => (Kind::Buffer, &[MAX_BUFFER_LENGTH]),
            "image_1d" => (Kind::Line, &[MAX_LENGTH]),
            "image_1d_array" => (Kind::LineArray, &[MAX_DEPTH, MAX_LENGTH]),
            "image_2d" | "image_2d_depth" | "image_2d_media_block" => {
                (Kind::Plane, &[MAX_LENGTH; 2])
            }
            "image_2d_array" | "image_2d_array_depth" => {
                (Kind::PlaneArray, &[MAX_DEPTH, MAX_LENGTH, MAX_LENGTH])
            }
            "image_3d" => (Kind::Volume, &[MAX_DEPTH, MAX_LENGTH, MAX_LENGTH]),
            other => {
                return Err(format!("has the image type `{other}`, which xesim does not model"));
            }
        };
        let Self { buffer, shape, numeric } = self;
        let (lengths, channel_count) = match shape.split_at_checked(limits.len()) {
            Some((lengths, [])) => (lengths, 1),
            Some((lengths, &[count @ (1 | 2 | 4)])) => (lengths, count),
            _ => {
                return Err(format!(
                    "takes an array of {} axes, and perhaps one more of 1, 2 or 4 channels; the shape is {shape:?}",
                    limits.len()
                ));
            }
        };
        if lengths.iter().zip(limits).any(|(length, limit)| !(1..=*limit).contains(length)) {
            return Err(format!(
                "has the shape {shape:?}; each length must be from 1 to {limits:?}"
            ));
        }
        let (count, byte_count) = (shape.iter().product::<u64>(), buffer.len() as u64);
        let bit_count =
            u8::try_from(8 * byte_count / count).ok().filter(|_| byte_count.is_multiple_of(count));
        let format =
            bit_count.and_then(|bits| Format::find(*numeric, bits, channel_count as usize));
        let format = format.ok_or_else(|| {
            format!("has {byte_count} bytes in the shape {shape:?}, which is no {numeric} format")
        })?;
        let size =
            std::array::from_fn(|axis| lengths.iter().rev().nth(axis).map_or(1, |&it| it as u32));
        Ok(Surface::create_dense(address, kind, format, size))
    }
}

/// The value of a field that describes an image, if it is one.
pub(super) fn describe_image(surface: &Surface, field: &PayloadArgument) -> Option<u64> {
    let Surface { kind, format, size, .. } = surface;
    let width_index = format.bits[0].ilog2() - 3;
    Some(u64::from(match field.arg_type.as_str() {
        "image_width" => size[0],
        "image_height" => size[1],
        "image_depth" => size[2],
        "image_array_size" => size[kind.get_axis_count() - 1],
        "image_num_samples" | "image_num_mip_levels" => 0,
        // The values of `cl_channel_order` and `cl_channel_type`.
        "image_channel_order" if format.numeric == Numeric::Srgb => 0x10c1,
        "image_channel_order" => [0x10b0, 0x10b2, 0x10b5][format.get_channel_count() / 2],
        "image_channel_data_type" => {
            width_index
                + match format.numeric {
                    Numeric::Snorm => 0x10d0,
                    Numeric::Unorm | Numeric::Srgb => 0x10d2,
                    Numeric::Sint => 0x10d7,
                    Numeric::Uint => 0x10da,
                    Numeric::Float => 0x10dc,
                }
        }
        _ => return None,
    }))
}

/// The value of a field that describes a sampler, if it is one.
pub(super) fn describe_sampler(sampler: &Sampler, field: &PayloadArgument) -> Option<u64> {
    let addressing = sampler.addressing[0];
    Some(match field.arg_type.as_str() {
        "sampler_address" => match addressing {
            Addressing::Clamp => 1,
            Addressing::ClampToEdge => 2,
            Addressing::Repeat => 3,
            Addressing::MirroredRepeat => 4,
        },
        "sampler_normalized" => 8 * u64::from(sampler.is_normalized),
        "sampler_snap_wa"
            if (addressing, sampler.filter) == (Addressing::Clamp, Filter::Nearest) =>
        {
            u64::MAX
        }
        "sampler_snap_wa" => 0,
        _ => return None,
    })
}

/// The sampler that a kernel declares as a constant.
pub(super) fn convert_inline_sampler(declared: &InlineSampler) -> Sampler {
    let addressing = match declared.addrmode.as_str() {
        "repeat" => Addressing::Repeat,
        "mirror" => Addressing::MirroredRepeat,
        "clamp_edge" => Addressing::ClampToEdge,
        _ => Addressing::Clamp,
    };
    let filter = if declared.filtermode == "linear" { Filter::Linear } else { Filter::Nearest };
    Sampler { is_normalized: declared.normalized, addressing: [addressing; 3], filter }
}
