/* xesim: decode, check, load and store Intel Xe 2D block descriptors.
 *
 * Any thread may call any function. Where a pointer is needed, NULL gives XESIM_UNUSABLE.
 * cbindgen writes this file from tools/c/src. */

#ifndef XESIM_H
#define XESIM_H

#include <stddef.h>
#include <stdint.h>

// The most bytes of registers that a message moves.
#define XESIM_MAX_REGISTER_BYTES 2048

// How a call ended. The values are the exit statuses of the `xesim` command.
typedef int32_t xesim_status;

// What a message does.
typedef uint8_t xesim_op;

// What the instruction says, and the payload does not. Only `elem_bytes` must be set.
typedef struct xesim_message {
  // XESIM_LOAD, XESIM_STORE or XESIM_PREFETCH.
  xesim_op op;
  // 1, 2, 4 or 8.
  uint8_t elem_bytes;
  // Nonzero if columns become register rows.
  uint8_t transpose;
  // Nonzero if neighbouring rows are packed into dwords.
  uint8_t vnni;
  // Cache control: bits 19:16 of the message descriptor.
  uint8_t cache;
  // The data registers that the instruction states, or 0 to leave them unchecked.
  uint8_t registers;
  // Columns added to the payload's x.
  int16_t immediate_x;
  // Rows added to the payload's y.
  int16_t immediate_y;
} xesim_message;

// A payload and its message in true values, with no minus-one. It can hold illegal values.
typedef struct xesim_descriptor {
  // The surface's address.
  uint64_t base;
  // The surface's width.
  int64_t width_bytes;
  // The surface's rows.
  int64_t height;
  // The distance from one row to the next.
  int64_t pitch_bytes;
  // The block's first column, in elements, immediate offset included.
  int64_t x;
  // The block's first row, immediate offset included.
  int64_t y;
  // A block's columns in memory.
  uint32_t block_width;
  // A block's rows in memory.
  uint32_t block_height;
  // Blocks side by side.
  uint32_t array_len;
  // The top 12 bits of the payload.
  uint16_t reserved;
  // What the instruction says.
  struct xesim_message message;
} xesim_descriptor;

// A chip.
typedef uint32_t xesim_arch;

// The allocation that holds a surface.
typedef struct xesim_memory {
  // The address by which descriptors know its first byte.
  uint64_t address;
  // Its size in bytes.
  size_t size;
  // Its contents. A check does not read them, and a load does not write them.
  void *bytes;
} xesim_memory;

// The rules that a descriptor breaks. Bit `i` stands for the rule `xesim_rule_name(i)`.
typedef struct xesim_faults {
  // Those that make it illegal on this chip.
  uint64_t errors;
  // Those that make it illegal only on another chip, and those that are only advice.
  uint64_t warnings;
} xesim_faults;

// Ponte Vecchio.
#define XESIM_PVC 0

// Battlemage.
#define XESIM_BMG 1

// Lunar Lake.
#define XESIM_LNL 2

// Panther Lake.
#define XESIM_PTL 3

// Crescent Island.
#define XESIM_CRI 4

// Nova Lake P. The other Nova Lake parts and Wildcat Lake have the rules of `XESIM_PTL`.
#define XESIM_NVL_P 5

// Memory to registers.
#define XESIM_LOAD 0

// Registers to memory.
#define XESIM_STORE 1

// Memory to the cache.
#define XESIM_PREFETCH 2

// The call did its job, and found no error.
#define XESIM_OK 0

// The descriptor breaks a rule, or is not the expected one.
#define XESIM_FAULTY 1

// An argument makes no sense.
#define XESIM_UNUSABLE 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Decodes a payload: 8 dwords, or XeTLA's 16, of which a message reads the first 8.
xesim_status xesim_decode(const uint32_t *dwords,
                          struct xesim_message message,
                          struct xesim_descriptor *descriptor);

// Decodes the message descriptor of a `send` instruction.
xesim_status xesim_decode_send(uint32_t desc, uint32_t exdesc, struct xesim_message *message);

// Writes a payload's 8 dwords. A value that its field cannot hold is unusable.
xesim_status xesim_encode(const struct xesim_descriptor *descriptor, uint32_t *dwords);

// Writes XeTLA's 16 dwords for global memory: the payload's 8, and then 8 zeros.
xesim_status xesim_encode_xetla(const struct xesim_descriptor *descriptor, uint32_t *dwords);

// Writes XeTLA's 16 dwords for a 32-bit base in shared local memory. The width, height and pitch
// have no minus-one, and dwords 1 and 7 to 15 are zero. This form is not a message's payload.
xesim_status xesim_encode_xetla_local(const struct xesim_descriptor *descriptor, uint32_t *dwords);

// XESIM_FAULTY if the descriptor has a warning on `arch`, such as a pitch that another chip
// rejects, or an error. `xesim_last_error` then explains each.
xesim_status xesim_check_portable(const struct xesim_descriptor *descriptor, xesim_arch arch);

// XESIM_FAULTY if the descriptor is illegal on `arch`. `memory` may be NULL, to leave the
// allocation unchecked. `faults` may be NULL.
xesim_status xesim_check(const struct xesim_descriptor *descriptor,
                         xesim_arch arch,
                         const struct xesim_memory *memory,
                         struct xesim_faults *faults);

// XESIM_FAULTY if two descriptors differ in any field.
xesim_status xesim_compare(const struct xesim_descriptor *actual,
                           const struct xesim_descriptor *expected);

// The bytes of whole registers that a load writes or a store reads, or 0 if it is unusable.
size_t xesim_register_bytes(const struct xesim_descriptor *descriptor, xesim_arch arch);

// Checks a load and, if it is legal, writes its register image. `registers` has `size` bytes, at
// least `xesim_register_bytes`, and lies outside `memory`.
xesim_status xesim_load(const struct xesim_descriptor *descriptor,
                        xesim_arch arch,
                        const struct xesim_memory *memory,
                        void *registers,
                        size_t size);

// Checks a store and, if it is legal, writes `registers` to memory. They are as for a load.
xesim_status xesim_store(const struct xesim_descriptor *descriptor,
                         xesim_arch arch,
                         const struct xesim_memory *memory,
                         const void *registers,
                         size_t size);

// The name of a rule, such as "pitch-alignment", or NULL past the last. Names are stable from
// release to release, and indices are not.
const char *xesim_rule_name(uint32_t index);

// Why this thread's latest failed call failed: each broken rule with its cure, each field that
// differs, or the unusable argument. Never NULL. The text lasts until the thread asks again.
const char *xesim_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* XESIM_H */
