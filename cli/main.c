/* The `prof` command. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("prof " PROF_VERSION) < 0 ? 2 : 0;
    bool help = argc == 2 && strcmp(argv[1], "--help") == 0;
    fputs("usage: prof --help | --version\n", help ? stdout : stderr);
    return help ? 0 : 2;
}
