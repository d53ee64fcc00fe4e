/* Marks the pieces of a memory pool for `xesim exec`, which then checks each like an allocation.
 * Outside `xesim exec` both functions do nothing. With glibc before 2.34, link with -ldl. */
#ifndef XESIM_POOL_H
#define XESIM_POOL_H

#include <stddef.h>

#ifdef __linux__
#include <dlfcn.h>
/* A null handle is RTLD_DEFAULT, which only _GNU_SOURCE declares. */
#define XESIM_CALL_NODE(name, parameters, arguments)                                                \
    do {                                                                                            \
        static void *cached = &cached;                                                              \
        union {                                                                                     \
            void *address;                                                                          \
            void(*call) parameters;                                                                 \
        } function;                                                                                 \
        function.address = __atomic_load_n(&cached, __ATOMIC_RELAXED);                              \
        if (function.address == (void *)&cached) {                                                  \
            function.address = dlsym(NULL, name);                                                   \
            __atomic_store_n(&cached, function.address, __ATOMIC_RELAXED);                          \
        }                                                                                           \
        if (function.address) function.call arguments;                                              \
    } while (0)
#else
#define XESIM_CALL_NODE(name, parameters, arguments) ((void)pointer)
#endif

/* The pool hands out `size` bytes of SVM or USM at `pointer`. They replace any piece that they overlap. */
static inline void xesim_mark_allocated(const void *pointer, size_t size) {
    (void)size;
    XESIM_CALL_NODE("xesim_node_mark_allocated", (const void *, size_t), (pointer, size));
}

/* The piece at `pointer` returns to the pool. Kernels that are already enqueued may still use it. */
static inline void xesim_mark_freed(const void *pointer) {
    XESIM_CALL_NODE("xesim_node_mark_freed", (const void *), (pointer));
}

#undef XESIM_CALL_NODE
#endif
