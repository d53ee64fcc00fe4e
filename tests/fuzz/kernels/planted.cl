// chips: bmg

// Each kernel reads a tile of a 16-bit matrix. All are right for the usual powers of two, and all
// but the first hide a fault of a kind in spec/vectors/field-faults.jsonl.

#define TILES __attribute__((intel_reqd_sub_group_size(16), reqd_work_group_size(16, 1, 1))) kernel

// Reads the work-group's 16 by 8 tile, `shift` columns further right.
void tile(global ushort* base, int width, int height, int pitch, int shift, global ushort* out) {
  ushort rows[8];
  int2 corner = (int2)(get_group_id(0) * 16 + shift, get_group_id(1) * 8);
  intel_sub_group_2d_block_read_16b_8r16x1c(base, width, height, pitch, corner, rows);
  out[get_local_id(0)] = rows[0] + rows[7];
}

TILES void sound(global ushort* a, global ushort* out, int m, int n, int ld) {
  tile(a, 2 * n, m, 2 * ld, 0, out);
}

// The rows are taken to be packed, whatever their length.
TILES void dense(global ushort* a, global ushort* out, int m, int n, int ld) {
  tile(a, 2 * n, m, 2 * n, 0, out);
}

// The height is rounded up to whole tiles.
TILES void too_tall(global ushort* a, global ushort* out, int m, int n, int ld) {
  tile(a, 2 * n, (m + 7) & ~7, 2 * ld, 0, out);
}

// The base is rounded down and the rest moved to x, but the width grows past the pitch.
TILES void realigned(global ushort* a, global ushort* out, int m, int n, int ld) {
  int rest = (ulong)a & 63;
  tile(a - rest / 2, 2 * n + rest, m, 2 * ld, rest / 2, out);
}

// The second half of the rows gets its own surface, at an offset that is folded into the base.
TILES void halves(global ushort* a, global ushort* out, int m, int n, int ld) {
  tile(a + m / 2 * ld, 2 * n, m - m / 2, 2 * ld, 0, out);
}

// Each of m tokens has 4096 rows, and all of them are one surface.
TILES void cache(global ushort* a, global ushort* out, int m, int n, int ld) {
  tile(a, 2 * n, m * 4096, 2 * ld, 0, out);
}

// No 2D message: the last work-group is not held to the row's length.
TILES void unguarded(global ushort* a, global ushort* out, int m, int n, int ld) {
  a[(m - 1) * ld + get_global_id(0)] = 1;
}
