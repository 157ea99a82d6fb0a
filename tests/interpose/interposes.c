/* Wraps a function as allocators and sanitizers do, but looks the next one up on every call. */
#include <dlfcn.h>

#include "tests/interpose/fixtures.h"

int interposed(int number)
{
    return 10 + ((int (*)(int))dlsym(RTLD_NEXT, "interposed"))(number);
}
