/* A library that borrows the names of zlib, libelf, libdw and libm for other things. The profiler must call none. */
#include <stdlib.h>

#define NAMESAKE(name) \
    void name(void);   \
    void name(void)    \
    {                  \
        abort();       \
    }

NAMESAKE(deflate)
NAMESAKE(deflateReset)
NAMESAKE(inflate)
NAMESAKE(inflateInit_)
NAMESAKE(crc32_z)
NAMESAKE(elf_begin)
NAMESAKE(elf_getscn)
NAMESAKE(dwarf_attr)
NAMESAKE(log)
NAMESAKE(fmax)

int crc32(void);
int crc32(void)
{
    return 42;
}
