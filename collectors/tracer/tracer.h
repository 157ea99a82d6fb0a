/* What the rest of the library asks of the tracer, besides tracer_collector. */
#pragma once
#include <stdbool.h>

/* Whether the function that will be returned to at this address was built with -finstrument-functions. */
bool tracer_finds_hooks_at(const void *return_address);

/* Call after each change to this_thread.labels. */
void tracer_labels_changed(void);
