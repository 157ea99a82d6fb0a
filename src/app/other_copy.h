/* Settles who profiles the application when a program with libprof.a in it is also preloaded. */
#pragma once
#include "app/preload.h"

/* The preloaded copy of the library, if that is another than this one and has taken charge. Otherwise NULL. */
const struct preload *other_copy_in_charge(void);

/* Whether the call of prof_app_start under way is the preload library's. */
bool preload_is_starting(void);

/* Ends that call, which has come to this copy. */
void preload_has_started(bool is_in_charge);
