// In a module of several kernels, code for PVC may hold a csel with no condition.
// launch: 128 in groups of 32
KERNEL(NAME) {
    uint id = get_global_id(0);
    half a = IN(half)[id];
    *OUT(ushort, 176) = convert_ushort_sat_rtz(id ? a : a * (half)NAN);
}
