// A source is negated within its own type, before the result saturates.
// launch: 86 in groups of 66
KERNEL(NAME) {
    uint id = get_global_id(0);
    short v5 = IN(short)[(get_group_id(0) + 125) % 128];
    v5 = convert_short_sat((int)(-(uint)(IN(int)[(id) % 128])));
    *OUT(short, 206) = v5;
}
