#include "model/suggestions.h"

#include <stdint.h>
#include <stdio.h>

#include "base/nearest.h"
#include "base/text.h"
#include "model/overloads.h"
#include "model/short_name.h"

#define TOO_FAR SIZE_MAX
#define SHORTEST_PART 4
#define DISTANCE_OF_A_PART 1000 /* further than any misspelling */

/* A name may be misspelt, lack its outer scopes, or be only a part of the real one. */
static size_t distance_between(const char *wanted, const char *bare)
{
    struct nearest nearest = {.word = wanted};
    nearest_offer(&nearest, bare);
    for (const char *scope = bare; (scope = strstr(scope, "::"));)
        nearest_offer(&nearest, scope += strlen("::"));
    if (nearest.best)
        return 2 * nearest.distance + (nearest.best != bare);
    return strlen(wanted) >= SHORTEST_PART && strcasestr(bare, wanted) ? DISTANCE_OF_A_PART + strlen(bare) : TOO_FAR;
}

static void insert(struct suggestions *suggestions, const struct suggestion *new)
{
    size_t place = 0;
    for (size_t i = 0; i < suggestions->count; i++) {
        if (strcmp(suggestions->nearest[i].text, new->text) == 0)
            return;
        place += suggestions->nearest[i].distance <= new->distance;
    }
    if (place == MAX_SUGGESTIONS)
        return;
    suggestions->count += suggestions->count < MAX_SUGGESTIONS;
    memmove(suggestions->nearest + place + 1, suggestions->nearest + place,
            (suggestions->count - 1 - place) * sizeof *new);
    suggestions->nearest[place] = *new;
}

void suggestions_offer(struct suggestions *suggestions, const char *wanted, const char *name, const char *file)
{
    struct name_room room, wanted_room;
    const char *bare = name_bare(name, &room), *parameters = find_parameters(wanted);
    snprintf(wanted_room.text, sizeof wanted_room.text, "%.*s", (int)strcspn(wanted, "(<"), wanted);
    struct suggestion new = {.distance = distance_between(wanted_room.text, bare)};
    if (new.distance == TOO_FAR)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s%s", file, *file ? ":" : "");
    if (!parameters || !append_short_signature(&text, name))
        buffer_append_text(&text, bare);
    if (!text.failed && text.size < sizeof new.text) {
        memcpy(new.text, text.data, text.size);
        insert(suggestions, &new);
    }
    buffer_free(&text);
}

void suggestions_append(struct buffer *out, const struct suggestions *suggestions)
{
    for (size_t i = 0; i < suggestions->count; i++) {
        const char *before = i == 0 ? "did you mean " : i + 1 == suggestions->count ? " or " : ", ";
        buffer_printf(out, "%s\"%s\"", before, suggestions->nearest[i].text);
    }
    buffer_append_char(out, '?');
}
