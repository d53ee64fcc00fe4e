// chips: pvc bmg
//
// Kernels that were written after xesim was tuned. Their arguments are as in ordinary.cl.

kernel void sobel(global const uchar *in, global uchar *out, int width)
{
    int x = get_global_id(0), y = get_global_id(1), pitch = width + 2;
    global const uchar *top = in + y * pitch + x, *middle = top + pitch, *bottom = middle + pitch;
    int across = top[2] + 2 * middle[2] + bottom[2] - top[0] - 2 * middle[0] - bottom[0];
    int down = bottom[0] + 2 * bottom[1] + bottom[2] - top[0] - 2 * top[1] - top[2];
    out[y * width + x] = convert_uchar_sat(abs(across) + abs(down));
}

kernel void nearest_centroid(global const float4 *points, global const float4 *centroids,
                             global int *out, int centroid_count)
{
    float4 point = points[get_global_id(0)];
    float least = INFINITY;
    int nearest = 0;
    for (int i = 0; i < centroid_count; i++) {
        float4 offset = point - centroids[i];
        float distance = dot(offset, offset);
        if (distance < least) {
            least = distance;
            nearest = i;
        }
    }
    out[get_global_id(0)] = nearest;
}

kernel void fft(global const float2 *in, global float2 *out)
{
    local float2 values[2][256];
    int id = get_local_id(0), first = get_group_id(0) * 256;
    values[0][id] = in[first + id];
    values[0][id + 128] = in[first + id + 128];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stage = 0; stage < 8; stage++) {
        int span = 1 << stage, k = id & (span - 1), side = stage & 1;
        float2 a = values[side][id], b = values[side][id + 128];
        float angle = -M_PI_F * k / span, cosine = cos(angle), sine = sin(angle);
        b = (float2)(b.x * cosine - b.y * sine, b.x * sine + b.y * cosine);
        values[side ^ 1][2 * id - k] = a + b;
        values[side ^ 1][2 * id - k + span] = a - b;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[first + id] = values[0][id];
    out[first + id + 128] = values[0][id + 128];
}

kernel void crc32(constant uint *table, global const uchar *in, global uint *out, int length)
{
    uint crc = ~0u;
    for (int i = 0; i < length; i++)
        crc = table[(crc ^ in[get_global_id(0) * length + i]) & 255] ^ crc >> 8;
    out[get_global_id(0)] = ~crc;
}

kernel void scatter_maximum(global const int *indices, global const int *values, global int *out)
{
    atomic_max(&out[indices[get_global_id(0)]], values[get_global_id(0)]);
}

kernel void edit_distance(global const uchar *words, constant uchar *query, global int *out)
{
    int row[13];
    for (int j = 0; j <= 12; j++) row[j] = j;
    for (int i = 1; i <= 16; i++) {
        int diagonal = row[0];
        uchar letter = words[get_global_id(0) * 16 + i - 1];
        row[0] = i;
        for (int j = 1; j <= 12; j++) {
            int cost = min(min(row[j], row[j - 1]) + 1, diagonal + (letter != query[j - 1]));
            diagonal = row[j];
            row[j] = cost;
        }
    }
    out[get_global_id(0)] = row[12];
}

kernel void attention(global const float8 *queries, global const float8 *keys,
                      global const float8 *values, global float8 *out, int key_count)
{
    float8 query = queries[get_global_id(0)], sum = 0.0f;
    float maximum = -INFINITY, total = 0.0f;
    for (int i = 0; i < key_count; i++) {
        float score = dot(query.lo, keys[i].lo) + dot(query.hi, keys[i].hi);
        float next = fmax(maximum, score), scale = exp(maximum - next), weight = exp(score - next);
        sum = sum * scale + values[i] * weight;
        total = total * scale + weight;
        maximum = next;
    }
    out[get_global_id(0)] = sum / total;
}

kernel void layer_norm(global const float *in, global float *out, int width)
{
    local float2 partial[64];
    int id = get_local_id(0), first = get_group_id(0) * width;
    float2 sums = 0.0f;
    for (int i = id; i < width; i += 64) sums += (float2)(1.0f, in[first + i]) * in[first + i];
    partial[id] = sums;
    for (int stride = 32; stride > 0; stride >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < stride) partial[id] += partial[id + stride];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float2 means = partial[0] / width;
    float scale = rsqrt(means.y - means.x * means.x + 1e-5f);
    for (int i = id; i < width; i += 64) out[first + i] = (in[first + i] - means.x) * scale;
}

kernel void max_pool(global const short *in, global short *out, int width)
{
    int x = get_global_id(0), y = get_global_id(1);
    global const short *top = in + 4 * y * width + 2 * x, *bottom = top + 2 * width;
    out[y * width + x] = max(max(top[0], top[1]), max(bottom[0], bottom[1]));
}

kernel void modular_power(global const uint *bases, global uint *out, int exponent, int modulus)
{
    ulong power = bases[get_global_id(0)], result = 1;
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) result = result * power % modulus;
        power = power * power % modulus;
    }
    out[get_global_id(0)] = result;
}
