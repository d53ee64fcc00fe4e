// Does each job with the instruction itself. A message's descriptor is an immediate, so the host
// defines FORMS as one FORM for each distinct instruction.

// In a sub-group of 16, each component of a vector of dwords is one register.
typedef uint register_file __attribute__((ext_vector_type(REGISTERS)));

#define FORM(number, visa) \
    case number: __asm__ volatile(visa : "+rw"(data) : "rw"(payload)); break;
#define EACH_REGISTER __attribute__((opencl_unroll_hint)) for (int i = 0; i < REGISTERS; i++)

KERNEL __attribute__((intel_reqd_sub_group_size(LANES)))
void send(global uchar *arena, global const job *jobs, global uint *registers)
{
    global const job *own = jobs + get_group_id(0);
    uint lane = get_local_id(0);
    ulong base = (ulong)origin(arena) + own->base;
    uint payload = lane < 2 ? base >> 32 * lane : lane < 8 ? own->payload[lane] : 0;

    register_file data;
    registers += get_group_id(0) * REGISTERS * LANES + lane;
    EACH_REGISTER data[i] = registers[i * LANES];
    switch (own->form) { FORMS }
    EACH_REGISTER registers[i * LANES] = data[i];
}
