/* Names, after the fact, the frames that the profiled process could give only an address or a symbol. */
#pragma once
#include "model/profile.h"

/* `folders` ends with NULL. Where debug files are found, `*profile` is replaced by one with their names. */
prof_status symbolize(prof_profile **profile, char **folders);
