/* What `prof doctor` asks of the sampler. */
#pragma once
#include "prof.h"

/* Whether a named engine works in this process. A failure's message gives the cause and the cure. */
prof_status engine_check(prof_engine engine);
