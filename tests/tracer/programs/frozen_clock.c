/* Time stands still, as under a unit test's fake clock. */
#include <prof.h>
#include <time.h>

PROF_NO_TRACE int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    (void)clock_id;
    *tp = (struct timespec){.tv_sec = 1000};
    return 0;
}
