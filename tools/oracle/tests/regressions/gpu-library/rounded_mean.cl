// The GPU's `rhadd` finds a carry by whether x + y + 1 is below x or y, so it misses that of two
// greatest values.
// launch: 128 in groups of 16
KERNEL(NAME) {
    uint id = get_global_id(0);
    for (uint other = 0; other < 32; other++) {
        ulong x = IN(ulong)[id], y = IN(ulong)[(id + other) % 128];
        if ((x & y) != ULONG_MAX) *OUT(ulong, 256 + 8 * other) = rhadd(x, y);
    }
}
