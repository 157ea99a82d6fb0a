#include "app/sweeps.h"

#include <errno.h>
#include <unistd.h>

#include "app/writer.h"
#include "base/array.h"
#include "interpose/interpose.h"
#include "runtime/code.h"

DECLARE_REAL(close);
DECLARE_REAL(close_range);
DECLARE_REAL(closefrom);

/* A loop gives itself away by closing what is not open, and no number is reused before it ends. */
TRANSPARENT_FRAME static int wrap_close(int descriptor)
{
    int result = real_close(descriptor);
    if (result != 0 && errno == EBADF && descriptor >= 0)
        writer_await_step();
    return result;
}

/* The first wait spares the writer's file. The second is for a step that has begun in between. */
TRANSPARENT_FRAME static int wrap_close_range(unsigned first, unsigned last, int flags)
{
    writer_await_step();
    int result = real_close_range(first, last, flags);
    writer_await_step();
    return result;
}

TRANSPARENT_FRAME static void wrap_closefrom(int first)
{
    writer_await_step();
    real_closefrom(first);
    writer_await_step();
}

void sweeps_watch(void)
{
    static const struct interposer interposers[] = {OPTIONAL_INTERPOSER(close), OPTIONAL_INTERPOSER(close_range),
                                                    OPTIONAL_INTERPOSER(closefrom)};
    interpose(interposers, ARRAY_LENGTH(interposers));
}
