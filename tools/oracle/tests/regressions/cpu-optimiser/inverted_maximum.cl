// The optimised CPU runtime leaves out the `~`.
// launch: 64 in groups of 32
KERNEL(NAME) {
    uint id = get_global_id(0);
    uint v0 = IN(uint)[(get_group_id(0) + 91) % 128];
    v0 = (uint)(~max(IN(uint)[(id) % 128], IN(uint)[(id / 2 + 58) % 128]));
    *OUT(uint, 228) = v0;
}
