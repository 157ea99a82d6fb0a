#include "symbols/identical_code.h"

#include "base/text.h"
#include "model/short_name.h"
#include "model/summary.h"

#define NAMES_SHOWN 4
#define NOTES_MAX 3
#define SHARE_THAT_MATTERS 0.01

struct folded_function {
    uint32_t function;
    const char *names; /* quoted, and held by the profile */
};

/* C libraries give one function several names on purpose: weak, reserved and versioned ones. */
static bool may_be_own_function(const struct binary *binary, uint32_t index)
{
    const char *symbol = symbol_table_name(&binary->symbols, index);
    return is_mangled(symbol) ||
           (*symbol != '_' && !strchr(symbol, '@') &&
            ELF64_ST_BIND(binary->symbols.symbols[index].st_info) != STB_WEAK && !path_is_system_library(binary->path));
}

/* As "je_malloc" is of "malloc". */
static bool is_prefixed_form(const char *name, const char *other)
{
    return strlen(name) > strlen(other) && ends_with(name, other) && name[strlen(name) - strlen(other) - 1] == '_';
}

/* The different functions among the symbols that start where `last` does. Returns how many, up to one too many. */
static size_t list_functions(struct binary *binary, const struct range *last, const char *names[NAMES_SHOWN + 1])
{
    size_t count = 0;
    for (const struct range *alias = last + 1;
         count <= NAMES_SHOWN && alias > binary->symbols.sized.ranges && (--alias)->start == last->start;) {
        if (!may_be_own_function(binary, alias->value))
            continue;
        const char *name = name_pool_function_name(&binary->pool, symbol_table_name(&binary->symbols, alias->value));
        bool is_new = true;
        for (size_t i = 0; i < count; i++)
            is_new &= name != names[i] && !is_prefixed_form(name, names[i]) && !is_prefixed_form(names[i], name);
        if (is_new)
            names[count++] = name;
    }
    return count;
}

void identical_code_add(struct buffer *list, prof_profile *profile, uint32_t function, struct binary *binary,
                        uint64_t address)
{
    const struct range *last = range_map_find(&binary->symbols.sized, address);
    if (!last || last == binary->symbols.sized.ranges || last[-1].start != last->start)
        return;
    const char *names[NAMES_SHOWN + 1];
    size_t count = list_functions(binary, last, names);
    if (count < 2)
        return;
    struct buffer text = {0};
    struct name_room room;
    for (size_t i = 0; i < count && i < NAMES_SHOWN; i++)
        buffer_printf(&text, "%s\"%s\"", i == 0 ? "" : i + 1 == count ? " and " : ", ", name_short(names[i], &room));
    buffer_append_text(&text, count > NAMES_SHOWN ? " and others" : "");
    struct folded_function folded = {function, profile_string(profile, buffer_text(&text))};
    buffer_append(list, &folded, sizeof folded);
    list->failed |= text.failed;
    buffer_free(&text);
}

static bool note_most_expensive(prof_profile *profile, const struct buffer *list, struct cost *costs)
{
    const struct folded_function *all = (const void *)list->data, *worst = all;
    for (size_t i = 1; i < list->size / sizeof *all; i++)
        if (costs[all[i].function].total > costs[worst->function].total)
            worst = &all[i];
    if ((double)costs[worst->function].total <= SHARE_THAT_MATTERS * (double)costs[0].total)
        return true;
    costs[worst->function].total = 0;
    struct buffer text = {0};
    struct name_room room;
    buffer_printf(&text,
                  "%s are the same code, as when identical functions are folded, so all their cost shows under %s. To "
                  "tell them apart, link without --icf, or compile with gcc's -fno-ipa-icf.",
                  worst->names, name_short(profile->functions[worst->function].name, &room));
    bool complete = !text.failed;
    if (complete)
        profile_note_on(profile, NOTE_NAMES, text.data);
    buffer_free(&text);
    return complete;
}

bool note_identical_code(prof_profile *profile, const struct buffer *list)
{
    struct summary summary;
    if (list->failed || !list->size || !profile->metric_count)
        return !list->failed;
    if (summary_build(profile, SUMMARY_FUNCTIONS, &summary) != PROF_OK)
        return false;
    bool complete = true;
    for (int i = 0; i < NOTES_MAX; i++)
        complete &= note_most_expensive(profile, list, summary.function_costs[profile->default_metric]);
    summary_free(&summary);
    return complete;
}
