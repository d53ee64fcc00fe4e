//! The code under test. It knows nothing of xesim.

/// A row-major matrix of 16-bit elements.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub address: u64,
    pub rows: u32,
    pub columns: u32,
    /// Elements from one row to the next.
    pub stride: u32,
}

impl Matrix {
    /// The payload for the tile of 8 rows and 16 columns at `x` and `y`.
    pub fn tile(&self, x: i32, y: i32) -> [u32; 8] {
        [
            self.address as u32,
            (self.address >> 32) as u32,
            2 * self.columns - 1,
            self.rows - 1,
            2 * self.stride - 1,
            x.cast_unsigned(),
            y.cast_unsigned(),
            7 << 8 | 15,
        ]
    }
}
