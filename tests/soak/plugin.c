#include <stdlib.h>

int plugin_work(void);

int plugin_work(void)
{
    void *volatile block = malloc(BLOCK_SIZE);
    for (volatile int turn = 0; turn < 100000; turn++) {
    }
    free(block);
    return 42;
}
