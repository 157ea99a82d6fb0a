/* The request to start a session, and the settings that it resolves to. */
#pragma once
#include "options/settings.h"
#include "session/owner.h"

struct request {
    const struct session_owner *owner;
    prof_options options;            /* from options_read */
    const prof_place_ *place;        /* or NULL; its strings may vanish once the start has returned */
    const void *caller;              /* a return address in the code to profile; NULL makes mode=auto sample */
    const struct settings *settings; /* NULL, or complete settings in place of `options` and every other layer */
};

/* Layers the options over the environment and `configured`, chooses the mode, and refuses what makes no sense. */
prof_status request_resolve(const struct request *request, const struct settings *configured, struct settings *settings,
                            prof_mode *mode);

/* "the scope at parse.c:12, in parse" */
void request_describe(const struct request *request, struct buffer *out);

/* The same for all copies of a place, as when a header's function is built many times. 0 for NULL. */
uint64_t place_key(const prof_place_ *place);

/* True only the first time for this place and text. With no place, always true. */
bool place_has_news(uint64_t place, const char *text);
