// chips: pvc bmg ptl cri nvl-p
// options: -cl-std=CL3.0 -cl-intel-256-GRF-per-thread
//
// Flash attention, forward: O = softmax(scale * Q * K') * V for each head of each sequence.
//
// Q, K, V and O are bf16, laid out as [token][head][64], with the sequences end to end: sequence s
// has the tokens starts[s]..starts[s + 1]. With `causal` set, the last query sees every key and
// each earlier one sees one fewer. A query that sees no key gives zeros.
//
// A sub-group takes 16 queries through the keys, 32 at a time. The grid is 64 work-items for every
// 64 queries of the longest sequence, by heads, by sequences. Each surface ends where its sequence
// does, so loads give zero past the end, and stores skip it.

#define LANES 16
#define HEAD 64
#define QUERIES 16
#define KEYS 32
#define SUB_GROUPS 4
#define ROWS (QUERIES / 8)       // a DPAS gives 8 rows
#define KEY_TILES (KEYS / LANES) // of 16 columns, from 16 products
#define HEAD_TILES (HEAD / LANES)

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) __attribute__((opencl_unroll_hint)) for (int i = 0; i < (count); i++)
#define DPAS intel_sub_group_bf16_bf16_matrix_mad_k16
#define BF16 intel_convert_bfloat168_as_ushort8

typedef struct { global void *base; int height, pitch; } surface;

#define AT(s, x, y) (s).base, HEAD * 2, (s).height, (s).pitch, (int2)(x, y)

// This work-group's head of its sequence.
INLINE surface head_of(global const ushort *tensor, global const int *starts)
{
    int heads = get_num_groups(1), start = starts[get_group_id(2)];
    global const ushort *base = tensor + ((long)start * heads + get_group_id(1)) * HEAD;
    return (surface){(global void *)base, starts[get_group_id(2) + 1] - start, heads * HEAD * 2};
}

// The softmax so far of 8 queries, a component each. Lanes hold keys in `sum`, and columns in `out`.
typedef struct { float8 peak, sum, out[HEAD_TILES]; } running;

// Folds some keys' scores into the softmax, and gives their weights as operands for DPAS.
INLINE void weigh(private running *state, private const float8 *scores, private short8 *weights)
{
    float8 peak = state->peak;
    EACH(j, KEY_TILES) peak = fmax(peak, scores[j]);
    EACH(row, 8) peak[row] = sub_group_reduce_max(peak[row]);

    float8 fade = native_exp2(state->peak - peak);
    state->peak = peak;
    state->sum *= fade;
    EACH(d, HEAD_TILES) state->out[d] *= fade;
    EACH(j, KEY_TILES) {
        float8 weight = native_exp2(scores[j] - peak);
        state->sum += weight;
        weights[j] = as_short8(BF16(weight));
    }
}

INLINE void store(surface o, int y, private const running *state)
{
    float8 share;
    EACH(row, 8) {
        float sum = sub_group_reduce_add(state->sum[row]);
        share[row] = sum == 0 ? 0 : 1 / sum;
    }
    EACH(d, HEAD_TILES) {
        ushort halves[8];
        vstore8(BF16(state->out[d] * share), 0, halves);
        intel_sub_group_2d_block_write_16b_8r16x1c(AT(o, LANES * d, y), halves);
    }
}

kernel __attribute__((reqd_work_group_size(SUB_GROUPS * LANES, 1, 1), intel_reqd_sub_group_size(LANES)))
void attention(global const ushort *queries, global const ushort *keys, global const ushort *values,
               global ushort *output, global const int *query_starts, global const int *key_starts,
               float scale, int causal)
{
    surface q = head_of(queries, query_starts), o = head_of(output, query_starts);
    surface k = head_of(keys, key_starts), v = head_of(values, key_starts);
    int first = (get_group_id(0) * SUB_GROUPS + get_sub_group_id()) * QUERIES;
    if (first >= q.height) return;

    ushort asked[HEAD_TILES * ROWS * 8];
    EACH(pair, HEAD_TILES / 2)
        intel_sub_group_2d_block_read_16b_16r16x2c(AT(q, 2 * LANES * pair, first), asked + 2 * QUERIES * pair);

    // A finite peak keeps a row with no key yet from giving infinity minus infinity.
    running state[ROWS];
    EACH(i, ROWS) state[i] = (running){.peak = -FLT_MAX};

    // Query `first + n` sees the keys before `seen + n`, as far as there are any.
    int seen = causal ? first + 1 + k.height - q.height : k.height;
    for (int y = 0; y < min(k.height, seen + QUERIES - 1); y += KEYS) {
        float8 scores[ROWS][KEY_TILES] = {0};
        EACH(j, KEY_TILES) EACH(d, HEAD_TILES) {
            uint words[8];
            intel_sub_group_2d_block_read_transpose_32b_16r8x1c(AT(k, 8 * d, y + LANES * j), words);
            EACH(i, ROWS)
                scores[i][j] = DPAS(as_short8(vload8(d * ROWS + i, asked)), as_int8(vload8(0, words)), scores[i][j]);
        }

        short8 weights[ROWS][KEY_TILES];
        EACH(i, ROWS) {
            int8 limit = min(seen + 8 * i + (int8)(0, 1, 2, 3, 4, 5, 6, 7), k.height);
            EACH(j, KEY_TILES) {
                int key = y + LANES * j + get_sub_group_local_id();
                scores[i][j] = key < limit ? scores[i][j] * (scale * M_LOG2E_F) : -INFINITY;
            }
            weigh(&state[i], scores[i], weights[i]);
        }

        EACH(d, HEAD_TILES) {
            uint words[8 * KEY_TILES];
            intel_sub_group_2d_block_read_transform_16b_32r16x1c(AT(v, LANES * d, y), words);
            EACH(j, KEY_TILES) EACH(i, ROWS)
                state[i].out[d] = DPAS(weights[i][j], as_int8(vload8(j, words)), state[i].out[d]);
        }
    }
    EACH(i, ROWS) store(o, first + 8 * i, &state[i]);
}
