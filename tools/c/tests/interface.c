// Calls each function of the installed library, rightly and wrongly.

#include <assert.h>
#include <string.h>
#include <xesim.h>

#define BASE 0x7f10000000u
#define FAILS(call, status, text) assert((call) == (status) && strstr(xesim_last_error(), text))

// XeTLA's form of 8 rows of 16 at (4, 2), in 16 rows of 32 16-bit elements. It never sets the rest.
static const uint32_t tdesc[16] = {0x10000000, 0x7f, 63, 15, 63, 4, 2, 0x70f, 0xdeadbeef, 1, 2, 3};
static const xesim_descriptor tile = {
    .base = BASE, .width_bytes = 64, .height = 16, .pitch_bytes = 64, .x = 4, .y = 2,
    .block_width = 16, .block_height = 8, .array_len = 1, .message = {.elem_bytes = 2}};

static int names(uint64_t mask, const char *rule) {
  for (uint32_t i = 0; xesim_rule_name(i); i++) {
    if (!strcmp(xesim_rule_name(i), rule)) return mask == UINT64_C(1) << i;
  }
  return 0;
}

static void decodes_and_encodes(void) {
  xesim_descriptor d;
  uint32_t dwords[9] = {[8] = 77};
  assert(xesim_decode(tdesc, tile.message, &d) == XESIM_OK && !memcmp(&d, &tile, sizeof d));
  assert(xesim_compare(&d, &tile) == XESIM_OK);
  assert(xesim_encode(&d, dwords) == XESIM_OK && !memcmp(dwords, tdesc, 32) && dwords[8] == 77);
  d.height = 0;
  FAILS(xesim_compare(&d, &tile), XESIM_FAULTY, "height is 0, expected 16");
  FAILS(xesim_encode(&d, dwords), XESIM_UNUSABLE, "height is 0");

  // Intel's compiler sends this for intel_sub_group_2d_block_read_32b_8r16x1c.
  xesim_message message;
  assert(xesim_decode_send(0x02800403, 0, &message) == XESIM_OK);
  assert(message.op == XESIM_LOAD && message.elem_bytes == 4 && message.registers == 8);
  FAILS(xesim_decode_send(0, 0, &message), XESIM_UNUSABLE, "not a 2D block message");
}

static void encodes_xetla_forms(void) {
  // Dwords 1 and 7 of the local form are unwritten, and its sizes have no minus-one.
  const uint32_t zeros[8] = {0}, local[16] = {0x400, 0, 64, 16, 64, 4, 2};
  uint32_t dwords[17] = {[8] = 5, [16] = 77};
  xesim_descriptor d = tile;
  assert(xesim_encode_xetla(&d, dwords) == XESIM_OK && dwords[16] == 77);
  assert(!memcmp(dwords, tdesc, 32) && !memcmp(dwords + 8, zeros, 32));
  FAILS(xesim_encode_xetla_local(&d, dwords), XESIM_UNUSABLE, "base is 0x7f10000000");
  d.base = 0x400;
  assert(xesim_encode_xetla_local(&d, dwords) == XESIM_OK && !memcmp(dwords, local, 64));
  FAILS(xesim_encode_xetla(&d, NULL), XESIM_UNUSABLE, "dwords is NULL");
}

static void checks_by_chip(void) {
  xesim_descriptor d = tile;
  xesim_faults faults;
  assert(xesim_check(&d, XESIM_BMG, NULL, &faults) == XESIM_OK && !faults.errors && !faults.warnings);
  assert(xesim_check_portable(&d, XESIM_PVC) == XESIM_OK);
  d.pitch_bytes = 72;
  FAILS(xesim_check_portable(&d, XESIM_PVC), XESIM_FAULTY, "warning[pitch-alignment]");
  FAILS(xesim_check_portable(&d, XESIM_BMG), XESIM_FAULTY, "error[pitch-alignment]");
  assert(xesim_check(&d, XESIM_PVC, NULL, &faults) == XESIM_OK);
  assert(!faults.errors && names(faults.warnings, "pitch-alignment"));
  FAILS(xesim_check(&d, XESIM_BMG, NULL, &faults), XESIM_FAULTY, "illegal on bmg");
  assert(names(faults.errors, "pitch-alignment") && strstr(xesim_last_error(), "value is 80"));
  FAILS(xesim_check(&d, XESIM_LNL, NULL, NULL), XESIM_FAULTY, "illegal on lnl");
  FAILS(xesim_check(&d, XESIM_PTL, NULL, NULL), XESIM_FAULTY, "illegal on ptl");
  d.base += 4;
  assert(xesim_check(&d, XESIM_CRI, NULL, NULL) == XESIM_OK);

  xesim_memory memory = {.address = BASE, .size = 9 * 64 + 40};
  assert(xesim_check(&tile, XESIM_BMG, &memory, NULL) == XESIM_OK);
  memory.size--;
  FAILS(xesim_check(&tile, XESIM_BMG, &memory, NULL), XESIM_FAULTY, "error[allocation]");
}

