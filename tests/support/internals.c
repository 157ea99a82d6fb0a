/* The part of sessions.h that reaches past the public interface. */
#include "base/io.h"
#include "formats/format.h"
#include "runtime/thread.h"
#include "session/control.h"
#include "tests/support/sessions.h"
#include "tests/support/support.h"

static const struct session_owner owner = {.function = "start_periods", .has_stable_result = true};
static uint64_t token;

static void leave_profiler(prof_status status)
{
    profiler_leave();
    if (status != PROF_OK)
        ck_abort_msg("%s", prof_last_error());
}

void start_periods(prof_options options)
{
    profiler_enter();
    leave_profiler(control_start(&(struct request){.owner = &owner, .options = options}, &token));
}

const prof_profile *cut_period(void)
{
    static prof_profile *period;
    profiler_enter();
    prof_profile_free(period);
    leave_profiler(control_cut_period(token, &period));
    return period;
}

const prof_profile *load_profile(const char *path)
{
    static prof_profile *loaded;
    struct buffer bytes = {0};
    profiler_enter();
    prof_profile_free(loaded);
    ck_assert_msg(read_path(path, SIZE_MAX, &bytes) == 0, "%s can't be read", path);
    prof_status status = formats_read(bytes.data, bytes.size, path, &loaded);
    buffer_free(&bytes);
    leave_profiler(status);
    return loaded;
}
