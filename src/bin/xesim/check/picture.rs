//! Which lane and register gets which element.

use std::io::{self, Write};

use xesim::Arch;
use xesim::block::{Layout, Operation};

use super::case::Case;

const REGISTER_BYTES: usize = 64;

/// What an element-sized place in the registers holds.
#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Element { row: u32, column: u32 },
    Outside,
    Padding,
    Untouched,
}

/// Draws a column for each lane, and a line for each element that a lane holds.
pub fn write(out: &mut impl Write, case: &Case, arch: Arch, lanes: usize) -> io::Result<()> {
    let d = &case.descriptor;
    let (layout, size, cells) = (Layout::of(d), d.element.bytes() as usize, cells(case, arch));
    let per_lane = layout.lane_bytes(lanes) / size;
    writeln!(
        out,
        "  Elements as row,column from the block's corner. Each line starts at the register.byte shown."
    )?;
    let header: String = (0..lanes).map(|lane| format!("{lane:>6}")).collect();
    writeln!(out, "  lane  {header}")?;
    for (index, dealt) in cells.chunks(per_lane * lanes).enumerate() {
        for part in 0..per_lane {
            let byte = (index * per_lane * lanes + part) * size;
            let place = format!("r{}.{}", byte / REGISTER_BYTES, byte % REGISTER_BYTES);
            let line: String = dealt
                .iter()
                .skip(part)
                .step_by(per_lane)
                .map(|cell| format!("{:>6}", cell.symbol()))
                .collect();
            writeln!(out, "  {place:6}{line}")?;
        }
    }
    let fate = if d.op == Operation::Store { "not stored" } else { "zero" };
    let legend = [
        (Cell::Outside, format!("outside the surface: {fate}")),
        (Cell::Padding, format!("padding: {fate}")),
        (
            Cell::Untouched,
            "past the block: pvc leaves the old value, and later chips give zero".into(),
        ),
    ];
    for (cell, meaning) in legend.iter().filter(|(cell, _)| cells.contains(cell)) {
        writeln!(out, "  {} is {meaning}", cell.symbol())?;
    }
    writeln!(out)
}

fn cells(case: &Case, arch: Arch) -> Vec<Cell> {
    let d = &case.descriptor;
    let (layout, size) = (Layout::of(d), d.element.bytes() as usize);
    let blank = |byte: usize| {
        let keeps = |&chip| {
            layout.untouched(byte / REGISTER_BYTES, chip) >> (byte % REGISTER_BYTES) & 1 != 0
        };
        if d.op == Operation::Load && case.chips().iter().any(keeps) {
            Cell::Untouched
        } else {
            Cell::Padding
        }
    };
    let mut cells: Vec<_> =
        (0..layout.registers() * REGISTER_BYTES).step_by(size).map(blank).collect();
    for element in d.elements(arch) {
        let inside = Cell::Element {
            row: element.row,
            column: element.block * d.block_width + element.column,
        };
        cells[element.register_byte / size] = element.address.map_or(Cell::Outside, |_| inside);
    }
    cells
}

impl Cell {
    fn symbol(self) -> String {
        match self {
            Self::Element { row, column } => format!("{row},{column}"),
            Self::Outside => "-".into(),
            Self::Padding => ".".into(),
            Self::Untouched => "?".into(),
        }
    }
}
