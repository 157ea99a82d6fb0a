/* Choosing a function's site, and writing its stub. Each CPU has a file. */
#pragma once
#include "collectors/probes/site.h"
#include "prof.h"

#define HAS_BREAKPOINT "a debugger has a breakpoint there"
#define HAS_LOOP "a loop jumps to its entry"
#define IS_IMMOVABLE "its first instruction can't be moved"
#define HAS_NO_PLACE "no executable memory could be mapped in reach of it"

/* Must succeed before the other. */
prof_status plan_prepare(void);

/* Fills in the site's address, bytes and stub, and adds to its word. Returns why it can't, or else NULL. */
const char *plan_site(const struct function_code *code, struct site *site);
