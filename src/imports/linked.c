#include "imports/libraries.h"

/* Nothing is left to do where the linker has brought them in. In libprof.so, libraries.c takes this one's place. */
__attribute__((weak)) prof_status libraries_load(void)
{
    return PROF_OK;
}
