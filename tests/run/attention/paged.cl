// chips: bmg
// options: -cl-std=CL3.0
//
// Attention of 16 heads over one sequence in a paged cache, in the four versions that
// docs/walkthrough.md goes through. Each work-item has one head.

#define HEADS 16
#define HEAD_SIZE 32
#define PAGE_SIZE 16
#define MAX_LENGTH 256

#define PARAMETERS                                                                     \
  global const float* q, global const half* k_cache, global const half* v_cache,       \
      global const int* pages, int length, global float* out

inline float get_score(local const float* query, global const half* key) {
  float score = 0;
  for (int d = 0; d < HEAD_SIZE; d++)
    score += query[d] * vload_half(d, key);
  return score * rsqrt((float)HEAD_SIZE);
}

inline int get_row(global const int* pages, int token) {
  return pages[token / PAGE_SIZE] * PAGE_SIZE + token % PAGE_SIZE;
}

__attribute__((always_inline)) inline void attend(int version, local float* tile, PARAMETERS) {
  int head = get_local_id(0);
  int pitch = version < 4 ? HEAD_SIZE : HEAD_SIZE + 1;
  for (int i = head; i < HEADS * HEAD_SIZE; i += HEADS)
    tile[i / HEAD_SIZE * pitch + i % HEAD_SIZE] = q[i];
  barrier(CLK_LOCAL_MEM_FENCE);

  int end = version < 2 ? (length + PAGE_SIZE - 1) / PAGE_SIZE * PAGE_SIZE : length;
  float scores[MAX_LENGTH];
  for (int token = 0; version < 4 && token < end; token++) {
    float score = get_score(tile + head * pitch, k_cache + get_row(pages, token) * HEAD_SIZE);
    scores[token] = token < length ? score : -INFINITY;
  }

  float maximum = -INFINITY, sum = 0;
  float16 low = 0, high = 0;
  for (int token = 0; token < end; token++) {
    int offset = get_row(pages, token) * HEAD_SIZE;
    float score = version < 4 ? scores[token] : get_score(tile + head * pitch, k_cache + offset);
    float decay = native_exp(maximum - fmax(maximum, score));
    maximum = fmax(maximum, score);
    float weight = native_exp(score - maximum);
    sum = sum * decay + weight;
    low = low * decay + weight * vload_half16(0, v_cache + offset);
    high = high * decay + weight * vload_half16(1, v_cache + offset);
  }

  vstore16(low / sum, 0, out + head * HEAD_SIZE);
  vstore16(version < 3 ? high : high / sum, 1, out + head * HEAD_SIZE);
}

#define DEFINE_KERNEL(name, version)                               \
  __attribute__((intel_reqd_sub_group_size(16)))                   \
  kernel void name(PARAMETERS) {                                   \
    local float tile[HEADS * (HEAD_SIZE + 1)];                     \
    attend(version, tile, q, k_cache, v_cache, pages, length, out); \
  }

DEFINE_KERNEL(v1, 1)
DEFINE_KERNEL(v2, 2)
DEFINE_KERNEL(v3, 3)
DEFINE_KERNEL(v4, 4)
