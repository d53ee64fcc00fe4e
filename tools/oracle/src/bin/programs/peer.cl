// Sub-groups of LANES work-items, for a runtime that runs one work-item at a time. Intel's CPU
// runtime has its own only when it vectorises, and then it miscompiles or refuses many programs.
#define SUB_GROUPS

// A cell for each work-item of a launch.
global ulong offered[256];

#define get_sub_group_local_id() ((uint)get_local_id(0) % LANES)
#define get_sub_group_size() min((uint)(get_local_size(0) - get_local_id(0) / LANES * LANES), (uint)LANES)

// Combines `start` with the values of x in lanes from..to. `T` is their type.
#define ACROSS(x, from, to, start, combine) ({                                            \
    typedef __typeof__((x) + 0) T;                                                        \
    global T *lanes = (global T *)(offered + get_global_id(0) - get_sub_group_local_id());\
    T total = start;                                                                      \
    uint first = from;                                                                    \
    lanes[get_sub_group_local_id()] = x;                                                  \
    SYNC;                                                                                 \
    for (uint lane = first; lane < to; lane++) total = combine(total, lanes[lane]);       \
    SYNC;                                                                                 \
    total; })

#define ADD(a, b) (a + b)
#define SECOND(a, b) b
#define GREATEST ((T)-1 < 0 ? (T)(ULONG_MAX >> (65 - 8 * sizeof(T))) : (T)-1)

#define intel_sub_group_shuffle(x, source) ACROSS(x, source, first + 1, 0, SECOND)
#define sub_group_broadcast intel_sub_group_shuffle
#define sub_group_all(x) sub_group_reduce_min((x) != 0)
#define sub_group_any(x) sub_group_reduce_max((x) != 0)
#define sub_group_reduce_add(x) ACROSS(x, 0, get_sub_group_size(), 0, ADD)
#define sub_group_reduce_min(x) ACROSS(x, 0, get_sub_group_size(), GREATEST, min)
#define sub_group_reduce_max(x) ACROSS(x, 0, get_sub_group_size(), ~GREATEST, max)
#define sub_group_scan_inclusive_add(x) ACROSS(x, 0, get_sub_group_local_id() + 1, 0, ADD)
#define sub_group_scan_inclusive_min(x) ACROSS(x, 0, get_sub_group_local_id() + 1, GREATEST, min)
#define sub_group_scan_inclusive_max(x) ACROSS(x, 0, get_sub_group_local_id() + 1, ~GREATEST, max)
#define sub_group_scan_exclusive_add(x) ACROSS(x, 0, get_sub_group_local_id(), 0, ADD)
#define sub_group_scan_exclusive_min(x) ACROSS(x, 0, get_sub_group_local_id(), GREATEST, min)
#define sub_group_scan_exclusive_max(x) ACROSS(x, 0, get_sub_group_local_id(), ~GREATEST, max)
