//! Sub-group block reads and writes, which move a rectangle of an image's bytes unconverted.

use super::surface::Surface;

pub struct BlockAccess {
    /// In bytes and in rows.
    corner: [i32; 2],
    width: usize,
    height: usize,
}

impl BlockAccess {
    pub fn decode([.., x, y, shape]: [u32; 8]) -> Self {
        let [width, height] = [shape & 0xff, shape >> 8 & 0xff].map(|last| last as usize + 1);
        Self { corner: [x.cast_signed(), y.cast_signed()], width, height }
    }

    /// For each byte, its offsets in the registers and in the image. Outside the image a load
    /// repeats the nearest texel, and a store writes nothing.
    pub fn list_bytes(
        self,
        surface: &Surface,
        is_load: bool,
    ) -> impl Iterator<Item = (usize, usize)> {
        let (texel_size, register_pitch) =
            (surface.format.get_size() as i64, self.width.next_power_of_two().max(4));
        let cells =
            (0..self.height).flat_map(move |row| (0..self.width).map(move |byte| (row, byte)));
        cells.filter_map(move |(row, byte)| {
            let x = i64::from(self.corner[0]) + byte as i64;
            let texel = [x.div_euclid(texel_size), i64::from(self.corner[1]) + row as i64];
            let nearest =
                [0, 1].map(|axis| texel[axis].clamp(0, i64::from(surface.size[axis]) - 1));
            let offset = nearest[1] * surface.pitches[1] as i64
                + nearest[0] * texel_size
                + x.rem_euclid(texel_size);
            (is_load || nearest == texel).then_some((row * register_pitch + byte, offset as usize))
        })
    }
}
