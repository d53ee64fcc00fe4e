//! Drawing the values of fields. The rule table, and nothing here, decides what is legal.

use fastrand::Rng;

use crate::Arch;
use crate::block::ElementSize::{self, D8, D16, D32, D64};
use crate::block::Operation::{Load, Prefetch, Store};
use crate::block::{Bound, Descriptor, Encoding, Field, Limits, Rule, SURFACE_MAX};

/// A descriptor that breaks no rule on `arch`, with its register count left open.
pub fn legal(rng: &mut Rng, arch: Arch) -> Descriptor {
    let shape = shape(rng, arch);
    loop {
        let d = surface(rng, shape, Limits::of(arch));
        let d = position(rng, d, Limits::of(arch));
        if d.faults(arch, None).broken().is_empty() {
            return d;
        }
    }
}

/// `d` with the rule's field out of bounds, unless the rule has no hold on `d`.
pub fn spoil(rng: &mut Rng, d: Descriptor, rule: Rule, arch: Arch) -> Option<Descriptor> {
    let field = rule.field();
    let value = match rule {
        Rule::ArrayPowerOfTwo => 3,
        Rule::BlockPowerOfTwo => rng.i64(1..=d.block_width.into()),
        _ => outside(rng, rule.accepts(&d, arch), d.value(field))?,
    };
    let mut d = d.with(field, value)?;
    // Width and pitch bound each other, so the other one gives way.
    match rule {
        Rule::PitchBelowWidth => {}
        _ if d.pitch_bytes >= d.width_bytes => {}
        _ if field == Field::PitchBytes => d.width_bytes = d.pitch_bytes & !7,
        _ => d.pitch_bytes = (d.width_bytes + 15) & !15,
    }
    // A size below zero, or a shape or an offset that no message can hold, tests nothing more.
    let sizes = d.width_bytes.min(d.height).min(d.pitch_bytes) >= 0;
    let Encoding { immediate_x, immediate_y, registers, reserved, .. } = d.encoding;
    let bits = (1..=256).contains(&d.block_width)
        && (1..=256).contains(&d.block_height)
        && (1..=16).contains(&d.array_len)
        && [immediate_x, immediate_y].iter().all(|offset| (-512..512).contains(offset))
        && registers.is_none_or(|count| (1..32).contains(&count) && d.op != Prefetch)
        && reserved <= 0xfff;
    (sizes && bits).then_some(d)
}

/// From 0 to `limit`, and often at the limit or close to it.
pub fn up_to_limit(rng: &mut Rng, limit: u64) -> u64 {
    limit - (small(rng) as u64).min(limit)
}

/// A possible shape, with each kind of message equally likely.
fn shape(rng: &mut Rng, arch: Arch) -> Descriptor {
    let element = pick(rng, &ElementSize::ALL);
    let (op, rearranged) =
        pick(rng, &[(Load, false), (Load, true), (Store, false), (Prefetch, false)]);
    let (vnni, transpose) = match element {
        D8 | D16 => (rearranged, false),
        D32 | D64 => (false, rearranged),
    };
    loop {
        let array_len = pick(rng, &[1, 1, 2, 4]);
        let widest = pick(rng, &[64, 64, 64, 256]) / element.bytes() / array_len;
        let d = Descriptor {
            op,
            element,
            vnni,
            transpose,
            block_width: extent(rng, widest).next_multiple_of(element.per_dword()),
            block_height: extent(rng, if op == Store { 8 } else { 32 }),
            array_len,
            ..Descriptor::default()
        };
        if d.is_possible(arch) && !d.faults(arch, None).broken().contains(Rule::BlockPowerOfTwo) {
            return d;
        }
    }
}

/// From 1 to `most`, which is a power of two, and half the time a power of two itself.
fn extent(rng: &mut Rng, most: u32) -> u32 {
    if rng.bool() { 1 << rng.u32(..=most.ilog2()) } else { rng.u32(1..=most) }
}

fn surface(rng: &mut Rng, d: Descriptor, chip: &Limits) -> Descriptor {
    let mut size = |least: i64, step: i64, usual: i64, most: i64| {
        let value = match rng.u8(..32) {
            0 => most - small(rng) * step,
            1 => least + (rng.i64(0..SURFACE_MAX) >> rng.u32(..20)),
            2..8 => least,
            _ => least + rng.i64(0..usual),
        };
        (value + step - 1) & -step
    };
    let width_bytes = size(64, d.element.bytes().max(4).into(), 192, SURFACE_MAX);
    let height = size(1, 1, 96, SURFACE_MAX);
    let pitch_multiple = chip.get_pitch_multiple(&d);
    let pitch_bytes = size(width_bytes, pitch_multiple, 64, chip.pitch_max & -pitch_multiple);
    // Low, about the 4 GiB line, high, and sign-extended as a device's own memory is.
    let region = pick(rng, &[0x1_0000, 0xffff_f000, 0x7f00_0000_0000, 0xff00_0000_0000_0000]);
    let base = region + rng.u64(..256) * chip.base_multiple.cast_unsigned();
    Descriptor { base, width_bytes, height, pitch_bytes, ..d }
}

fn position(rng: &mut Rng, d: Descriptor, chip: &Limits) -> Descriptor {
    let step = i64::from(d.element.per_dword());
    let columns = d.width_bytes / i64::from(d.element.bytes());
    let x = start(rng, (d.block_width * d.array_len).into(), columns) & -step;
    let y = start(rng, d.block_height.into(), d.height);
    let mut encoding = Encoding::default();
    if chip.immediates && rng.u8(..8) == 0 {
        encoding.immediate_x = rng.i16(-512..512) & -step as i16;
        encoding.immediate_y = rng.i16(-512..512);
    }
    Descriptor { x, y, encoding, ..d }
}

/// Where a block of `len` starts on an axis of `size`: inside, on or across an edge, or far away.
fn start(rng: &mut Rng, len: i64, size: i64) -> i64 {
    match rng.u8(..16) {
        0 | 1 => 0,
        2 | 3 => size - len,
        4 | 5 => -rng.i64(1..=len),
        6..9 => size - rng.i64(0..len),
        9 => pick(rng, &[i32::MIN, i32::MAX, -(1 << 24), 1 << 24, 1 << 16]).into(),
        _ => rng.i64(0..=(size - len).max(0)),
    }
}

/// A value that `bound` is likely to refuse, close to its edge or to `now`.
fn outside(rng: &mut Rng, bound: Bound, now: i64) -> Option<i64> {
    let past = 1 + small(rng);
    // A multiple of 16 past a round limit keeps the rules of alignment.
    let past = if rng.bool() { past } else { (past + 15) & !15 };
    Some(match bound {
        Bound::Any | Bound::PowerOfTwo => return None,
        Bound::AtLeast(least) => least - past,
        Bound::AtMost(most) => most + past,
        Bound::Between(least, most) => pick(rng, &[least - past, most + past]),
        Bound::Exactly(only) => pick(rng, &[only - past, only + past]),
        Bound::Not(refused) => refused,
        Bound::MultipleOf(step) => now.wrapping_add(rng.i64(0..step)),
    })
}

/// From 0 to 255, with every magnitude equally likely.
fn small(rng: &mut Rng) -> i64 {
    rng.i64(0..256) >> rng.u32(..=8)
}

/// One of a few values, the same on every host.
pub fn pick<T: Copy>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.u32(..values.len() as u32) as usize]
}
