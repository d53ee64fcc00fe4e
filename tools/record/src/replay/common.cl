// What both ways of replaying share. Each kernel gives one work-group of 16 to each job.

#define LANES 16
#define REGISTERS 32
#define KERNEL kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))

typedef enum { LOAD, STORE, PREFETCH, DPAS } action;

// As `Job` in job.rs.
typedef struct {
    long base;
    uint payload[8];
    uint first_line, lines;
    uint form;
    int action, zeroes_tails;
    xe_block block;
    int rows;
    xe_type a, b, c, d;
} job;

// Bases and lines count from the arena's first page boundary.
static inline global uchar *origin(global uchar *arena) { return arena + (-(ulong)arena & 4095); }

// Moves each job's 64-byte lines to their places in the arena, or back.
KERNEL void carry(global uchar *arena, global const job *jobs, global const uint *places,
                  global uint *lines, int back)
{
    global const job *own = jobs + get_group_id(0);
    for (uint i = own->first_line; i < own->first_line + own->lines; i++) {
        global uint *placed = (global uint *)origin(arena) + (ulong)places[i] * LANES + get_local_id(0);
        global uint *packed = lines + i * LANES + get_local_id(0);
        if (back) *packed = *placed; else *placed = *packed;
    }
}
