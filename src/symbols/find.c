/* From a function's name to its code. */
#include "symbols/symbols.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "imports/libraries.h"
#include "model/lookup.h"
#include "model/short_name.h"
#include "model/suggestions.h"
#include "symbols/cache.h"
#include "symbols/loaded.h"

/* Finding inlined calls takes about a second for this much DWARF. More is read only if nothing else has the name. */
#define QUICK_DWARF_SIZE (64 * 1024 * 1024)

struct query {
    struct function_filter filter;
    const char *name;
    const char *place; /* "json.c" or "json.c:12"; NULL for any */
    struct name_pool pool;
    struct buffer candidate;
    struct range_map found; /* of code ids */
    struct suggestions suggestions;
    bool failed;
};

/* "run" for "int pool::run<int>(int)". It is part of the mangled name, and starts the name in DWARF. */
static const char *own_name(struct name_pool *pool, const char *name)
{
    if (strstr(name, "operator") || strchr(name, '~'))
        return "";
    const char *start = name, *end = name;
    int depth = 0;
    for (const char *c = name; *c; c++) {
        depth += (strchr("(<[{", *c) != NULL) - (strchr(")>]}", *c) != NULL);
        if (depth == 0 && *c == ')' && c[1] != ':')
            break;
        if (depth != 0 || (!isalnum((unsigned char)*c) && *c != '_'))
            continue;
        if (c != end)
            start = c;
        end = c + 1;
    }
    return name_pool_printf(pool, "%.*s", (int)(end - start), start);
}

/* Past the bracket that closes the one at `text`. */
static const char *skip_brackets(const char *text)
{
    int depth = 0;
    do
        depth += (*text == '<' || *text == '[') - (*text == '>' || *text == ']');
    while (*++text && depth > 0);
    return text;
}

/* Equal, but for what a programmer may leave out: template arguments, tags and "(anonymous namespace)::". */
static bool differ_only_in_detail(const char *wanted, const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    bool is_operator = strstr(name, "operator<");
    for (;;) {
        if (starts_with(name, anonymous) && !starts_with(wanted, anonymous))
            name += strlen(anonymous);
        else if (*wanted != *name && (name_tag_length(name) || (*name == '<' && !is_operator)))
            name = skip_brackets(name);
        else if (*wanted && *wanted == *name)
            wanted++, name++;
        else
            return *wanted == *name;
    }
}

static bool names_match(const char *wanted, const char *name)
{
    return differ_only_in_detail(wanted, name) || name_matches(name, wanted);
}

static bool is_at_wanted_place(const struct query *query, const struct source_function *function)
{
    return !query->place || place_matches(function->file, function->line, query->place, strlen(query->place));
}

static bool accepts(const struct function_filter *filter, const struct source_function *function,
                    const char *short_name)
{
    const struct query *query = (const struct query *)filter;
    return (names_match(query->name, function->name) || names_match(query->name, short_name)) &&
           is_at_wanted_place(query, function);
}

static bool symbol_matches(struct query *query, const char *symbol)
{
    if (!strstr(symbol, query->filter.own_name))
        return false;
    for (int with_parameters = 0; with_parameters <= is_mangled(symbol); with_parameters++) {
        buffer_truncate(&query->candidate, 0);
        append_function_name(&query->candidate, symbol, with_parameters);
        if (names_match(query->name, buffer_text(&query->candidate)))
            return true;
    }
    return strcmp(query->name, symbol) == 0;
}

static bool is_in_wanted_file(const struct query *query, struct binary *binary, uint64_t address)
{
    if (!query->place)
        return true;
    struct source_location location;
    binary_locate(binary, address, &location);
    return is_at_wanted_place(query, &location.frames[location.count - 1].function);
}

static void add_found(struct query *query, const struct binary *binary, const struct range *range)
{
    query->failed |=
        !range_map_add(&query->found, CODE_ID(binary->module, range->start), CODE_ID(binary->module, range->end), 0);
}

static void find_symbols(struct query *query, struct binary *binary)
{
    const struct symbol_table *table = binary_symbols(binary);
    for (size_t i = 0; i < table->sized.count; i++) {
        const struct range *range = &table->sized.ranges[i];
        /* The symbol of an indirect function, such as memcpy, is only the code that picks one at load time. */
        if (ELF64_ST_TYPE(table->symbols[range->value].st_info) == STT_FUNC &&
            symbol_matches(query, symbol_table_name(table, range->value)) &&
            is_in_wanted_file(query, binary, range->start))
            add_found(query, binary, range);
    }
}

static void find_inlined(struct query *query, struct binary *binary, bool in_large_file)
{
    const struct elf_file *file = binary_dwarf_file(binary);
    if (!file || (debug_info_size(file) > QUICK_DWARF_SIZE) != in_large_file)
        return;
    struct range_map code = {0};
    binary_find_inlined(binary, &query->filter, &code);
    for (size_t i = 0; i < code.count; i++)
        add_found(query, binary, &code.ranges[i]);
    range_map_free(&code);
}

