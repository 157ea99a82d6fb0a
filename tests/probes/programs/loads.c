/* dlopen searches the run path of the module that its return address is in. */
#include <dlfcn.h>

__attribute__((noinline)) static void *load(const char *name)
{
    return dlopen(name, RTLD_NOW);
}

int main(int argc, char **argv)
{
    void *library = load(argv[argc - 1]);
    return !library || ((int (*)(int))dlsym(library, "plugin_triple"))(2) != 6;
}
