//! The suite's 2D messages.

use std::sync::Arc;

use xesim::Arch;
use xesim::block::{Descriptor, ElementSize, Operation, Rule};
use xesim::trace::{Block, Body, Buffer};

use super::model;
use super::series::Series;

const BASE: u64 = 1 << 40;
const MAX_SIZE: i64 = 1 << 24;

/// Every shape that `chip` takes, well inside a surface whose rows are padded.
fn shapes(chip: Arch) -> Vec<Descriptor> {
    let surface = Descriptor {
        base: BASE,
        width_bytes: 208,
        height: 48,
        pitch_bytes: 240,
        x: 4,
        y: 4,
        ..Descriptor::default()
    };
    let ops = [Operation::Load, Operation::Store, Operation::Prefetch];
    let modes = [(false, false), (true, false), (false, true)];
    let mut all = vary(&[surface], ops, |d, op| d.op = op);
    all = vary(&all, ElementSize::ALL, |d, element| d.element = element);
    all = vary(&all, modes, |d, mode| (d.vnni, d.transpose) = mode);
    all = vary(&all, [1, 2, 4], |d, count| d.array_len = count);
    all = vary(&all, 1..=64, |d, width| d.block_width = width);
    all = vary(&all, 1..=32, |d, height| d.block_height = height);
    all.retain(|d| is_legal(d, chip));
    all
}

/// Each descriptor with each of the values.
fn vary<T>(
    descriptors: &[Descriptor],
    values: impl IntoIterator<Item = T> + Clone,
    set: impl Fn(&mut Descriptor, T),
) -> Vec<Descriptor> {
    let with = |mut d, value| {
        set(&mut d, value);
        d
    };
    let variants = |&d| values.clone().into_iter().map(move |value| (d, value));
    descriptors.iter().flat_map(variants).map(|(d, value)| with(d, value)).collect()
}

fn is_legal(d: &Descriptor, chip: Arch) -> bool {
    d.faults(chip, None).errors.is_empty()
}

fn is_power_of_two(d: &Descriptor) -> bool {
    (d.block_width * d.block_height).is_power_of_two()
}

/// Whether ESIMD refuses its shape.
fn is_disputed(d: &Descriptor, chip: Arch) -> bool {
    let warnings = d.faults(chip, None).warnings;
    warnings.contains(Rule::VnniWidth) || warnings.contains(Rule::BlockPowerOfTwo)
}

fn row_bytes(d: &Descriptor) -> u32 {
    d.block_width * d.element.bytes()
}

/// Whether VNNI would pack this many rows with some left over.
fn is_ragged(d: &Descriptor, rows: i64) -> bool {
    d.vnni && rows % i64::from(d.element.per_dword()) != 0
}

/// Of each operation, element size, mode and count: the widest shape of 8 rows, and a padded one.
fn classes(shapes: &[Descriptor]) -> Vec<Descriptor> {
    let class = |d: &Descriptor| (d.op, d.element, d.vnni, d.transpose, d.array_len);
    let examples = shapes.chunk_by(|a, b| class(a) == class(b)).flat_map(|class| {
        let padded =
            |d: &&Descriptor| !d.block_width.is_power_of_two() && (5..12).contains(&d.block_height);
        let mut whole = class.iter().filter(|d| !is_ragged(d, d.block_height.into()));
        [class.iter().rfind(|d| d.block_height == 8), whole.find(padded)]
    });
    examples.flatten().copied().collect()
}

/// A coordinate for a block of `size` in a surface of `limit`: just before it, across its start, at
/// its end, across its end, and just after it. Each is a multiple of `step`.
fn edge(which: usize, size: u32, limit: i64, step: u32) -> i64 {
    let (size, step) = (i64::from(size), i64::from(step));
    let half = (size / 2 / step * step).max(step);
    [-size, -half, limit - size, limit - half, limit][which]
}

fn place(d: &mut Descriptor, across: usize, down: usize) {
    let columns = d.width_bytes / i64::from(d.element.bytes());
    d.x = edge(across, d.block_width * d.array_len, columns, d.element.per_dword());
    d.y = edge(down, d.block_height, d.height, 1);
}

