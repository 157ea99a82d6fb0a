/* usage: host [LIBRARY...]. Profiles a little work, and `run` in each library, which it loads and unloads. */
#include <dlfcn.h>
#include <prof.h>
#include <stddef.h>

#include "helper.h"

static __attribute__((noinline)) long descend(int levels)
{
    long sum = 0;
    for (volatile int step = 0; step < 20000; step++)
        sum += step;
    return levels > 0 ? twice(descend(levels - 1)) % 7 + sum : sum;
}

static __attribute__((noinline)) void visit(const char *path)
{
#ifndef STATIC
    void *library = dlopen(path, RTLD_NOW);
    if (library) {
        ((void (*)(void))dlsym(library, "run"))();
        dlclose(library);
    }
#endif
    (void)path;
}

int main(int argc, char **argv)
{
    prof_status status;
    {
        PROFILE_SCOPE("out.folded", .status = &status);
        descend(9);
        for (int index = 1; index < argc; index++)
            visit(argv[index]);
    }
    return status;
}
