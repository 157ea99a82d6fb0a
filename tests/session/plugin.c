#include "prof.h"

void plugin_run(void);

void plugin_run(void)
{
    PROFILE_FUNCTION(.format = "pprof");
}
