#include "symbols/names.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own, which clashes with glibc's */
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/pool.h"
#include "base/text.h"

/* The demangler refuses longer names, to bound its use of the stack. */
#define MANGLED_LENGTH_MAX (DEMANGLE_RECURSION_LIMIT / 2)

static bool is_clone_suffix(const char *dot)
{
    static const char *const suffixes[] = {"cold", "constprop",  "isra",   "part",       "lto_priv",
                                           "llvm", "localalias", "__uniq", "specialized"};
    size_t length = strcspn(dot + 1, ".@");
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
        if (strlen(suffixes[i]) == length && memcmp(dot + 1, suffixes[i], length) == 0)
            return true;
    return false;
}

size_t symbol_stem_length(const char *symbol)
{
    if (!*symbol)
        return 0;
    const char *end = symbol;
    do
        end += 1 + strcspn(end + 1, ".@");
    while (*end == '.' && !is_clone_suffix(end));
    return (size_t)(end - symbol);
}

bool is_mangled(const char *symbol)
{
    return symbol[0] == '_' && symbol[1] == 'Z';
}

static void append_piece(const char *piece, size_t length, void *out)
{
    buffer_append(out, piece, length);
}

void append_function_name(struct buffer *out, const char *symbol, bool with_parameters)
{
    size_t length = symbol_stem_length(symbol), size_before = out->size;
    if (is_mangled(symbol) && length <= MANGLED_LENGTH_MAX) {
        char stem[MANGLED_LENGTH_MAX + 1];
        *(char *)mempcpy(stem, symbol, length) = '\0';
        if (cplus_demangle_v3_callback(stem, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0), append_piece, out))
            return;
        buffer_truncate(out, size_before);
    }
    buffer_append(out, symbol, length);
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
