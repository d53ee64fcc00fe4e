// Cancels a thread that is blocked in `open` on the FIFO argv[1], and checks that it unwinds.
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static int has_unwound;

static void mark_unwound(void *unused) { has_unwound = 1; }

static void *open_fifo(void *path) {
    pthread_cleanup_push(mark_unwound, 0);
    open(path, O_RDONLY);
    pthread_cleanup_pop(0);
    return 0;
}

int main(int argc, char **argv) {
    pthread_t thread;
    void *result;
    if (mkfifo(argv[1], 0600) || pthread_create(&thread, 0, open_fifo, argv[1])) return 3;
    usleep(50000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    return result == PTHREAD_CANCELED && has_unwound ? 0 : 4;
}
