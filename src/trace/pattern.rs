//! Naming the way in which two blocks differ.

use std::fmt;

use serde::Serialize;

use super::Side;

/// A slip that accounts for every differing element of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// This side has data where the block is outside its surface.
    MissingZeroFill(Side),
    /// This side has zeros for elements inside the surface.
    ZeroFilled(Side),
    /// B's row r is A's row r + n.
    ShiftedRows(isize),
    /// B's column c is A's column c + n.
    ShiftedColumns(isize),
    /// Rows that share their dwords have changed places.
    SwappedVnniRows,
    /// Other rows have changed places.
    SwappedRows,
    /// Rows and columns have changed places.
    Transposed,
    /// One side packs neighbouring rows into dwords, and the other does not.
    VnniPacking,
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MissingZeroFill(side) => {
                write!(f, "missing zero fill: {side} has data off the surface")
            }
            Self::ZeroFilled(side) => write!(f, "zero-filled: {side} has zeros inside the surface"),
            Self::ShiftedRows(by) => write!(f, "shifted rows: B's row r is A's row r{by:+}"),
            Self::ShiftedColumns(by) => {
                write!(f, "shifted columns: B's column c is A's column c{by:+}")
            }
            Self::SwappedVnniRows => {
                f.write_str("swapped VNNI rows: their order in a dword differs")
            }
            Self::SwappedRows => f.write_str("swapped rows: the same rows, in another order"),
            Self::Transposed => f.write_str("transposed"),
            Self::VnniPacking => f.write_str("VNNI packing: only one side has it"),
        }
    }
}

/// An element in both traces. An undefined one has no value.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub values: [Option<u64>; 2],
    pub is_outside: bool,
}

impl Cell {
    fn differs(&self) -> bool {
        matches!(self.values, [Some(a), Some(b)] if a != b)
    }
}

/// A message's blocks side by side, as they lie in memory.
pub(super) struct Grid {
    /// Row by row.
    pub cells: Vec<Cell>,
    pub columns: usize,
    pub block_width: usize,
    /// The elements in a dword.
    pub per_dword: usize,
    pub vnni: bool,
}

type At = (usize, usize);

impl Grid {
    pub fn pattern(&self) -> Option<Pattern> {
        let differing: Vec<_> = self.cells.iter().filter(|cell| cell.differs()).collect();
        let zeroed = [Side::A, Side::B]
            .into_iter()
            .find(|&side| differing.iter().all(|cell| cell.values[side as usize] == Some(0)));
        match zeroed {
            _ if differing.is_empty() => None,
            Some(side) if differing.iter().all(|cell| cell.is_outside) => {
                Some(Pattern::MissingZeroFill(side.other()))
            }
            _ if differing.len() == 1 => None,
            Some(side) => Some(Pattern::ZeroFilled(side)),
            None => self.movement(),
        }
    }

    fn rows(&self) -> usize {
        self.cells.len() / self.columns
    }

    fn movement(&self) -> Option<Pattern> {
        let offsets = |count: usize| (1..count as isize).flat_map(|by| [by, -by]);
        let rows = |&by: &isize| self.moves(Side::B, |(r, c)| (r.wrapping_add_signed(by), c));
        let columns = |&by: &isize| self.moves(Side::B, |(r, c)| (r, c.wrapping_add_signed(by)));
        let within = |size| size > 1 && self.swaps_rows_within(size);
        (self.vnni && within(self.per_dword))
            .then_some(Pattern::SwappedVnniRows)
            .or_else(|| self.regroups(self.rows()).then_some(Pattern::Transposed))
            .or_else(|| self.regroups(self.per_dword).then_some(Pattern::VnniPacking))
            .or_else(|| offsets(self.rows()).find(rows).map(Pattern::ShiftedRows))
            .or_else(|| offsets(self.columns).find(columns).map(Pattern::ShiftedColumns))
            .or_else(|| within(self.rows()).then_some(Pattern::SwappedRows))
    }

    fn value(&self, side: Side, (row, column): At) -> Option<u64> {
        let is_inside = row < self.rows() && column < self.columns;
        is_inside.then(|| self.cells[row * self.columns + column].values[side as usize])?
    }

    /// Whether each element of `side` is the other side's at `source`, wherever both are known, and
    /// that is too much to be chance: several differing values that are not zero.
    fn moves(&self, side: Side, source: impl Fn(At) -> At) -> bool {
        let mut explained = Vec::new();
        for (index, cell) in self.cells.iter().enumerate() {
            let source = source((index / self.columns, index % self.columns));
            match (cell.values[side as usize], self.value(side.other(), source)) {
                (Some(here), Some(there)) if here != there => return false,
                (Some(here @ 1..), Some(_)) if cell.differs() => explained.push(here),
                _ => {}
            }
        }
        explained.dedup();
        explained.len() >= 4
    }

    /// Whether one side lays each block out with `group` rows interleaved, column by column.
    fn regroups(&self, group: usize) -> bool {
        let width = self.block_width;
        let source = |(row, column): At| {
            let index = (row / group * width + column % width) * group + row % group;
            (index / width, column / width * width + index % width)
        };
        self.moves(Side::A, source) || self.moves(Side::B, source)
    }

    /// Whether each run of `size` rows holds the same rows on both sides.
    fn swaps_rows_within(&self, size: usize) -> bool {
        self.cells.chunks(size * self.columns).all(|run| {
            let [a, b] = [0, 1].map(|side| {
                let values = |row: &[Cell]| row.iter().map(|cell| cell.values[side]).collect();
                let mut rows: Vec<Vec<_>> = run.chunks(self.columns).map(values).collect();
                rows.sort();
                rows
            });
            a == b
        })
    }
}
