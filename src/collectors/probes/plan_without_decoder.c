/* For a build on x86-64 that lacked Zydis. */
#include "base/error.h"
#include "collectors/probes/plan.h"

prof_status plan_prepare(void)
{
    return fail(PROF_ERR_UNAVAILABLE, "Probes need a libprof that was built with Zydis 4's headers. To count calls "
                                      "with this one, build with -finstrument-functions and set mode=count");
}

const char *plan_site(const struct function_code *code, struct site *site)
{
    (void)code, (void)site;
    return IS_IMMOVABLE;
}