static void find_quickly(struct query *query, struct binary *binary)
{
    find_symbols(query, binary);
    find_inlined(query, binary, false);
}

static void find_slowly(struct query *query, struct binary *binary)
{
    find_inlined(query, binary, true);
}

/* The system's libraries would take long, and offer names that nobody meant. */
static void gather_suggestions(struct query *query, struct binary *binary)
{
    const struct symbol_table *table = binary_symbols(binary);
    for (size_t i = 0; i < table->sized.count && !path_is_system_library(binary->path); i++) {
        buffer_truncate(&query->candidate, 0);
        append_function_name(&query->candidate, symbol_table_name(table, table->sized.ranges[i].value), true);
        suggestions_offer(&query->suggestions, query->name, buffer_text(&query->candidate), "");
    }
}

static void search_modules(struct query *query, void (*search)(struct query *, struct binary *))
{
    struct buffer modules = {0};
    loaded_list(&modules);
    query->failed |= modules.failed;
    for (size_t i = 0; i < modules.size / sizeof(uint32_t) && !query->failed; i++) {
        struct binary *binary = cache_binary(((const uint32_t *)(const void *)modules.data)[i]);
        if (binary)
            search(query, binary);
        query->failed |=
            !binary || binary_has_failed(binary) || binary->file_error == ENOMEM || binary->passing_error == ENOMEM;
    }
    buffer_free(&modules);
}

static prof_status merge_ranges(struct range_map *found, struct code_range **result, size_t *result_count)
{
    struct code_range *ranges = malloc(found->count * sizeof *ranges);
    if (!ranges)
        return fail_no_memory();
    range_map_sort(found);
    size_t count = 0;
    for (const struct range *range = found->ranges; range < found->ranges + found->count; range++) {
        if (!count || range->start >= ranges[count - 1].end)
            ranges[count++] = (struct code_range){range->start, range->end};
        else if (range->end > ranges[count - 1].end)
            ranges[count - 1].end = range->end;
    }
    *result = ranges;
    *result_count = count;
    return PROF_OK;
}

static void parse_query(struct query *query, const char *text)
{
    query->name = name_without_place(text);
    if (query->name != text)
        query->place = name_pool_printf(&query->pool, "%.*s", (int)(query->name - 1 - text), text);
    query->filter = (struct function_filter){own_name(&query->pool, query->name), accepts};
}

static void run_query(struct query *query, const char *text)
{
    parse_query(query, text);
    cache_lock();
    cache_start_round();
    search_modules(query, find_quickly);
    if (!query->found.count)
        search_modules(query, find_slowly);
    if (!query->found.count)
        search_modules(query, gather_suggestions);
    cache_end_round();
    cache_unlock();
    query->failed |= query->pool.failed || query->candidate.failed;
}

static prof_status fail_unknown(const char *name, const struct suggestions *suggestions)
{
    struct buffer question = {0};
    if (suggestions->count)
        suggestions_append(&question, suggestions);
    set_error(
        "No function named \"%s\" is in the program or its loaded libraries%s%s A static or inlined function needs "
        "a build with -g that is not stripped",
        name, suggestions->count ? "; " : ". Check the spelling.", buffer_text(&question));
    buffer_free(&question);
    return PROF_ERR_INVALID;
}

prof_status symbols_find_function(const char *name, struct code_range **ranges, size_t *count)
{
    *ranges = NULL;
    *count = 0;
    prof_status loaded = libraries_load();
    if (loaded != PROF_OK)
        return loaded;
    struct query query = {0};
    run_query(&query, name);
    prof_status status;
    if (query.failed)
        status = fail_no_memory();
    else if (query.found.count)
        status = merge_ranges(&query.found, ranges, count);
    else
        status = fail_unknown(name, &query.suggestions);
    range_map_free(&query.found);
    buffer_free(&query.candidate);
    name_pool_free(&query.pool);
    return status;
}

prof_status symbols_find_inlined(const char *name, uint32_t module, bool *is_inlined)
{
    struct query query = {0};
    parse_query(&query, name);
    cache_lock();
    cache_start_round();
    struct binary *binary = cache_binary(module);
    if (binary && binary_dwarf_file(binary))
        binary_find_inlined(binary, &query.filter, &query.found);
    bool failed = !binary || binary_has_failed(binary) || query.pool.failed;
    cache_end_round();
    cache_unlock();
    *is_inlined = query.found.count > 0;
    range_map_free(&query.found);
    name_pool_free(&query.pool);
    return failed ? fail_no_memory() : PROF_OK;
}

bool symbols_is_split_off(code_id code)
{
    cache_lock();
    struct binary *binary = cache_binary(code_module(code));
    const char *name = binary ? symbol_table_find(binary_symbols(binary), code_address(code)).name : NULL;
    bool is_split_off = name && (strstr(name, ".cold") || strstr(name, ".part.") || symbol_is_outlined(name));
    cache_unlock();
    return is_split_off;
}
