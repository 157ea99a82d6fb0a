#include <stdlib.h>

#include "tests/testing/subjects/subjects.h"

void bare_inlined(void);

inline __attribute__((always_inline)) void bare_inlined(void)
{
    kept_block = malloc(1);
    free(kept_block);
    kept_block = NULL;
}

void bare_caller(void)
{
    bare_inlined();
}
