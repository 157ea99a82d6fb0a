/* Whether the program has hooks, and whether they lead to us. */
#pragma once
#include "prof.h"

/* Makes the program's calls of the hooks reach ours. Fails if it has none; `mode` is for the message. */
prof_status linkage_prepare(const char *mode);
