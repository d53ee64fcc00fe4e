//! The builtins of `cl_intel_subgroup_2d_block_io`, with the lanes that its text gives them.

use crate::case::Op::{Prefetch, Read, Transform, Transpose, Write};
use crate::case::{Case, LANES, Op, Place, Shape};

const ANY: &[usize] = &[1, 2, 4, 8, 16, 32];
const FEW: &[usize] = &[1, 2, 4, 8];

/// Operations, element bytes, width, heights and counts.
type Family = (&'static [Op], usize, usize, &'static [usize], &'static [usize]);

const FAMILIES: [Family; 13] = [
    (&[Read, Prefetch], 1, 32, ANY, &[1, 2]),
    (&[Read, Prefetch], 1, 16, &[8, 16, 32], &[4]),
    (&[Read, Prefetch], 2, 16, ANY, &[1, 2]),
    (&[Read, Prefetch], 4, 8, ANY, &[1, 2]),
    (&[Read, Prefetch], 4, 16, ANY, &[1]),
    (&[Prefetch], 1, 16, &[32], &[1, 2]),
    (&[Transform], 1, 16, &[32], &[1, 2, 4]),
    (&[Transform], 2, 16, &[16, 32], &[1, 2]),
    (&[Transpose], 4, 8, &[16, 32], &[1]),
    (&[Write], 1, 16, FEW, &[1]),
    (&[Write], 1, 32, FEW, &[1]),
    (&[Write], 2, 16, FEW, &[1]),
    (&[Write], 4, 16, FEW, &[1]),
];

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (ops, size, width, heights, counts) in FAMILIES {
        for &op in ops {
            for &height in heights {
                cases.extend(
                    counts.iter().map(|&count| case(Shape { op, size, width, height, count })),
                );
            }
        }
    }
    cases
}

fn case(shape: Shape) -> Case {
    let Shape { op, size, width, height, count } = shape;
    let verb = match op {
        Read => "read",
        Transform => "read_transform",
        Transpose => "read_transpose",
        Write => "write",
        Prefetch => "prefetch",
    };
    let name = format!("{verb}_{}b_{height}r{width}x{count}c", 8 * size);
    let unit_bytes = if op == Transform { 4 } else { size * width.div_ceil(LANES) };
    let unit = ["uchar", "ushort", "uint"][unit_bytes.ilog2() as usize];
    let per_block = (width * height * size).div_ceil(LANES * unit_bytes);

    let mut places = Vec::new();
    for component in 0..count * per_block {
        let left = component / per_block * width;
        for (lane, byte) in (0..LANES * unit_bytes).map(|at| (at / unit_bytes, at % unit_bytes)) {
            let (x, y) = element(shape, component % per_block, lane, byte / size);
            let place = Place::Surface((left + x) * size + byte % size, y);
            places.push(if y < height { place } else { Place::Undefined });
        }
    }
    let end = if op == Prefetch { "); return" } else { ", data)" };
    let call = format!("intel_sub_group_2d_block_{name}(base, width, height, pitch, corner{end}");
    let declaration = format!("{unit} data[COMPONENTS]");
    Case { name, shape, unit, declaration, statement: call, places }
}

/// The column and row, within a block, of the `part`th element packed in a lane's component.
fn element(shape: Shape, component: usize, lane: usize, part: usize) -> (usize, usize) {
    match (shape.op, shape.width) {
        // Of 32 rows, Intel's compiler gives a lane those 16 apart. SPV_INTEL_2d_block_io implies
        // adjacent ones.
        (Transpose, _) => {
            let per_column = shape.height / LANES;
            (component / per_column, component % per_column * LANES + lane)
        }
        (Transform, _) => (lane, component * (4 / shape.size) + part),
        (_, 8) => (lane % 8, 2 * component + lane / 8),
        (_, 16) => (lane, component),
        _ => (2 * lane + part, component),
    }
}
