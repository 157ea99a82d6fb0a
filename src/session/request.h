/* What a start asks for, and the settings that it comes to. */
#pragma once
#include "options/settings.h"

enum session_owner {
    OWNER_CALLER,  /* prof_start */
    OWNER_SCOPE,   /* a macro, or prof_call */
    OWNER_FIXTURE, /* a scope that steps aside for any session started inside it */
    OWNER_APP,
};

/* Writes an app-wide profile, which it borrows, on a roomy stack. It must not call into session/. */
typedef prof_status (*app_writer)(const prof_profile *profile, bool is_last);

struct request {
    enum session_owner owner;
    prof_options options;     /* from options_read */
    const prof_place_ *place; /* or NULL; its strings may vanish once the start has returned */
    const void *caller;       /* a return address in the code to profile; NULL makes mode=auto sample */

    /* For OWNER_FIXTURE, which learns its test's name only later. Gives the files' stem, at the first write. */
    const char *(*late_name)(void);

    /* For OWNER_APP, in place of those above. The settings have all their layers. */
    const struct settings *app_settings;
    app_writer app_write;
    const char *app_name; /* or NULL; it outlives the session. A server may have overwritten its own by now */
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
