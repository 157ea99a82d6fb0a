/* Gives up the processor's counter, before the session or in the middle of it. */
#include <prof.h>
#include <pthread.h>
#include <sys/prctl.h>

__attribute__((noinline)) static void step(void)
{
    for (volatile int round = 0; round < 20; round++)
        continue;
}

static void *take_steps(void *unused)
{
    PROFILE_LABEL("counter", "maybe");
    for (int call = 0; call < 20000; call++)
        step();
    return unused;
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1 && prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
        return 77;
    PROFILE_SCOPE("out.folded");
    take_steps(NULL);
    if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
        return 77;
    take_steps(NULL);
    pthread_t thread;
    return pthread_create(&thread, NULL, take_steps, NULL) || pthread_join(thread, NULL);
}
