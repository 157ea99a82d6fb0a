/* What the session asks of the tracer before it chooses a mode. */
#pragma once
#include <stdbool.h>

/* Whether the function that will be returned to at this address was built with -finstrument-functions. */
bool tracer_finds_hooks_at(const void *return_address);
