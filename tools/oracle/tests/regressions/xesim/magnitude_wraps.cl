// A source's magnitude is taken within its own type, before the result is widened.
// launch: 38 in groups of 38
KERNEL(NAME) {
    uint id = get_global_id(0);
    *OUT(int, 212) = convert_int((short)(abs(IN(short)[(id) % 128])));
    *OUT(uint, 216) = abs(IN(short)[(id + 64) % 128]);
    *OUT(long, 320) = (convert_long2(abs(vload2(0, IN(long) + id))) / (long2)(7)).s0;
    *OUT(int, 220) = (char)abs(IN(char)[id]);
}
