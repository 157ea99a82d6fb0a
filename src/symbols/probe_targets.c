/* From the option `probe` to the entries of functions. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/fnv.h"
#include "base/text.h"
#include "imports/libraries.h"
#include "model/lookup.h"
#include "model/suggestions.h"
#include "runtime/probe_targets.h"
#include "symbols/cache.h"
#include "symbols/loaded.h"
#include "symbols/symbols.h"
#include "unwind/mapping.h"
#include "unwind/modules.h"

#define HAS_PARTS UINT64_C(1) /* a bit of a family */

struct searched_module {
    struct searched_module *next;
    uint32_t number;
    struct probe_targets targets;
};

struct search {
    struct probe_search base;
    char *list; /* cut into the names */
    size_t name_capacity;
    struct searched_module *modules;
};

/* One name, in one module. */
struct query {
    const char *text;
    const char *name; /* what follows the place, which is a library or a source file */
    size_t place_length;
    bool is_pattern;
    char *identifier; /* which any symbol that matches must hold; it saves demangling the others */
    struct binary *binary;
    struct buffer candidate;
};

/* ---- Matching ---- */

static char *identifier_of(const char *name)
{
    size_t end = strcspn(name, "(<["), start = end;
    while (start > 0 && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
        start--;
    bool is_spelled_out = !strstr(name, "operator") && !strstr(name, "std::");
    return strndup(name + start, is_spelled_out ? end - start : 0);
}

static struct query parse_query(const char *text, struct binary *binary)
{
    const char *name = name_without_place(text);
    /* In "f(char *)" and "operator*", a star is no wildcard. */
    bool is_pattern = strchr(name, '*') && !strchr(name, '(') && !strstr(name, "operator*");
    return (struct query){.text = text,
                          .name = name,
                          .place_length = name == text ? 0 : (size_t)(name - 1 - text),
                          .is_pattern = is_pattern,
                          .binary = binary};
}

static bool symbol_matches(struct query *query, const char *symbol)
{
    if (strcmp(query->name, "*") == 0 || strcmp(symbol, query->name) == 0)
        return true;
    if (!query->is_pattern && !strstr(symbol, query->identifier))
        return false;
    buffer_truncate(&query->candidate, 0);
    append_function_name(&query->candidate, symbol, !query->is_pattern);
    const char *name = buffer_text(&query->candidate);
    return query->is_pattern ? fnmatch(query->name, name, 0) == 0 : name_matches(name, query->name);
}

/* "libz.so" stands for libz.so.1 too. */
static bool names_file(const struct query *query, const char *path)
{
    size_t length = query->place_length;
    for (const char *tail = path; length && tail; tail = (tail = strchr(tail, '/')) ? tail + 1 : NULL)
        if (strncmp(tail, query->text, length) == 0 && (tail[length] == '\0' || tail[length] == '.') &&
            !strchr(tail + length, '/'))
            return true;
    return false;
}

/* The loader may know it by the name of a link. */
static bool names_module(const struct query *query)
{
    return names_file(query, query->binary->path) || names_file(query, module_by_number(query->binary->module)->path);
}

static bool is_at_place(const struct query *query, uint64_t address)
{
    if (!query->place_length || names_module(query))
        return true;
    struct source_location location;
    binary_locate(query->binary, address, &location);
    const struct source_function *function = &location.frames[location.count - 1].function;
    return place_matches(function->file, function->line, query->text, query->place_length);
}

/* ---- What a symbol says of its function ---- */

static bool matches_any(const char *symbol, const char *const *patterns, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if ((*patterns[index] == '*' || *patterns[index] == *symbol) && fnmatch(patterns[index], symbol, 0) == 0)
            return true;
    return false;
}

static bool needs_return_address(const char *symbol)
{
    static const char *const patterns[] = {
        "_Unwind_*",    "uw_init_context*", "unw_*",           "__unw_*",          "backtrace",
        "__backtrace",  "dl*open",          "dl*sym",          "dl_iterate_phdr",  "*mcount",
        "*setjmp",      "*vfork",           "getcontext",      "swapcontext",      "__cyg_*",
        "__morestack*", "__sanitizer*",     "__interceptor_*", "___interceptor_*", "__?san_*"};
    return matches_any(symbol, patterns, ARRAY_LENGTH(patterns));
}

/* A coroutine's body is the rest of a call. The others are jumped to, or follow no calling convention. */
static bool is_no_ordinary_function(const char *symbol)
{
    static const char *const patterns[] = {"_start",      "OUTLINED_FUNCTION_*", "__x86*_thunk*",
                                           "__aarch64_*", "return_stubs",        "_dl_*"};
    return symbol_is_outlined(symbol) || matches_any(symbol, patterns, ARRAY_LENGTH(patterns));
}

/* What one name says of the code is true under all of them. */
static bool holds_for_an_alias(const struct symbol_table *table, const struct range *function,
                               bool (*holds)(const char *symbol))
{
    const struct range *alias = function, *end = table->sized.ranges + table->sized.count;
    while (alias > table->sized.ranges && alias[-1].start == function->start)
        alias--;
    for (; alias < end && alias->start == function->start; alias++)
        if (holds(symbol_table_name(table, alias->value)))
            return true;
    return false;
}

static size_t room_of(const struct range_map *functions, const struct range *function)
{
    const struct range *next = function, *end = functions->ranges + functions->count;
    while (next < end && next->start == function->start)
        next++;
    size_t size = function->end - function->start, padded = (function->end + 15) / 16 * 16 - function->start;
    size_t distance = next < end ? next->start - function->start : size + sizeof(uint32_t); /* .fini follows */
    return distance < padded ? distance : padded;
}

static struct probe_target describe(const struct symbol_table *table, const struct range *function)
{
    const char *symbol = symbol_table_name(table, function->value);
    struct symbol_stem stem = symbol_stem(symbol);
    bool is_indirect = ELF64_ST_TYPE(table->symbols[function->value].st_info) == STT_GNU_IFUNC;
    return (struct probe_target){
        .address = function->start,
        .size = function->end - function->start,
        .room = room_of(&table->sized, function),
        .kind = strstr(symbol, ".cold")    ? TARGET_COLD
                : strstr(symbol, ".part.") ? TARGET_PART
                                           : TARGET_FUNCTION,
        .needs_return_address = holds_for_an_alias(table, function, needs_return_address),
        .refusal = is_indirect ? "the loader chooses among several versions of it" : NULL,
        .family = hash_bytes(0, stem.text, stem.length) & ~HAS_PARTS,
    };
}

static bool defines(const struct symbol_table *table, const char *function)
{
    for (size_t i = 0; i < table->sized.count; i++)
        if (strcmp(symbol_table_name(table, table->sized.ranges[i].value), function) == 0)
            return true;
    return false;
}

/* These runtimes move stacks, or look up every return address in tables of their own. */
static const char *refusal_of_module(struct binary *binary)
{
    if (module_by_number(binary->module)->vdso_image)
        return "it is the kernel's code";
    if (strstr(binary->path, "/ld-linux-"))
        return "it is part of the loader";
    const struct symbol_table *table = binary_symbols(binary);
    if (defines(table, "runtime.main") || defines(table, "_cgo_topofstack"))
        return "its module has Go code";
    return defines(table, "caml_start_program") ? "its module has OCaml code" : NULL;
}

/* A probe's own calls of libc go through a sanitizer, whose functions can't be told from the program's by name. */
static void keep_wildcards_from_sanitizer(const struct query *query, struct probe_targets *targets, size_t first)
{
    if (first == targets->count || !strchr(query->name, '*') ||
        !defines(binary_symbols(query->binary), "__sanitizer_set_report_path"))
        return;
    for (size_t index = first; index < targets->count; index++)
        targets->items[index].refusal = "a sanitizer is linked into its module, so name it without a wildcard";
}

/* ---- Searching a module ---- */

static bool add_matches(struct query *query, struct probe_targets *targets)
{
    const struct symbol_table *table = binary_symbols(query->binary);
    targets->has_known_parts = table->is_complete;
    for (size_t index = 0; index < table->sized.count; index++) {
        const struct range *function = &table->sized.ranges[index];
        const char *symbol = symbol_table_name(table, function->value);
        unsigned type = ELF64_ST_TYPE(table->symbols[function->value].st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !symbol_matches(query, symbol) ||
            holds_for_an_alias(table, function, is_no_ordinary_function) || !is_at_place(query, function->start))
            continue;
        if (!ARRAY_RESERVE(targets->items, targets->capacity, targets->count + 1))
            return false;
        targets->items[targets->count++] = describe(table, function);
    }
    return !query->candidate.failed;
}

static bool is_executable(uint32_t module)
{
    return !*module_by_number(module)->path;
}

static bool is_own_library(uint32_t module)
{
    return !is_executable(module) && module == code_module(code_at((uintptr_t)is_own_library));
}

/* glibc has many common names, so it is searched last, and only for those that nothing else has. */
static bool is_in_reach(const struct query *query, const struct probe_name *name)
{
    if (query->place_length)
        return names_module(query) ||
               (!memmem(query->text, query->place_length, ".so", 3) && !is_part_of_glibc(query->binary->path));
    return !name->has_matched || !is_part_of_glibc(query->binary->path);
}

static bool search_for_name(struct probe_name *name, uint32_t module, struct probe_targets *targets)
{
    if (is_own_library(module) || (strcmp(name->text, "*") == 0 && !is_executable(module)))
        return true;
    struct query query = parse_query(name->text, cache_binary(module));
    if (!query.binary || !is_in_reach(&query, name))
        return query.binary;
    size_t count_before = targets->count;
    bool ok = (query.identifier = identifier_of(query.name)) && add_matches(&query, targets);
    keep_wildcards_from_sanitizer(&query, targets, count_before);
    name->has_matched |= targets->count > count_before;
    free(query.identifier);
    buffer_free(&query.candidate);
    return ok && !binary_has_failed(query.binary) && query.binary->file_error != ENOMEM;
}

static int by_address(const void *left, const void *right)
{
    const struct probe_target *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static int by_family(const void *left, const void *right)
{
    const struct probe_target *a = left, *b = right;
    return a->family != b->family ? (a->family > b->family) - (a->family < b->family) : by_address(a, b);
}

/* A function may have aliases, or match several names. Of aliases, only one has the name of the cold part. */
static void keep_each_once(struct probe_targets *targets)
{
    struct probe_target *items = targets->items;
    qsort(items, targets->count, sizeof *items, by_family);
    for (size_t first = 0, end = 0; first < targets->count; first = end) {
        bool has_parts = false;
        for (; end < targets->count && items[end].family == items[first].family; end++)
            has_parts |= items[end].kind != TARGET_FUNCTION;
        for (size_t index = first; has_parts && index < end; index++)
            items[index].family |= HAS_PARTS;
    }
    qsort(items, targets->count, sizeof *items, by_address);
    size_t kept = 1;
    for (size_t index = 1; index < targets->count; index++) {
        struct probe_target *last = &items[kept - 1];
        if (items[index].address != last->address) {
            items[kept++] = items[index];
            continue;
        }
        last->family = last->family & HAS_PARTS ? last->family : items[index].family;
    }
    targets->count = kept;
    qsort(items, kept, sizeof *items, by_family);
}

static bool search_module(struct search *search, uint32_t module, struct probe_targets *targets)
{
    for (size_t index = 0; index < search->base.name_count; index++)
        if (!search_for_name(&search->base.names[index], module, targets))
            return false;
    struct binary *binary = targets->count ? cache_binary(module) : NULL;
    if (!binary)
        return targets->count == 0;
    keep_each_once(targets);
    const char *refusal = refusal_of_module(binary);
    for (size_t index = 0; refusal && index < targets->count; index++)
        targets->items[index].refusal = refusal;
    return true;
}

static const struct probe_targets *add_module(struct search *search, uint32_t number)
{
    struct searched_module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    if (!search_module(search, number, &module->targets)) {
        free(module->targets.items);
        free(module);
        return NULL;
    }
    module->number = number;
    module->next = search->modules;
    search->modules = module;
    return &module->targets;
}

static const struct probe_targets *targets_in(struct probe_search *base, uint32_t number)
{
    struct search *search = (struct search *)base;
    for (const struct searched_module *module = search->modules; module; module = module->next)
        if (module->number == number)
            return &module->targets;
    cache_lock();
    const struct probe_targets *targets = add_module(search, number);
    cache_unlock();
    return targets;
}

/* ---- The list ---- */

/* Ends the list's first name, and returns the rest or NULL. A comma within brackets is part of a C++ name. */
static char *cut_name(char *list)
{
    char *at = list;
    for (int depth = 0; *at && (*at != ',' || depth > 0); at++)
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    char *rest = *at ? at + 1 : NULL;
    while (at > list && at[-1] == ' ')
        at--;
    *at = '\0';
    return rest;
}

static bool cut_list(struct search *search)
{
    struct probe_search *base = &search->base;
    for (char *name = search->list, *rest; name; name = rest) {
        name += strspn(name, " ");
        rest = cut_name(name);
        if (!ARRAY_RESERVE(base->names, search->name_capacity, base->name_count + 1))
            return false;
        if (*name)
            base->names[base->name_count++] = (struct probe_name){.text = name};
    }
    return true;
}

static void suggest_from(struct query *query, struct suggestions *suggestions)
{
    const struct symbol_table *table = binary_symbols(query->binary);
    for (size_t i = 0; i < table->sized.count; i++) {
        buffer_truncate(&query->candidate, 0);
        append_function_name(&query->candidate, symbol_table_name(table, table->sized.ranges[i].value), true);
        suggestions_offer(suggestions, query->name, buffer_text(&query->candidate), "");
    }
}

static char *compose_complaint(const struct search *search, const char *text)
{
    struct suggestions suggestions = {0};
    struct query query = parse_query(text, NULL);
    bool is_any_library = query.place_length && strcmp(query.name, "*") == 0;
    for (const struct searched_module *module = search->modules; module && !is_any_library; module = module->next) {
        query.binary = is_own_library(module->number) ? NULL : cache_binary(module->number);
        if (query.binary && (names_module(&query) || !path_is_system_library(query.binary->path)))
            suggest_from(&query, &suggestions);
    }
    struct buffer out = {0};
    buffer_printf(&out, "The probe \"%s\" matches no function of the code loaded so far", text);
    buffer_append_text(&out, suggestions.count ? "; "
                             : is_any_library  ? "."
                                               : ". It may be inlined everywhere, or stripped.");
    if (suggestions.count)
        suggestions_append(&out, &suggestions);
    buffer_free(&query.candidate);
    return buffer_take(&out);
}

static bool search_loaded(struct search *search)
{
    struct buffer list = {0};
    loaded_list(&list);
    const uint32_t *numbers = (const void *)list.data;
    bool ok = !list.failed;
    for (int wants_glibc = 0; wants_glibc < 2; wants_glibc++)
        for (size_t index = 0; ok && index < list.size / sizeof *numbers; index++)
            if (is_part_of_glibc(module_by_number(numbers[index])->path) == wants_glibc)
                ok = add_module(search, numbers[index]) != NULL;
    buffer_free(&list);
    return ok;
}

static bool judge_names(struct search *search)
{
    struct probe_search *base = &search->base;
    for (const struct searched_module *module = search->modules; module; module = module->next)
        base->awaits_libraries |= module->targets.count > 0 && module_may_unload(module->number);
    for (struct probe_name *name = base->names; name < base->names + base->name_count; name++) {
        bool is_open_ended = parse_query(name->text, NULL).is_pattern && strcmp(name->text, "*") != 0;
        base->awaits_libraries |= is_open_ended || !name->has_matched;
        if (!name->has_matched && !(name->complaint = compose_complaint(search, name->text)))
            return false;
    }
    return true;
}

prof_status symbols_open_probe_search(const char *list, struct probe_search **opened)
{
    prof_status status = libraries_load();
    if (status != PROF_OK)
        return status;
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return fail_no_memory();
    *opened = &search->base;
    search->base.targets_in = targets_in;
    cache_lock();
    cache_start_round();
    bool ok = (search->list = strdup(list)) && cut_list(search) && search_loaded(search) && judge_names(search);
    cache_end_round();
    cache_unlock();
    return ok ? PROF_OK : fail_no_memory();
}

void symbols_close_probe_search(struct probe_search *opened)
{
    struct search *search = (struct search *)opened;
    if (!search)
        return;
    for (struct searched_module *module = search->modules, *next; module; module = next) {
        next = module->next;
        free(module->targets.items);
        free(module);
    }
    for (size_t index = 0; index < opened->name_count; index++)
        free(opened->names[index].complaint);
    free(opened->names);
    free(search->list);
    free(search);
}
