// The optimised CPU runtime takes the other branch in work-item 16, where v1 is -70.8.
// launch: 48 in groups of 16
KERNEL(NAME) {
    local ulong shared[288];
    uint lid = get_local_id(0);
    uint id = get_global_id(0);
    uint i0 = 0;
    half v1 = IN(half)[(id * 3 + 78) % 128];
    char v3 = IN(char)[(id * 3 + 15) % 128];
    v1 = fma(-IN(half)[(id) % 128], (IN(half)[(id) % 128] < IN(half)[(id / 2 + 1) % 128] ? IN(half)[(id + 26) % 128] : v1), v1);
    ((local char *)shared)[lid] = v3; SYNC;
    v3 = ((local char *)shared)[(IN(uint)[(id) % 128] + lid) % get_local_size(0)]; SYNC;
    for (i0 = 0; i0 < (IN(uint)[(id) % 128] + id) % 5; i0++) {
    }
    if ((convert_long_rtn(fmin(fabs(v1), (half)(127))) < IN(long)[(id) % 128] || (IN(uint)[(id) % 128] & 4))) {
    } else {
        *OUT(char, 260) = v3;
    }
}
