#include "model/lookup.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "model/overloads.h"
#include "model/short_name.h"
#include "model/suggestions.h"

#define MAX_CANDIDATES 8

/* The functions that match best are the ones meant. */
enum match {
    MATCH_NONE,
    MATCH_SHORT_PARAMETERS,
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
    if (strcmp(name_bare(name, &room), wanted) == 0)
        return MATCH_BARE;
    return overload_matches(name, wanted) ? MATCH_SHORT_PARAMETERS : MATCH_NONE;
}

bool name_matches(const char *name, const char *wanted)
{
    return match_name(name, wanted) != MATCH_NONE;
}

bool place_matches(const char *path, uint32_t line, const char *wanted, size_t length)
{
    const char *colon = memrchr(wanted, ':', length);
    char *end;
    if (colon && is_digit(colon[1]) && strtoul(colon + 1, &end, 10) == line && end == wanted + length)
        length = (size_t)(colon - wanted);
    return path_ends_with(path, wanted, length);
}

const char *name_without_place(const char *wanted)
{
    const char *name = wanted;
    for (const char *at = wanted; *at && !strchr("[{<", *at); at++) {
        if (at[0] == ':' && at[1] == ':')
            at++;
        else if (*at == ':')
            name = at + 1;
    }
    return name;
}

/* Both paths and C++ names may hold colons, so each colon is tried as the separator. */
static enum match match_function(const prof_profile *profile, uint32_t function, const char *wanted)
{
    const char *name = profile->functions[function].name, *origin = function_origin(profile, function);
    enum match match = match_name(name, wanted);
    for (const char *colon = strchr(wanted, ':'); colon && !match; colon = strchr(colon + 1, ':')) {
        size_t path_length = (size_t)(colon - wanted);
        if (place_matches(origin, profile->functions[function].line, wanted, path_length))
            match = match_name(name, colon + 1);
        if (match == MATCH_NAME && path_length == strlen(origin))
            match = MATCH_WHOLE_PATH;
    }
    return match;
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

/* Such as the note that the linker folded the function into another. */
static const char *note_that_quotes(const prof_profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->note_count && *name; i++)
        for (const char *at = profile->notes[i]; (at = strchr(at, '"')); at++)
            if (starts_with(at + 1, name) && (at[1 + strlen(name)] == '"' || at[1 + strlen(name)] == '('))
                return profile->notes[i];
    return NULL;
}

static prof_status fail_unknown(const prof_profile *profile, const char *wanted)
{
    const char *name = name_without_place(wanted), *note = note_that_quotes(profile, name);
    if (note)
        return fail(PROF_ERR_INVALID, "The profile has no function \"%s\". %s", wanted, note);
    struct suggestions suggestions = {0};
    for (uint32_t function = 1; function < profile->function_count; function++)
        suggestions_offer(&suggestions, name, profile->functions[function].name,
                          name == wanted ? "" : path_file_name(function_origin(profile, function)));
    if (!suggestions.count)
        return fail(PROF_ERR_INVALID, "The profile has no function \"%s\": it is misspelt, or was never seen running",
                    wanted);
    struct buffer question = {0};
    suggestions_append(&question, &suggestions);
    set_error("The profile has no function \"%s\"; %s", wanted, buffer_text(&question));
    buffer_free(&question);
    return PROF_ERR_INVALID;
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

static bool chooses_only(const prof_profile *profile, const char *name, uint32_t wanted)
{
    enum match best = best_match(profile, name);
    for (uint32_t function = 1; function < profile->function_count; function++)
        if (match_function(profile, function, name) == best && !are_same_in_source(profile, wanted, function))
            return false;
    return best != MATCH_NONE && match_function(profile, wanted, name) == best;
}

/* The first that will do of "put(vector)", "list.cpp:12:put", and the whole path and name. */
static void append_unique_name(struct buffer *out, const prof_profile *profile, uint32_t function)
{
    const struct function *known = &profile->functions[function];
    const char *origin = function_origin(profile, function);
    size_t start = out->size;
    struct name_room room;
    if (append_short_signature(out, known->name) && !out->failed) {
        if (chooses_only(profile, out->data + start, function))
            return;
        buffer_truncate(out, start);
        buffer_printf(out, "%s:%u:%s", path_file_name(origin), known->line, name_bare(known->name, &room));
        if (known->line && !out->failed && chooses_only(profile, out->data + start, function))
            return;
        buffer_truncate(out, start);
    }
    buffer_printf(out, "%s:%s", origin, known->name);
}

static prof_status check_unambiguous(const prof_profile *profile, const char *wanted, const bool *chosen)
{
    uint32_t candidates[MAX_CANDIDATES];
    size_t count = list_candidates(profile, chosen, candidates);
    if (count == 1)
        return PROF_OK;
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&list, i ? ", \"" : "\"");
        append_unique_name(&list, profile, candidates[i]);
        buffer_append_char(&list, '"');
    }
    set_error("The name \"%s\" is ambiguous; choose one of %s", wanted, buffer_text(&list));
    buffer_free(&list);
    return PROF_ERR_INVALID;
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

bool sample_is_inferred(const prof_profile *profile, size_t sample)
{
    const struct context *context = &profile->contexts[profile->samples[sample].context];
    for (uint32_t i = 0; i < context->label_count; i++)
        if (strcmp(context->labels[i].key, STACK_WALK_KEY) == 0)
            return strcmp(context->labels[i].value, INFERRED_VALUE) == 0;
    return false;
}
