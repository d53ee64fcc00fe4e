// chips: pvc bmg ptl cri nvl-p
// options: -cl-std=CL3.0 -cl-intel-256-GRF-per-thread -cl-fp32-correctly-rounded-divide-sqrt
//
// Evaluates a formula for each element of a batch of matrices. The host compiles the formula for
// an accumulator machine whose values are 16 x 16 tiles, so any formula runs with no compiler.

#include "tensor.h"

// Every operation rounds, as it does on the host.
#pragma OPENCL FP_CONTRACT OFF

// The columns of a sub-group's strip.
#define STRIP 256

// The codes of src/tensor/elementwise/program.rs and expression.rs.
enum { CONSTANT, SLOT, INPUT, TRANSPOSED_INPUT };
enum { ADD, MULTIPLY, MIN, MAX, SUBTRACT, DIVIDE, LESS, LESS_EQUAL, EQUAL, NOT_EQUAL };
enum { LOAD = 16, SAVE, TEST, SELECT, FIRST_FUNCTION = 32 };
enum { ABS = FIRST_FUNCTION, RELU, SQRT, EXP, LOG, TANH, ERF, FLOOR, CEIL };

typedef struct {
    int opcode, source;
    int index; // of the slot or the input
    int pitch, is_reversed, padding;
    ulong constant_bits;
} instruction;

typedef struct { int rows, columns, output_pitch, storage, input_count, instruction_count; } problem;

// Inputs after the 15th share the last pointer.
#define EACH_POINTER(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15)
#define DECLARE_POINTER(n) global const void *input##n,
#define SELECT_POINTER(n) get_sub_group_local_id() == n ? (ulong)input##n :

// In f64, the compiled ceil gives +0 where -0 is due, hence copysign.
#define DEFINE_FLOAT_FUNCTIONS(name, type)         \
    INLINE type name(int opcode, type x)           \
    {                                              \
        switch (opcode) {                          \
        case ABS: return fabs(x);                  \
        case RELU: return x < 0 ? 0 : x;           \
        case SQRT: return sqrt(x);                 \
        case EXP: return exp(x);                   \
        case LOG: return log(x);                   \
        case TANH: return tanh(x);                 \
        case ERF: return erf(x);                   \
        case FLOOR: return copysign(floor(x), x);  \
        default: return copysign(ceil(x), x);      \
        }                                          \
    }

// f32 arithmetic, on tensors of f32, f16 or bf16.

typedef square tile;
#define load load_converted
#define store store_converted

INLINE float decode(ulong bits) { return as_float((uint)bits); }

DEFINE_FLOAT_FUNCTIONS(apply, float)

#define VALUE float
#define NAME(x) x
#define IS_FLOAT 1
#include "interpreter.h"

// i32 arithmetic, which wraps.

typedef struct { int row[LANES]; } tile_i32;

INLINE void load_i32(surface from, int storage, bool transposed, int x, int y, private tile_i32 *out)
{
    square words;
    load_square(from, transposed, x, y, &words);
    EACH(i, LANES) out->row[i] = as_int(words.row[i]);
}

INLINE void store_i32(surface to, int storage, int x, int y, private tile_i32 *values)
{
    square words;
    EACH(i, LANES) words.row[i] = as_float(values->row[i]);
    store_square(to, x, y, &words);
}

INLINE int decode_i32(ulong bits) { return bits; }

INLINE int apply_i32(int opcode, int x) { return x >= 0 ? x : opcode == ABS ? -(uint)x : 0; }

#define VALUE int
#define NAME(x) x##_i32
#define IS_FLOAT 0
#include "interpreter.h"

// f64 arithmetic. Messages move each value as two dwords.

typedef struct { double row[LANES]; } tile_f64;

INLINE void load_f64(surface from, int storage, bool transposed, int x, int y, private tile_f64 *out)
{
    square words[2];
    if (transposed) {
        EACH(part, 2) {
            load_square(from, true, x, 2 * y + LANES * part, &words[part]);
            EACH(i, 8) out->row[8 * part + i] = as_double((float2)(words[part].row[2 * i], words[part].row[2 * i + 1]));
        }
    } else {
        uint lane = get_sub_group_local_id();
        EACH(part, 2) load_square(from, false, 2 * x + LANES * part, y, &words[part]);
        EACH(i, LANES) out->row[i] = as_double((float2)(intel_sub_group_shuffle_down(words[0].row[i], words[1].row[i], lane),
                                                        intel_sub_group_shuffle_down(words[0].row[i], words[1].row[i], lane + 1)));
    }
}

INLINE void store_f64(surface to, int storage, int x, int y, private tile_f64 *values)
{
    EACH(part, 2) {
        square words;
        EACH(i, LANES) words.row[i] = interleave_lanes(as_float2(values->row[i]), 8 * part);
        store_square(to, 2 * x + LANES * part, y, &words);
    }
}

INLINE double decode_f64(ulong bits) { return as_double(bits); }

DEFINE_FLOAT_FUNCTIONS(apply_f64, double)

#define VALUE double
#define NAME(x) x##_f64
#define IS_FLOAT 1
#include "interpreter.h"

// Prefetches a batch of matrices whose rows have `width` bytes.
SQUARES void prefetch_view(global const void *a, global const long *starts, int rows, int width, int pitch)
{
    int left = get_group_id(0) * STRIP * 4, y = first_row();
    if (y >= rows) return;

    surface view = operand(a, starts[get_group_id(2)], false, rows, width, pitch, 1);
    for (int x = left; x < min(left + STRIP * 4, width); x += 64)
        intel_sub_group_2d_block_prefetch_8b_16r32x2c(AT(view, 1, x, y));
}
