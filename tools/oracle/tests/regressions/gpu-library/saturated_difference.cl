// The GPU's `sub_sat` picks its limit by whether x > 0, so it gives LONG_MIN for 0 - LONG_MIN.
// launch: 128 in groups of 16
KERNEL(NAME) {
    uint id = get_global_id(0);
    for (uint other = 0; other < 32; other++) {
        long x = IN(long)[id], y = IN(long)[(id + other) % 128];
        if (x != 0 || y != LONG_MIN) *OUT(long, 256 + 8 * other) = sub_sat(x, y);
    }
}
