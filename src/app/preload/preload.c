/* With LD_PRELOAD, this starts app-wide profiling in a program that knows nothing of libprof. */
#include "app/preload.h"

struct preload prof_preload_1 = {.start = prof_app_start, .stop = prof_app_stop, .is_enabled = prof_is_enabled};

/* A failure has been logged, and the program carries on unprofiled. */
__attribute__((constructor)) static void start_profiling(void)
{
    prof_preload_1.is_starting = true;
    prof_app_start(NULL);
    prof_preload_1.is_starting = false;
}
