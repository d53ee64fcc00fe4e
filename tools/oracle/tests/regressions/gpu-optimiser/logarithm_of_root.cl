// Where the root is a NaN, the code gives the argument of `sqrt`.
// miscompiled when optimised
// launch: 64 in groups of 32
KERNEL(NAME) {
    uint id = get_global_id(0);
    { double x = log(sqrt(IN(double)[(id) % 128])); *OUT(ulong, 88) = BITS(ulong, x); }
}
