static inline void library_store(global int* to, int value) { *to = value; }
