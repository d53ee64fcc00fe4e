//! A value for each lane of one register. Loops over these compile to vector code.

pub const LANE_COUNT: usize = 16;

pub type Lanes<T> = [T; LANE_COUNT];

/// Four channels: the bits of floats, or integers.
pub type Color = [Lanes<u32>; 4];

/// `array::from_fn`, which is always inlined into code for a vector level.
#[inline(always)]
pub fn build_lanes<T: Copy + Default>(get_lane: impl Fn(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); LANE_COUNT];
    for (index, lane) in lanes.iter_mut().enumerate() {
        *lane = get_lane(index);
    }
    lanes
}

/// `value` within `low..=high`, and `low` for a NaN.
#[inline(always)]
pub fn clamp_float(value: f32, low: f32, high: f32) -> f32 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

/// The nearest integer, ties to even, of a magnitude below 2^22. A saturating cast is not vectorized.
#[inline(always)]
pub fn round_to_integer(value: f32) -> i32 {
    const BIAS: f32 = (3 << 22) as f32;
    (value + BIAS).to_bits().wrapping_sub(BIAS.to_bits()).cast_signed()
}
