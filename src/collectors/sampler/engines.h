/* The table of engines, best first. */
#pragma once
#include "prof.h"

struct engine;

/* 0 past the last. */
prof_engine engine_of_rank(size_t rank);

/* As the `engine` option spells it; NULL if there is no such engine. */
const char *engine_name(prof_engine engine);

/* Whether a named engine works in this process. A failure's message gives the cause and the cure. */
prof_status engine_check(prof_engine engine);

/* The named engine, or for PROF_ENGINE_AUTO the best that works. The caller frees `*reason`, which may be NULL. */
prof_status engine_choose(prof_engine wanted, const struct engine **chosen, char **reason);
