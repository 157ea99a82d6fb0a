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
