/* What a new user tries first. Its own buffer_free must not clash with a name inside the library. */
#include <prof.h>
#include <time.h>

void buffer_free(void);

__attribute__((noinline)) void buffer_free(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int turn = 0; turn < 100000; turn++) {
        }
}

int main(void)
{
    prof_status status = PROF_ERR_NOT_RUNNING;
    {
        PROFILE_SCOPE("job.prof", .format = "text,folded", .status = &status);
        buffer_free();
    }
    return (int)status;
}
