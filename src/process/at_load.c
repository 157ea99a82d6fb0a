/* Only in libprof.so. */
#include "process/confinement.h"

/* The program may change its root or lock its memory before its first session. */
__attribute__((constructor)) static void watch_from_the_start(void)
{
    confinement_watch(NULL);
}
