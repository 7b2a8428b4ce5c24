/* scanners.c: the scanners for any processor, and the choice among the versions. */
#include "format/scan_all.h"
#include <pthread.h>

const struct scanners scanners_portable = ALL_SCANNERS;

static const struct scanners *best;

static void choose(void) {
    const char *wanted = getenv("WEIR_SIMD");
    const struct scanners *avx2 = scanners_avx2();
    best = avx2 && !(wanted && !strcmp(wanted, "portable")) ? avx2 : &scanners_portable;
}

const struct scanners *scanners_best(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return best;
}
