//! Shapes that no builtin names, sent by inline vISA, with the register image that vISA documents.

use xesim::Arch;

use crate::case::Op::{Read, Transform, Transpose, Write};
use crate::case::{Case, Op, Place, Shape};

const REGISTER: usize = 64;

/// Operation, element bytes, width, height and count.
const SHAPES: [(Op, usize, usize, usize, usize); 23] = [
    (Read, 1, 12, 5, 4),
    (Read, 1, 4, 1, 1),
    (Read, 1, 60, 7, 1),
    (Read, 2, 6, 3, 2),
    (Read, 2, 30, 13, 1),
    (Read, 4, 3, 3, 2),
    (Read, 4, 5, 7, 1),
    (Read, 8, 1, 3, 1),
    (Read, 8, 3, 5, 1),
    (Read, 8, 8, 16, 1),
    (Transform, 1, 12, 8, 2),
    (Transform, 2, 10, 6, 2),
    (Transform, 2, 4, 2, 1),
    (Transpose, 4, 5, 11, 1),
    (Transpose, 4, 3, 32, 1),
    (Transpose, 8, 1, 8, 1),
    (Transpose, 8, 2, 8, 1),
    (Transpose, 8, 4, 8, 1),
    (Write, 1, 12, 5, 1),
    (Write, 2, 6, 3, 1),
    (Write, 4, 5, 7, 1),
    (Write, 8, 3, 5, 1),
    (Write, 8, 8, 8, 1),
];

pub fn cases(arch: Arch) -> Vec<Case> {
    let shapes =
        SHAPES.map(|(op, size, width, height, count)| Shape { op, size, width, height, count });
    shapes.map(|shape| case(shape, arch)).into()
}

fn case(shape: Shape, arch: Arch) -> Case {
    let Shape { op, size, width, height, count } = shape;
    let order = match op {
        Transpose => "tn",
        Transform => "nt",
        _ => "nn",
    };
    let surface = "flat[%1,%2,%3,%4,%5,%6]";
    let data = format!("%0:d{}.{count}x{width}x{height}{order}", 8 * size);
    let instruction = match op {
        Write => format!("lsc_store_block2d.ugm (M1,1) {surface} {data}"),
        _ => format!("lsc_load_block2d.ugm (M1,1) {data} {surface}"),
    };
    let operands = ["(ulong)base", "width - 1", "height - 1", "pitch - 1", "corner.x", "corner.y"];
    let operands = operands.map(|operand| format!(r#""rw.u"({operand})"#)).join(", ");

    // A component of a `uint16` is one register.
    let mut places = image(shape, arch);
    places.resize(16 * REGISTER, Place::Untouched);
    Case {
        name: format!("{op:?}_{}b_{height}r{width}x{count}c", 8 * size).to_lowercase(),
        shape,
        unit: "uint",
        declaration: "uint16 data".into(),
        statement: format!(r#"__asm__ volatile("{instruction}" : "+rw"(data) : {operands})"#),
        places,
    }
}

/// Rows are padded to a power of two, and blocks to whole registers.
fn image(Shape { op, size, width, height, count }: Shape, arch: Arch) -> Vec<Place> {
    let (across, down) = if op == Transpose { (height, width) } else { (width, height) };
    let row = across.next_power_of_two();
    let packed = if op == Transform { 4 / size } else { 1 };
    let bytes = row * down * size;
    // Intel's compiler knows that PVC leaves the rest of a register alone after a block smaller
    // than one. Nothing says what follows a larger block.
    let tail = match arch {
        Arch::Pvc if bytes < REGISTER => Place::Untouched,
        Arch::Pvc => Place::Undefined,
        _ => Place::Padding,
    };

    let mut places = Vec::new();
    for left in (0..count).map(|block| block * width) {
        places.extend((0..bytes).map(|at| {
            let (item, part) = (at / size / packed, at / size % packed);
            let (along, line) = (item % row, item / row * packed + part);
            let (x, y) = if op == Transpose { (line, along) } else { (along, line) };
            let place = Place::Surface((left + x) * size + at % size, y);
            if along < across { place } else { Place::Padding }
        }));
        places.resize(places.len().next_multiple_of(REGISTER), tail);
    }
    places
}