static void loads_and_stores(void) {
  uint16_t from[16][32], to[16][32] = {{0}}, registers[8][16];
  for (int i = 0; i < 16 * 32; i++) from[i / 32][i % 32] = i + 1;
  xesim_memory source = {BASE, sizeof from, from}, target = {BASE, sizeof to, to};
  xesim_descriptor store = tile, packed = tile;
  store.message.op = XESIM_STORE;
  packed.message.vnni = 1;

  assert(xesim_register_bytes(&tile, XESIM_BMG) == sizeof registers);
  assert(xesim_load(&packed, XESIM_BMG, &source, registers, sizeof registers) == XESIM_OK);
  assert(registers[0][0] == from[2][4] && registers[0][1] == from[3][4]);
  assert(xesim_load(&tile, XESIM_BMG, &source, registers, sizeof registers) == XESIM_OK);
  assert(xesim_store(&store, XESIM_BMG, &target, registers, sizeof registers) == XESIM_OK);
  store.x = 5;
  FAILS(xesim_store(&store, XESIM_BMG, &target, registers, 256), XESIM_FAULTY, "x-alignment");
  for (int y = 0; y < 16; y++) {
    for (int x = 0; x < 32; x++) {
      assert(to[y][x] == (y >= 2 && y < 10 && x >= 4 && x < 20 ? from[y][x] : 0));
    }
  }

  FAILS(xesim_load(&tile, XESIM_BMG, &source, registers, 255), XESIM_UNUSABLE, "needs 256");
  FAILS(xesim_store(&tile, XESIM_BMG, &target, registers, 256), XESIM_UNUSABLE, "op is load");
  FAILS(xesim_load(&tile, XESIM_BMG, NULL, registers, 256), XESIM_UNUSABLE, "memory is NULL");
  FAILS(xesim_load(&tile, XESIM_BMG, &source, NULL, 256), XESIM_UNUSABLE, "NULL");
}

static void refuses_nonsense(void) {
  xesim_descriptor d = tile;
  FAILS(xesim_decode(NULL, tile.message, &d), XESIM_UNUSABLE, "dwords is NULL");
  FAILS(xesim_decode(tdesc, tile.message, NULL), XESIM_UNUSABLE, "descriptor is NULL");
  FAILS(xesim_decode(tdesc, (xesim_message){0}, &d), XESIM_UNUSABLE, "elem_bytes");
  FAILS(xesim_check(NULL, XESIM_BMG, NULL, NULL), XESIM_UNUSABLE, "descriptor is NULL");
  FAILS(xesim_check(&d, 99, NULL, NULL), XESIM_UNUSABLE, "arch");
  assert(xesim_register_bytes(NULL, XESIM_BMG) == 0 && !xesim_rule_name(64));

  // Any one byte may hold anything.
  static char bytes[1024], registers[XESIM_MAX_REGISTER_BYTES];
  xesim_memory memory = {BASE, sizeof bytes, bytes};
  for (size_t at = 0; at < sizeof d; at++) {
    for (int value = 0; value < 256; value += value < 8 ? 1 : 13) {
      d = tile;
      ((unsigned char *)&d)[at] = value;
      xesim_load(&d, XESIM_BMG, &memory, registers, sizeof registers);
      assert(*xesim_last_error() && !strstr(xesim_last_error(), "bug"));
    }
  }
}

static void tells_of_the_latest_failure(void) {
  xesim_descriptor d = tile;
  d.height = 0;
  assert(xesim_check(&d, XESIM_BMG, NULL, NULL) == XESIM_FAULTY);
  FAILS(xesim_check(NULL, XESIM_BMG, NULL, NULL), XESIM_UNUSABLE, "descriptor is NULL");
  assert(xesim_check(NULL, XESIM_BMG, NULL, NULL) == XESIM_UNUSABLE);
  assert(xesim_check(&d, XESIM_BMG, NULL, NULL) == XESIM_FAULTY);
  d = tile;
  for (int asked = 0; asked < 2; asked++) assert(strstr(xesim_last_error(), "height-min"));
}

int main(void) {
  assert(!*xesim_last_error());
  decodes_and_encodes();
  encodes_xetla_forms();
  checks_by_chip();
  loads_and_stores();
  refuses_nonsense();
  tells_of_the_latest_failure();
  return 0;
}