/// Gives it this surface, and puts it across the surface's last corner.
fn resize(d: &mut Descriptor, [width, height, pitch]: [i64; 3]) {
    (d.width_bytes, d.height, d.pitch_bytes) = (width, height, pitch);
    place(d, 3, 3);
}

/// The messages whose effect is documented, in order of risk: power-of-two shapes on an ordinary
/// surface, the same in every other case, and all other shapes.
pub fn checks(chip: Arch) -> [Vec<Series>; 3] {
    let mut shapes = shapes(chip);
    shapes.retain(|d| !is_disputed(d, chip));
    let classes = classes(&shapes);
    // A load and a store of each element size.
    let is_simple = |d: &&Descriptor| {
        d.op != Operation::Prefetch && !d.vnni && !d.transpose && row_bytes(d) == 64
    };
    let simple: Vec<_> = classes.iter().filter(is_simple).copied().collect();
    let few: Vec<_> = simple.iter().filter(|d| d.element == ElementSize::D16).copied().collect();

    // A prefetch shows nothing but that it does no harm.
    let (prefetches, moves): (Vec<_>, _) = shapes.iter().partition(|d| d.op == Operation::Prefetch);
    let edges = vary(&classes, 0..25, |d, at| place(d, at % 5, at / 5));
    let small = [[64, 1, 64], [64, 4, 64], [68, 8, 80], [72, 8, 4096], [4096, 8, 4096]];
    let large = [[MAX_SIZE - 16, 2, MAX_SIZE - 16], [64, MAX_SIZE, 64]];
    let offsets = [(16, 3), (-2, -4), (510, 511), (-512, -512)];
    let series = [
        ("loads and stores", moves),
        ("prefetches", prefetches.into_iter().filter(is_power_of_two).collect()),
        ("edges and corners", edges),
        ("small and dense surfaces", vary(&classes, small, resize)),
        ("the largest surfaces", vary(&few, large, resize)),
        ("bases across a page", vary(&simple, [64, 3008, 4032], |d, low| d.base += low)),
        ("cache controls", vary(&few, (2..=12).step_by(2), |d, cache| d.encoding.cache = cache)),
        (
            "immediate offsets",
            vary(&few, offsets, |d, at| (d.encoding.immediate_x, d.encoding.immediate_y) = at),
        ),
    ];
    let is_documented = |d: &Descriptor| {
        is_legal(d, chip) && !is_ragged(d, d.block_height.into()) && !is_ragged(d, d.height)
    };
    let (mut power_of_two, mut other_shapes) = (Vec::new(), Vec::new());
    for (name, all) in series {
        let (first, later): (Vec<_>, _) =
            all.into_iter().filter(is_documented).partition(is_power_of_two);
        let create_series = |shapes, all: Vec<_>| {
            Series::check(&format!("{name}, {shapes}"), bodies(all.into_iter(), chip))
        };
        power_of_two.push(create_series("power-of-two shapes", first));
        other_shapes.push(create_series("other shapes", later));
    }
    [vec![power_of_two.remove(0)], power_of_two, other_shapes]
}

fn loads(shapes: &[Descriptor], keep: fn(&Descriptor) -> bool) -> Vec<Descriptor> {
    shapes.iter().filter(|d| d.op == Operation::Load && keep(d)).copied().collect()
}

/// The loads in which most probes change one thing.
fn is_ordinary(d: &Descriptor) -> bool {
    !d.vnni && !d.transpose && row_bytes(d) == 32 && d.block_height == 8
}

