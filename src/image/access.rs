//! Loads, stores and filtered reads of texels, for the lanes of one register at a time.

use zerocopy::IntoBytes;

use super::format::ONE;
use super::lanes::{Color, LANE_COUNT, Lanes, build_lanes, clamp_float, round_to_integer};
use super::sampler::{Filter, Sampler};
use super::surface::Surface;
use crate::host::{Body, SharedBytesMut, Simd, Specialised};

/// An offset past any image, also when three are added. A texel there reads as zeros.
const OUTSIDE: u64 = 1 << 60;

/// Evaluates `$body` with a constant `$size` for the usual texels, so that its copies are moves.
macro_rules! with_constant_size {
    ($value:expr, $size:ident => $body:expr) => {
        with_constant_size!($value, $size => $body, 1 2 4 8 16)
    };
    ($value:expr, $size:ident => $body:expr, $($constant:literal)*) => {
        match $value {
            $($constant => {
                let $size: usize = $constant;
                $body
            })*
            $size => $body,
        }
    };
}

pub struct TexelAccess<'a> {
    pub surface: &'a Surface,
    /// Exactly the surface's extent.
    pub bytes: SharedBytesMut<'a>,
    /// With a sampler the coordinates are floats, and otherwise indices.
    pub sampler: Option<Sampler>,
    pub coordinates: [Lanes<u32>; 3],
}

/// The texels that each lane combines: two along each of the first `filtered_count` axes.
struct Footprint {
    filtered_count: usize,
    /// The sum of the offsets along the other axes.
    base: Lanes<u64>,
    offsets: [[Lanes<u64>; 2]; 3],
    weights: [[Lanes<f32>; 2]; 3],
}

impl Footprint {
    /// The offset and the weight of one corner. Bit `n` of `corner` selects along axis `n`.
    #[inline(always)]
    fn get_corner(&self, corner: usize) -> (Lanes<u64>, Lanes<f32>) {
        let (mut offsets, mut weights) = (self.base, [1.0; LANE_COUNT]);
        for axis in 0..self.filtered_count {
            let side = corner >> axis & 1;
            offsets = build_lanes(|lane| offsets[lane] + self.offsets[axis][side][lane]);
            weights = build_lanes(|lane| weights[lane] * self.weights[axis][side][lane]);
        }
        // A texel with no weight is not read, so that a NaN in it has no effect.
        (build_lanes(|lane| if weights[lane] == 0.0 { OUTSIDE } else { offsets[lane] }), weights)
    }
}

