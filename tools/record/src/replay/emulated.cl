// Does each job with the portable emulation.

// The Khronos text has no registers. By vISA's, each block starts a new one.
static inline void transfer(global const job *own, global uchar *base, global uchar *registers)
{
    xe_block block = own->block;
    int bytes = xe_block_bytes(block), stride = xe_round_up(bytes, 64);
    for (int n = 0; n < block.block_count; n++, registers += stride) {
        for (int at = get_local_id(0); at < stride; at += LANES) {
            if (at >= bytes) {
                if (own->action == LOAD && own->zeroes_tails) registers[at] = 0;
            } else if (own->action == LOAD) {
                registers[at] = xe_load(block, base, n, at);
            } else {
                xe_store(block, base, n, at, registers[at]);
            }
        }
    }
}

// Element `index` of a row whose dwords are `step` apart.
static inline uint element(xe_type type, global const uint *dwords, int step, int index)
{
    return xe_unpack(type, dwords[index * type.bits / 32 * step], index);
}

// A, B, C and D have 8 registers each. A work-item computes one column.
static inline void multiply(global const job *own, global uint *a)
{
    global uint *b = a + 8 * LANES, *c = b + 8 * LANES, *d = c + 8 * LANES;
    int depth = min(64, 256 / max(own->a.bits, own->b.bits)), column = get_local_id(0);
    bool is_float = own->a.kind > XE_SIGNED;
    for (int row = 0; row < own->rows; row++) {
        int at = row * LANES + column;
        uint sum = element(own->c, c, 1, at);
        if (is_float) sum = as_uint(xe_to_float(own->c, sum));
        for (int k = 0; k < depth; k++) {
            uint left = element(own->a, a, 1, row * depth + k), right = element(own->b, b + column, LANES, k);
            sum = xe_accumulate(sum, own->a, left, own->b, right);
        }
        if (is_float) sum = xe_from_float(own->d, as_float(sum));
        if (own->d.bits == 16) ((global ushort *)d)[at] = sum; else d[at] = sum;
    }
}

KERNEL void send(global uchar *arena, global const job *jobs, global uint *registers)
{
    global const job *own = jobs + get_group_id(0);
    registers += get_group_id(0) * REGISTERS * LANES;
    if (own->action == DPAS)
        multiply(own, registers);
    else if (own->action != PREFETCH)
        transfer(own, origin(arena) + own->base, (global uchar *)registers);
}
