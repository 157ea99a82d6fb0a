/* Calls by which a program limits itself, and that must neither count nor cut off what is the profiler's. */
#pragma once
#include "prof.h"

/*
 * From now on, mlockall leaves our memory out, and our libraries are loaded before the program changes its view of the
 * files. `open_files`, which may be NULL, is called then too, and before a change of user. Does nothing in a static
 * link.
 */
void confinement_watch(prof_status (*open_files)(void));

/* Does the same now, for another call that is about to hide files. Keeps errno. */
void confinement_prepare(void);
