// Intel's compiler sets bit 28 in the address of a local array whose pointer is cast.
// launch: 64 in groups of 32
KERNEL(NAME) {
    local ulong shared[64];
    uint id = get_global_id(0), lid = get_local_id(0);
    ((local uint *)shared)[lid] = IN(uint)[id]; SYNC;
    atomic_add(&((local uint *)shared)[id % 4], id); SYNC;
    *OUT(uint, 176) = ((local uint *)shared)[(three + lid) % get_local_size(0)];
}
