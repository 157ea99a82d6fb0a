#include "model/lookup.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/nearest.h"
#include "base/text.h"
#include "model/short_name.h"

#define MAX_CANDIDATES 8

/* The functions that match best are the ones meant. */
enum match {
    MATCH_NONE,
    MATCH_BARE,
    MATCH_WITHOUT_PARAMETERS,
    MATCH_NAME,
    MATCH_WHOLE_PATH,
};

const char *function_origin(const prof_profile *profile, uint32_t function)
{
    const struct function *known = &profile->functions[function];
    return *known->file ? known->file : profile->modules[known->module].path;
}

uint64_t function_offset(const prof_profile *profile, uint32_t function)
{
    const struct function *known = &profile->functions[function];
    const char *rest = after_prefix(known->name, path_file_name(profile->modules[known->module].path));
    return rest && starts_with(rest, "+0x") ? strtoull(rest + 1, NULL, 16) : 0;
}

static enum match match_name(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    struct name_room room;
    if (length == 0)
        return MATCH_NONE;
    if (strcmp(name, wanted) == 0)
        return MATCH_NAME;
    if (strcmp(name_with_arguments(name, &room), wanted) == 0)
        return MATCH_WITHOUT_PARAMETERS;
    if (strncmp(name, wanted, length) == 0 && name[length] == '(' && !strstr(name + length, ")::"))
        return MATCH_WITHOUT_PARAMETERS;
    return strcmp(name_bare(name, &room), wanted) == 0 ? MATCH_BARE : MATCH_NONE;
}

/* Both paths and C++ names may hold colons, so each colon is tried as the separator. */
static enum match match_function(const prof_profile *profile, uint32_t function, const char *wanted)
{
    const char *name = profile->functions[function].name, *origin = function_origin(profile, function);
    enum match match = match_name(name, wanted);
    for (const char *colon = strchr(wanted, ':'); colon && !match; colon = strchr(colon + 1, ':')) {
        size_t path_length = (size_t)(colon - wanted);
        if (path_ends_with(origin, wanted, path_length))
            match = match_name(name, colon + 1);
        if (match == MATCH_NAME && path_length == strlen(origin))
            match = MATCH_WHOLE_PATH;
    }
    return match;
}

static const char *without_path(const char *wanted)
{
    const char *colon = strchr(wanted, ':');
    return colon && colon[1] != ':' ? colon + 1 : wanted;
}

static prof_status fail_unknown(const prof_profile *profile, const char *wanted)
{
    struct nearest nearest = {.word = without_path(wanted)};
    const char *origin = "";
    for (uint32_t function = 1; function < profile->function_count; function++) {
        const char *best = nearest.best;
        nearest_offer(&nearest, profile->functions[function].name);
        if (nearest.best != best && nearest.word != wanted)
            origin = path_file_name(function_origin(profile, function));
    }
    if (nearest.best)
        return fail(PROF_ERR_INVALID, "The profile has no function \"%s\"; did you mean \"%s%s%s\"?", wanted, origin,
                    *origin ? ":" : "", nearest.best);
    return fail(PROF_ERR_INVALID, "The profile has no function \"%s\": it is misspelt, or was never seen running",
                wanted);
}

/* Of two that a name matches: whether they are one function of the source, built twice or made from one template. */
static bool are_same_in_source(const prof_profile *profile, uint32_t a, uint32_t b)
{
    const struct function *first = &profile->functions[a], *second = &profile->functions[b];
    bool share_template = first->line == second->line && first->line > 0 && strchr(first->name, '<');
    return (first->name == second->name || share_template) &&
           function_origin(profile, a) == function_origin(profile, b);
}

/* The first few chosen functions that a user could tell apart. Returns their number. */
static size_t list_candidates(const prof_profile *profile, const bool *chosen, uint32_t candidates[MAX_CANDIDATES])
{
    size_t count = 0;
    for (uint32_t function = 1; function < profile->function_count && count < MAX_CANDIDATES; function++) {
        bool is_new = chosen[function];
        for (size_t i = 0; is_new && i < count; i++)
            is_new = !are_same_in_source(profile, candidates[i], function);
        if (is_new)
            candidates[count++] = function;
    }
    return count;
}

static prof_status check_unambiguous(const prof_profile *profile, const char *wanted, const bool *chosen)
{
    uint32_t candidates[MAX_CANDIDATES];
    size_t count = list_candidates(profile, chosen, candidates);
    if (count == 1)
        return PROF_OK;
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s\"%s:%s\"", i ? ", " : "", function_origin(profile, candidates[i]),
                      profile->functions[candidates[i]].name);
    set_error("The name \"%s\" is ambiguous; add its file, as in %s", wanted, buffer_text(&list));
    buffer_free(&list);
    return PROF_ERR_INVALID;
}

static enum match best_match(const prof_profile *profile, const char *name)
{
    enum match best = MATCH_NONE;
    for (uint32_t function = 1; function < profile->function_count; function++) {
        enum match match = match_function(profile, function, name);
        best = match > best ? match : best;
    }
    return best;
}

bool profile_has_function(const prof_profile *profile, const char *name)
{
    return best_match(profile, name) != MATCH_NONE;
}

prof_status profile_match_functions(const prof_profile *profile, const char *name, bool **chosen)
{
    *chosen = NULL;
    enum match best = best_match(profile, name);
    if (best == MATCH_NONE)
        return fail_unknown(profile, name);
    *chosen = calloc(profile->function_count, sizeof **chosen);
    if (!*chosen)
        return fail_no_memory();
    for (uint32_t function = 1; function < profile->function_count; function++)
        (*chosen)[function] = match_function(profile, function, name) == best;
    return PROF_OK;
}

prof_status profile_find_function(const prof_profile *profile, const char *name, bool **chosen)
{
    prof_status status = profile_match_functions(profile, name, chosen);
    if (status == PROF_OK && (status = check_unambiguous(profile, name, *chosen)) != PROF_OK) {
        free(*chosen);
        *chosen = NULL;
    }
    return status;
}
