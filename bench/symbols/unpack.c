/* Opens each debug file with libdw, as a symbolizer usually does, and prints its own peak of resident KiB. */
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "bench/peak.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!dwarf_begin(open(argv[i], O_RDONLY | O_CLOEXEC), DWARF_C_READ))
            return 1;
    printf("%ld\n", peak_kib());
    return 0;
}
