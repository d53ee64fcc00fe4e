// chips: pvc bmg
//
// Ordinary kernels in portable OpenCL C. Each takes its inputs, one output, and then integers.

#define TILE 16

kernel void stencil(global const float *in, global float *out, int width, int height)
{
    int x = get_global_id(0), y = get_global_id(1);
    int left = max(x - 1, 0), right = min(x + 1, width - 1);
    int up = max(y - 1, 0), down = min(y + 1, height - 1);
    out[y * width + x] = 4.0f * in[y * width + x] - in[y * width + left] - in[y * width + right]
        - in[up * width + x] - in[down * width + x];
}

kernel void transpose(global const float *in, global float *out, int size)
{
    local float tile[TILE][TILE + 1];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_group_id(0) * TILE, row = get_group_id(1) * TILE;
    tile[y][x] = in[(row + y) * size + column + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(column + y) * size + row + x] = tile[x][y];
}

kernel void tiled_sgemm(global const float *a, global const float *b, global float *c, int size)
{
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int k = 0; k < size; k += TILE) {
        a_tile[y][x] = a[row * size + k + x];
        b_tile[y][x] = b[(k + y) * size + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * size + column] = sum;
}

kernel void softmax(global const float *in, global float *out, int width)
{
    local float partial[128];
    int id = get_local_id(0);
    in += get_group_id(0) * width;
    out += get_group_id(0) * width;
    float maximum = -INFINITY, sum = 0.0f;
    for (int i = id; i < width; i += 128) maximum = fmax(maximum, in[i]);
    partial[id] = maximum;
    for (int stride = 64; stride > 0; stride >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < stride) partial[id] = fmax(partial[id], partial[id + stride]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    maximum = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = id; i < width; i += 128) sum += exp(in[i] - maximum);
    partial[id] = sum;
    for (int stride = 64; stride > 0; stride >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < stride) partial[id] += partial[id + stride];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = partial[0];
    for (int i = id; i < width; i += 128) out[i] = exp(in[i] - maximum) / sum;
}

kernel void gelu(global const float *in, global float *out)
{
    size_t i = get_global_id(0);
    float x = in[i];
    out[i] = 0.5f * x * (1.0f + tanh(0.7978845608f * (x + 0.044715f * x * x * x)));
}

