/* A library that is loaded in the middle of a session. */
#include <stdlib.h>

static void *volatile block;

__attribute__((constructor)) static void plugin_loads(void)
{
    block = malloc(11);
}

void plugin_works(void)
{
    free(block);
    block = calloc(2, 500);
}

/* For another namespace: 6 blocks of 2,110 bytes, of which 1 of 500 stays. */
void plugin_uses_the_family(void)
{
    block = malloc(10);
    free(block = realloc(block, 1000));
    free(block = calloc(2, 36));
    free(block = aligned_alloc(64, 128));
    free(posix_memalign((void **)&block, 16, 400) == 0 ? block : NULL);
    block = malloc(500);
}
