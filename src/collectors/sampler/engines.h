/* The table of engines, best first. */
#pragma once
#include "prof.h"

struct collector_settings;
struct engine;

/* 0 past the last. */
prof_engine engine_of_rank(size_t rank);

/* As the `engine` option spells it; NULL if there is no such engine. */
const char *engine_name(prof_engine engine);

/* Whether a named engine works in this process. A failure's message gives the cause and the cure. */
prof_status engine_check(prof_engine engine);

/* The same, and whether it gets a sample of the calling thread. Only while no session runs. */
prof_status engine_try(prof_engine engine);

/* The one that a session with these options would start with, or 0. */
prof_engine engine_for(const prof_options *options, bool is_app_wide);

/* The engine that is named, or else the best for these settings. The caller frees `*reason`, which may be NULL. */
prof_status engine_choose(const struct collector_settings *settings, const struct engine **chosen, char **reason);

/* For when the program has taken every signal. NULL if perf events are refused, or another engine was named. */
const struct engine *engine_without_signals(prof_engine wanted);
