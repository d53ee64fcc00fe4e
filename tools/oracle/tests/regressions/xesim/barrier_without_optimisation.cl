// Unoptimised code for PVC reads the notification register n0 around a barrier.
// launch: 64 in groups of 64
KERNEL(NAME) {
    uint id = get_global_id(0);
    SYNC;
    *OUT(uint, 176) = work_group_reduce_add(IN(uint)[id]);
}
