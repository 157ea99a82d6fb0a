#include "symbols/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/pool.h"
#include "base/text.h"

static bool is_one_of(const char *dot, const char *const *suffixes, size_t count)
{
    size_t length = strcspn(dot + 1, ".@");
    for (size_t i = 0; i < count; i++)
        if (strlen(suffixes[i]) == length && memcmp(dot + 1, suffixes[i], length) == 0)
            return true;
    return false;
}

/* The bodies of coroutines and of OpenMP regions. */
static bool is_outlined_suffix(const char *dot)
{
    static const char *const suffixes[] = {"actor",   "destroy",    "resume",       "cleanup",
                                           "_omp_fn", "_omp_cpyfn", "omp_outlined", "omp_outlined_debug__"};
    return is_one_of(dot, suffixes, ARRAY_LENGTH(suffixes));
}

static bool is_clone_suffix(const char *dot)
{
    static const char *const suffixes[] = {"cold", "constprop",  "isra",   "part",       "lto_priv",
                                           "llvm", "localalias", "__uniq", "specialized"};
    return is_one_of(dot, suffixes, ARRAY_LENGTH(suffixes));
}

/* Rust's older mangling writes "::" as "..". */
static size_t stem_length(const char *symbol)
{
    if (!*symbol)
        return 0;
    const char *end = symbol;
    do
        end += 1 + strcspn(end + 1, ".@");
    while (*end == '.' && (end[-1] == '.' || !(is_clone_suffix(end) || is_outlined_suffix(end))));
    return (size_t)(end - symbol);
}

bool symbol_is_outlined(const char *symbol)
{
    for (const char *dot = symbol + stem_length(symbol); dot && *dot == '.'; dot = strchr(dot + 1, '.'))
        if (is_outlined_suffix(dot))
            return true;
    return false;
}

/* Before gcc 15, a coroutine's body takes a frame whose type holds the coroutine's own symbol: "18_Z8produceri.Frame".
 */
static void find_coroutine_symbol(const char *symbol, struct symbol_stem *stem)
{
    const char *end = memmem(symbol, stem->length, ".Frame", strlen(".Frame"));
    for (const char *digits = end; digits && digits-- > symbol;) {
        char *start;
        size_t length = is_digit(*digits) ? strtoul(digits, &start, 10) : 0;
        if (length > strlen(".Frame") && length == (size_t)(end - start) + strlen(".Frame")) {
            *stem = (struct symbol_stem){start, (size_t)(end - start)};
            return;
        }
    }
}

struct symbol_stem symbol_stem(const char *symbol)
{
    struct symbol_stem stem = {symbol, stem_length(symbol)};
    if (symbol[stem.length] == '.')
        find_coroutine_symbol(symbol, &stem);
    return stem;
}

size_t variable_stem_length(const char *symbol)
{
    size_t length = 0;
    while (symbol[length] && symbol[length] != '@' && !(symbol[length] == '.' && is_digit(symbol[length + 1])))
        length++;
    return length;
}

void append_function_name(struct buffer *out, const char *symbol, bool with_parameters)
{
    struct symbol_stem stem = symbol_stem(symbol);
    if (!demangle(out, stem.text, stem.length, with_parameters))
        buffer_append(out, stem.text, stem.length);
}

static const char *keep_draft(struct name_pool *pool)
{
    struct buffer *draft = &pool->draft;
    const char *name = draft->failed ? NULL : pool_bytes(&pool->names, buffer_text(draft), draft->size);
    buffer_truncate(draft, 0);
    pool->failed |= !name;
    return name ? name : "";
}

const char *name_pool_printf(struct name_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&pool->draft, format, arguments);
    va_end(arguments);
    return keep_draft(pool);
}

const char *name_pool_function_name(struct name_pool *pool, const char *symbol)
{
    append_function_name(&pool->draft, symbol, true);
    return keep_draft(pool);
}

static bool drop_last_step(struct buffer *path)
{
    const char *text = buffer_text(path), *step = path_file_name(text);
    if (!*step || strcmp(step, "..") == 0)
        return false;
    size_t start = (size_t)(step - text);
    buffer_truncate(path, start > 1 ? start - 1 : start);
    return true;
}

static void append_steps(struct buffer *out, const char *path)
{
    if (*path == '/')
        buffer_append_char(out, '/');
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 1 && path[0] == '.')
            continue;
        if (length == 2 && path[0] == '.' && path[1] == '.' && drop_last_step(out))
            continue;
        if (out->size && out->data[out->size - 1] != '/')
            buffer_append_char(out, '/');
        buffer_append(out, path, length);
    }
}

const char *name_pool_path(struct name_pool *pool, const char *folder, const char *path)
{
    if (folder && *path != '/')
        append_steps(&pool->draft, folder);
    append_steps(&pool->draft, path);
    return keep_draft(pool);
}

void name_pool_free(struct name_pool *pool)
{
    pool_free(&pool->names);
    buffer_free(&pool->draft);
}
