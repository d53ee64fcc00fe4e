// The optimised CPU runtime leaves out the `~`.
// launch: 39 in groups of 13
KERNEL(NAME) {
    uint id = get_global_id(0);
    int v2 = IN(int)[(id / 2 + 5) % 128];
    int v4 = IN(int)[(id * 7 + 62) % 128];
    v4 = (int)((int)(~v2) ^ max(IN(int)[(id) % 128], v2));
    *OUT(int, 384) = v4;
}