impl TexelAccess<'_> {
    #[inline(always)]
    fn get_offsets(&self, axis: usize, get_index: impl Fn(usize) -> u32) -> Lanes<u64> {
        let (size, pitch) = (self.surface.size[axis], self.surface.pitches[axis]);
        build_lanes(|lane| match get_index(lane) {
            index if index < size => u64::from(index) * pitch,
            _ => OUTSIDE,
        })
    }

    #[inline(always)]
    fn find_footprint(&self) -> Footprint {
        let Surface { kind, format, size, .. } = self.surface;
        let is_linear = self.sampler.is_some_and(|sampler| sampler.filter == Filter::Linear);
        let mut footprint = Footprint {
            filtered_count: if is_linear && !format.is_integer() {
                kind.get_dimension_count()
            } else {
                0
            },
            base: [0; _],
            offsets: [[[0; _]; _]; _],
            weights: [[[0.0; _]; _]; _],
        };
        for axis in 0..kind.get_axis_count() {
            let coordinates = &self.coordinates[axis];
            let offsets = match self.sampler {
                None => self.get_offsets(axis, |lane| coordinates[lane]),
                Some(_) if axis == kind.get_dimension_count() => self.get_offsets(axis, |lane| {
                    let layer = f32::from_bits(coordinates[lane]);
                    round_to_integer(clamp_float(layer, 0.0, (size[axis] - 1) as f32)) as u32
                }),
                Some(sampler) => {
                    let sample = sampler.sample_axis(axis, size[axis], coordinates);
                    let first = self.get_offsets(axis, |lane| sample.indices[0][lane] as u32);
                    if axis < footprint.filtered_count {
                        let second = self.get_offsets(axis, |lane| sample.indices[1][lane] as u32);
                        footprint.offsets[axis] = [first, second];
                        footprint.weights[axis] =
                            [build_lanes(|lane| 1.0 - sample.weights[lane]), sample.weights];
                        continue;
                    }
                    first
                }
            };
            footprint.base = build_lanes(|lane| footprint.base[lane] + offsets[lane]);
        }
        footprint
    }

    /// The lane and the byte offset of each texel that the access reaches.
    pub fn list_texels(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let footprint = self.find_footprint();
        let corners = (0..1 << footprint.filtered_count).map(move |it| footprint.get_corner(it).0);
        let texels = corners.flat_map(|offsets| offsets.into_iter().enumerate());
        texels.filter(|&(_, offset)| offset < OUTSIDE).map(|(lane, offset)| (lane, offset as usize))
    }

    /// A bit for each lane whose indices are outside the image.
    #[inline]
    pub fn find_outside_lanes(&self) -> u32 {
        let axes = self.coordinates.iter().zip(self.surface.size);
        axes.take(self.surface.kind.get_axis_count()).fold(0, |lanes, (indices, size)| {
            lanes | u32::from(crate::host::lane_mask(|lane| indices[lane] >= size))
        })
    }

    /// The dwords of the texel at each offset.
    #[inline(always)]
    fn gather_texels(&self, offsets: &Lanes<u64>) -> Color {
        let mut texels = [[0; LANE_COUNT]; 4];
        with_constant_size!(self.surface.format.get_size(), size => {
            for (lane, &offset) in offsets.iter().enumerate() {
                let mut texel = [0u32; 4];
                if offset < OUTSIDE {
                    self.bytes.read_into(offset as usize, &mut texel.as_mut_bytes()[..size]);
                }
                for (dwords, dword) in texels.iter_mut().zip(texel).take(size.div_ceil(4)) {
                    dwords[lane] = dword;
                }
            }
        });
        texels
    }

    pub fn load(&self, simd: Simd) -> Color {
        let mut color = [[0; LANE_COUNT]; 4];
        Specialised::new::<Load>(simd).call(self, &mut color);
        color
    }

    /// The dwords of the texels that a store of `color` writes.
    #[inline(always)]
    pub fn encode_texels(&self, color: &Color) -> Color {
        let mut texels = [[0; LANE_COUNT]; 4];
        for (stored, channel) in self.surface.list_store_channels() {
            self.surface.format.encode_channel(&color[channel], stored, &mut texels);
        }
        texels
    }

    /// Writes `color` for those of `lanes` that are inside the image.
    pub fn store(&self, simd: Simd, lanes: u32, color: Color) {
        Specialised::new::<Store>(simd).call(self, &mut (lanes, color));
    }
}

struct Load;

impl Body<TexelAccess<'_>, Color> for Load {
    #[inline(always)]
    fn run(access: &TexelAccess, color: &mut Color) {
        let (footprint, Surface { format, swizzle, .. }) =
            (access.find_footprint(), access.surface);
        // The stored channels, a zero and a one.
        let mut values = [[0; LANE_COUNT]; 6];
        values[usize::from(ONE)] = [if format.is_integer() { 1 } else { 1f32.to_bits() }; _];
        for corner in 0..1 << footprint.filtered_count {
            let (offsets, weights) = footprint.get_corner(corner);
            let texels = access.gather_texels(&offsets);
            for (channel, sums) in values.iter_mut().enumerate().take(format.get_channel_count()) {
                let terms = format.decode_channel(&texels, channel);
                *sums = match footprint.filtered_count {
                    0 => terms,
                    _ => build_lanes(|lane| {
                        let term = weights[lane] * f32::from_bits(terms[lane]);
                        (f32::from_bits(sums[lane]) + term).to_bits()
                    }),
                };
            }
        }
        for (channel, source) in color.iter_mut().zip(swizzle) {
            *channel = values[usize::from(*source)];
        }
    }
}

struct Store;

impl Body<TexelAccess<'_>, (u32, Color)> for Store {
    #[inline(always)]
    fn run(access: &TexelAccess, (lanes, color): &mut (u32, Color)) {
        let (offsets, texels) = (access.find_footprint().base, access.encode_texels(color));
        with_constant_size!(access.surface.format.get_size(), size => {
            for (lane, &offset) in offsets.iter().enumerate() {
                if *lanes >> lane & 1 != 0 && offset < OUTSIDE {
                    let texel = [texels[0][lane], texels[1][lane], texels[2][lane], texels[3][lane]];
                    access.bytes.write(offset as usize, &texel.as_bytes()[..size]);
                }
            }
        });
    }
}
