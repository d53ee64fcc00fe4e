// Doubles a row-major matrix of floats. Each sub-group takes a tile of 8 rows and 16 columns.
__attribute__((intel_reqd_sub_group_size(16), reqd_work_group_size(16, 1, 1)))
kernel void double_tiles(global float* matrix, int rows, int columns, int stride) {
  int2 corner = (int2)(16 * get_group_id(0), 8 * get_group_id(1));
  uint tile[8];
  intel_sub_group_2d_block_read_32b_8r16x1c(matrix, 4 * columns, rows, 4 * stride, corner, tile);
  for (int row = 0; row < 8; row++) tile[row] = as_uint(2 * as_float(tile[row]));
  intel_sub_group_2d_block_write_32b_8r16x1c(matrix, 4 * columns, rows, 4 * stride, corner, tile);
}
