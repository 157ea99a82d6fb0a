/*
 * elfutils and zlib. libprof.so does not link them, which would add their names to the program's and slow every start.
 * It loads private copies instead. The archive and the command link them in the ordinary way.
 */
#pragma once
#include "prof.h"

/* Must succeed before any call to them. Later calls are cheap. */
prof_status libraries_load(void);
