/* It is linked with namesakes.c, under zlib's soname. */
#include <stdlib.h>

int crc32(void);
int ask(void);

int ask(void)
{
    return crc32();
}

#ifdef EXITS
__attribute__((constructor)) static void give_up(void)
{
    exit(EXIT_SUCCESS);
}
#endif