/// Legal messages whose effect is not documented, or is disputed.
pub fn probes(chip: Arch) -> Vec<Series> {
    let shapes = shapes(chip);
    let plain = loads(&shapes, is_ordinary);
    let vnni = loads(&shapes, |d| d.vnni && d.block_width == 16 && d.block_height == 8);
    let short = loads(&shapes, |d| !d.transpose && row_bytes(d) == 8 && d.block_height == 4);
    let transposed = loads(&shapes, |d| d.transpose && d.block_width == 8 && d.block_height == 8);
    let ragged = |d: &Descriptor| {
        d.block_width == 4 && d.block_height < 8 && is_ragged(d, d.block_height.into())
    };
    let ends = [i32::MIN, i32::MAX - 3].map(i64::from);
    let series = [
        ("the tail of a block over 64 bytes", vary(&short, [12], |d, rows| d.block_height = rows)),
        ("the tail of a block under 64 bytes", short),
        ("a VNNI surface with rows left over", vary(&vnni, [[64, 7, 64], [64, 13, 64]], resize)),
        ("a VNNI block with rows left over", loads(&shapes, ragged)),
        ("x at the ends of its range", vary(&plain, ends, |d, x| d.x = x)),
        ("y at the ends of its range", vary(&plain, ends, |d, y| d.y = y)),
        ("a pitch of 8 past a multiple of 16", vary(&plain, [248], |d, to| d.pitch_bytes = to)),
        (
            "a transposed load's pitch of 4 past a multiple of 8",
            vary(&transposed, [244], |d, to| d.pitch_bytes = to),
        ),
        ("a pitch of 2^24", vary(&plain[..1], [[64, 2, MAX_SIZE]], resize)),
    ];
    let legal = |all: Vec<_>| bodies(all.into_iter().filter(|d| is_legal(d, chip)), chip);
    series.map(|(question, all)| Series::probe(question, legal(all))).into()
}

/// Shapes that the compiler's back end encodes, but that its front end or ESIMD refuses.
pub fn disputed_shape_probes(chip: Arch) -> Vec<Series> {
    let mut shapes = shapes(chip);
    shapes.retain(|d| is_disputed(d, chip) && !is_ragged(d, d.block_height.into()));
    let series = [
        ("VNNI blocks of over 16 columns", loads(&shapes, |d| d.vnni && is_power_of_two(d))),
        (
            "VNNI blocks of over 16 columns, other shapes",
            loads(&shapes, |d| d.vnni && !is_power_of_two(d)),
        ),
        ("transposed 64-bit blocks of 3 columns", loads(&shapes, |d| d.transpose)),
    ];
    series.map(|(question, all)| Series::probe(question, bodies(all.into_iter(), chip))).into()
}

/// Loads that break one rule each.
pub fn illegal_probes(chip: Arch) -> Vec<Series> {
    let plain = loads(&shapes(chip), is_ordinary);
    let narrow = loads(&plain, |d| d.element < ElementSize::D32);
    let series = [
        ("a misaligned base", vary(&plain, [8, 16, 32], |d, low| d.base += low)),
        ("a misaligned pitch", vary(&narrow, [242, 244], |d, to| d.pitch_bytes = to)),
        ("a misaligned width", vary(&narrow, [[66, 16, 80]], resize)),
        ("a misaligned x", vary(&narrow, [1], |d, x| d.x = x)),
        ("a narrow surface", vary(&plain, [[32, 16, 64], [32, 16, 32]], resize)),
        ("a pitch below the width", vary(&plain, [[128, 16, 64]], resize)),
        ("reserved bits that are set", vary(&plain, [1, 0xfff], |d, to| d.encoding.reserved = to)),
    ];
    series.map(|(question, all)| Series::probe(question, bodies(all.into_iter(), chip))).into()
}

/// A byte that is never zero, and seldom equals those near it.
fn noise(at: u64) -> u8 {
    fastrand::Rng::with_seed(at).u8(1..)
}

fn bodies(descriptors: impl Iterator<Item = Descriptor>, chip: Arch) -> Vec<Body> {
    let buffer = Arc::new(Buffer { name: "the surface".into(), address: BASE, bytes: 1 << 32 });
    let registers: Vec<_> = (0..512).map(noise).collect();
    let body = |d: Descriptor| {
        let bits = d.encode().expect("the suite's values fit their fields");
        let mut block = Block::new(bits, chip, Some(buffer.clone()), &[], &[]);
        let addresses = block.spans(chip).flat_map(|row| row.address..row.address + row.len as u64);
        block.memory = addresses.map(noise).collect::<Vec<_>>()[..].into();
        block.registers = registers[..].into();
        model::simulate(&Body::Block(block), chip).expect("the engine runs any message")
    };
    descriptors.map(body).collect()
}
