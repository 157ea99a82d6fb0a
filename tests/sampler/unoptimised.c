/* Built with -O0, so that frames are found through the frame pointer, which /proc does not give. */
#include <unistd.h>

void unoptimised_outer(unsigned us);

static void unoptimised_inner(unsigned us)
{
    volatile char padding[200] = {0};
    usleep(us + (unsigned)padding[0]);
}

void unoptimised_outer(unsigned us)
{
    unoptimised_inner(us);
}
