#include "collectors/jit_frames.h"

#include "base/array.h"
#include "interpose/interpose.h"
#include "runtime/code.h"
#include "unwind/registered.h"

/* libgcc's own lookup takes a lock, so a signal handler can't use it. */
void __register_frame(void *section);
void __deregister_frame(void *section);

DECLARE_REAL(__register_frame);
DECLARE_REAL(__deregister_frame);

TRANSPARENT_FRAME static void wrap___register_frame(void *section)
{
    real___register_frame(section);
    registered_add(section);
}

TRANSPARENT_FRAME static void wrap___deregister_frame(void *section)
{
    registered_remove(section);
    real___deregister_frame(section);
}

void jit_frames_watch(void)
{
    static const struct interposer interposers[] = {OPTIONAL_INTERPOSER(__deregister_frame),
                                                    OPTIONAL_INTERPOSER(__register_frame)};
    /* It fails in a static link, where walks go by the code alone. */
    if (find_definition("__register_frame").address)
        interpose(interposers, ARRAY_LENGTH(interposers));
}
