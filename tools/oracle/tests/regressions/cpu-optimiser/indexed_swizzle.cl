// The optimised CPU runtime reads another element than `.s2`.
// launch: 64 in groups of 64
KERNEL(NAME) {
    local ulong shared[288];
    uint lid = get_local_id(0);
    uint id = get_global_id(0);
    uchar3 v3 = vload3(0, IN(uchar) + (get_group_id(0) + 68) % 128);
    uchar v4 = IN(uchar)[(id / 2 + 119) % 128];
    v4 = ((vload4(0, IN(uchar) + (get_group_id(0) + 76) % 128)).s20)[IN(uint)[(id) % 128] % 2];
    vstore3(vload3(0, IN(uchar) + (id) % 128), lid, (local uchar *)shared); SYNC;
    v3 = vload3((IN(uint)[(id) % 128] + lid) % get_local_size(0), (local uchar *)shared); SYNC;
    *OUT(uchar, 211) = v4;
}
