#include "session/pin.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Not pthread_once: a constructor that starts a scope holds the loader's lock, and must not wait for us. */
void pin_own_module(void)
{
    static atomic_bool pinned;
    struct dl_find_object own;
    if (pinned || atomic_exchange(&pinned, true) || _dl_find_object(&pinned, &own) != 0 || !own.dlfo_link_map ||
        own.dlfo_link_map->l_name[0] == '\0')
        return;
    /* Naming dlopen would make the linker warn about every program built with -static. */
    void *(*open_module)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
    if (open_module)
        open_module(own.dlfo_link_map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
