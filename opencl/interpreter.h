// The formula interpreter of elementwise.cl, which includes this once for each arithmetic type.
//
// VALUE is the type, NAME(x) adds its suffix to x, and IS_FLOAT is 0 or 1. NAME(tile) holds 16 rows,
// and NAME(load), NAME(store), NAME(decode) and NAME(apply) are defined.

// Row `i` of a slot in local memory. Slot 0 is in registers.
#define SLOT_ROW(slot, i) slots[(((slot) - 1) * LANES + (i)) * SQUARE_GROUP_SIZE + get_local_linear_id()]
#define BINARY(opcode, result)                                    \
    case opcode:                                                  \
        EACH(i, LANES) {                                          \
            VALUE a = accumulator.row[i], b = right.row[i];       \
            accumulator.row[i] = result;                          \
        }                                                         \
        break

SQUARES void NAME(elementwise)(EACH_POINTER(DECLARE_POINTER) global void *output, global const long *starts,
                               global const instruction *program, local VALUE *slots, problem p)
{
    int left = get_group_id(0) * STRIP, y = first_row();
    if (y >= p.rows) return;

    // Lane n holds input pointer n.
    ulong pointers = EACH_POINTER(SELECT_POINTER) 0;
    int size = sizeof(VALUE) == 8 ? 8 : get_stored_size(p.storage);
    starts += get_group_id(2) * (p.input_count + 1);
    surface out = operand(output, starts[p.input_count], false, p.rows, p.columns, p.output_pitch, size);

    NAME(tile) accumulator = {0}, first_slot = {0};
    uint condition = 0; // bit i is row i's
    for (int x = left; x < min(left + STRIP, p.columns); x += LANES) {
        for (int index = 0; index < p.instruction_count; index++) {
            instruction next = program[index];
            if (next.opcode == SAVE) {
                if (next.index == 0)
                    first_slot = accumulator;
                else
                    EACH(i, LANES) SLOT_ROW(next.index, i) = accumulator.row[i];
                continue;
            }
            if (next.opcode >= FIRST_FUNCTION) {
                // A rolled loop, so that the binary has one copy of each function.
                EACH(i, LANES) SLOT_ROW(next.index, i) = accumulator.row[i];
                __attribute__((opencl_unroll_hint(1)))
                for (int i = 0; i < LANES; i++) SLOT_ROW(next.index, i) = NAME(apply)(next.opcode, SLOT_ROW(next.index, i));
                EACH(i, LANES) accumulator.row[i] = SLOT_ROW(next.index, i);
                continue;
            }

            NAME(tile) right;
            if (next.source == CONSTANT) {
                EACH(i, LANES) right.row[i] = NAME(decode)(next.constant_bits);
            } else if (next.source != SLOT) {
                bool transposed = next.source == TRANSPOSED_INPUT;
                global void *buffer = (global void *)sub_group_broadcast(pointers, min(next.index, LANES - 1));
                surface input = operand(buffer, starts[next.index], transposed, p.rows, p.columns, next.pitch, size);
                NAME(load)(input, p.storage, transposed, x, y, &right);
            } else if (next.index == 0) {
                right = first_slot;
            } else {
                EACH(i, LANES) right.row[i] = SLOT_ROW(next.index, i);
            }
            if (next.is_reversed) {
                NAME(tile) swapped = accumulator;
                accumulator = right, right = swapped;
            }

            switch (next.opcode) {
            case TEST:
                condition = 0;
                EACH(i, LANES) condition |= (right.row[i] != 0) << i;
                break;
                BINARY(LOAD, b);
                BINARY(SELECT, condition >> i & 1 ? a : b);
                BINARY(LESS, a < b);
                BINARY(LESS_EQUAL, a <= b);
                BINARY(EQUAL, a == b);
                BINARY(NOT_EQUAL, a != b);
#if IS_FLOAT
                BINARY(ADD, a + b);
                BINARY(SUBTRACT, a - b);
                BINARY(MULTIPLY, a * b);
                BINARY(DIVIDE, a / b);
                BINARY(MIN, fmin(a, b));
                BINARY(MAX, fmax(a, b));
#else
                BINARY(ADD, (uint)a + (uint)b);
                BINARY(SUBTRACT, (uint)a - (uint)b);
                BINARY(MULTIPLY, (uint)a * (uint)b);
                BINARY(DIVIDE, b == 0 || b == -1 ? (uint)a * (uint)b : a / b);
                BINARY(MIN, min(a, b));
                BINARY(MAX, max(a, b));
#endif
            }
        }
        NAME(store)(out, p.storage, x, y, &accumulator);
    }
}

#undef VALUE
#undef NAME
#undef IS_FLOAT
