// A source is negated within its own type, before the result saturates.
// launch: 64 in groups of 64
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint i0 = 0;
    short v3 = IN(short)[(id / 2 + 108) % 128];
    for (i0 = 0; i0 < (IN(uint)[(id) % 128] + id) % 5; i0++) {
        v3 ^= mad_sat((short)(i0), (short)(-(uint)(v3)), IN(short)[(id) % 128]);
        *OUT(short, 228) = v3;
    }
}