kernel void histogram(global const uchar *in, global uint *out, int items_per_group)
{
    local uint bins[256];
    int id = get_local_id(0);
    bins[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = id; i < items_per_group; i += 256)
        atomic_inc(&bins[in[get_group_id(0) * items_per_group + i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = bins[id];
}

kernel void sparse_matvec(global const int *row_starts, global const int *columns,
                          global const float *values, global const float *x, global float *y)
{
    int row = get_global_id(0);
    float sum = 0.0f;
    for (int i = row_starts[row]; i < row_starts[row + 1]; i++) sum += values[i] * x[columns[i]];
    y[row] = sum;
}

kernel void int4_matvec(global const uint *weights, global const float *scales,
                        global const float *x, global float *y, int word_count)
{
    int row = get_global_id(0);
    float sum = 0.0f;
    for (int word = 0; word < word_count; word++) {
        uint packed = weights[row * word_count + word];
        for (int i = 0; i < 8; i++) sum += ((int)(packed >> 4 * i & 15) - 8) * x[8 * word + i];
    }
    y[row] = sum * scales[row];
}

kernel void collatz(global int *out)
{
    ulong n = get_global_id(0) + 1;
    int step_count = 0;
    for (; n != 1; step_count++) n = n & 1 ? 3 * n + 1 : n >> 1;
    out[get_global_id(0)] = step_count;
}

kernel void nbody(global const float4 *bodies, global float4 *out, int body_count)
{
    float4 own = bodies[get_global_id(0)], force = 0.0f;
    for (int i = 0; i < body_count; i++) {
        float4 other = bodies[i];
        float3 offset = other.xyz - own.xyz;
        float inverse = rsqrt(dot(offset, offset) + 0.01f);
        force.xyz += offset * (other.w * inverse * inverse * inverse);
    }
    out[get_global_id(0)] = force;
}

kernel void bitonic_sort(global const int *in, global int *out)
{
    local int keys[256];
    int id = get_local_id(0);
    keys[id] = in[get_global_id(0)];
    for (int size = 2; size <= 256; size <<= 1)
        for (int stride = size >> 1; stride > 0; stride >>= 1) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int partner = id ^ stride;
            if (partner > id) {
                int a = keys[id], b = keys[partner];
                if ((a > b) == ((id & size) == 0)) {
                    keys[id] = b;
                    keys[partner] = a;
                }
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = keys[id];
}

kernel void hash(global const uint *in, global uint *out, int round_count)
{
    uint h = in[get_global_id(0)];
    for (int round = 0; round < round_count; round++) {
        h = rotate(h * 0xcc9e2d51u, 15u) * 0x1b873593u + round;
        h ^= h >> 13;
    }
    out[get_global_id(0)] = h;
}

kernel void convolution(global const float *in, constant float *filter, global float *out, int width)
{
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0.0f;
    for (int row = 0; row < 5; row++)
        for (int column = 0; column < 5; column++)
            sum += filter[row * 5 + column] * in[(y + row) * (width + 4) + x + column];
    out[y * width + x] = sum;
}

kernel void mandelbrot(global int *out, int size)
{
    float real = get_global_id(0) * (3.0f / size) - 2.0f;
    float imaginary = get_global_id(1) * (3.0f / size) - 1.5f, x = 0.0f, y = 0.0f;
    int count = 0;
    for (; count < 128 && x * x + y * y < 4.0f; count++) {
        float next = x * x - y * y + real;
        y = 2.0f * x * y + imaginary;
        x = next;
    }
    out[get_global_id(1) * size + get_global_id(0)] = count;
}

kernel void prefix_sum(global const int *in, global int *out)
{
    local int sums[2][256];
    int id = get_local_id(0), side = 0;
    sums[0][id] = in[get_global_id(0)];
    for (int distance = 1; distance < 256; distance <<= 1, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[side ^ 1][id] = sums[side][id] + (id >= distance ? sums[side][id - distance] : 0);
    }
    out[get_global_id(0)] = sums[side][id];
}

kernel void rms_norm_half(global const half *in, global float *out, int width)
{
    size_t row = get_global_id(0) * width;
    float sum = 0.0f;
    for (int i = 0; i < width; i++) {
        float x = vload_half(row + i, in);
        sum += x * x;
    }
    float scale = rsqrt(sum / width + 1e-5f);
    for (int i = 0; i < width; i++) out[row + i] = vload_half(row + i, in) * scale;
}

kernel void grayscale(global const uchar4 *in, global uchar *out)
{
    uchar4 pixel = in[get_global_id(0)];
    out[get_global_id(0)] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

kernel void black_scholes(global const float *prices, global const float *strikes, global float *out)
{
    size_t i = get_global_id(0);
    float d = (log(prices[i] / strikes[i]) + 0.065f) / 0.3f;
    float first = 0.5f * erfc(-d * M_SQRT1_2_F), second = 0.5f * erfc((0.3f - d) * M_SQRT1_2_F);
    out[i] = prices[i] * first - strikes[i] * exp(-0.02f) * second;
}

kernel void binary_search(global const int *sorted, global const int *keys, global int *out, int count)
{
    int key = keys[get_global_id(0)], low = 0, high = count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    out[get_global_id(0)] = low;
}

kernel void permute(global const float *in, global float *out, int rows, int columns)
{
    uint i = get_global_id(0), column = i % columns, row = i / columns % rows;
    out[i] = in[(i / columns / rows * columns + column) * rows + row];
}

kernel void polynomial_double(global const double *in, global double *out)
{
    double x = in[get_global_id(0)], sum = 1.0;
    for (int i = 1; i <= 24; i++) sum = sum * x + i;
    out[get_global_id(0)] = sum / (1.0 + x * x);
}
