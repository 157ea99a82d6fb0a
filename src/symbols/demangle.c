#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own, which clashes with glibc's */
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "process/large_stack.h"

/* libiberty keeps all its work on the stack, and by default refuses longer symbols than this. */
#define SHORT_SYMBOL_LENGTH (DEMANGLE_RECURSION_LIMIT / 2)
#define STACK_SIZE_MAX ((size_t)1 << 30)

/* A symbol may refer to its own earlier parts, so that its name grows exponentially. */
#define NAME_LENGTH_MAX ((size_t)1 << 20)

struct demangling {
    const char *symbol;
    int options;
    struct buffer *out;
    size_t size_limit;
    jmp_buf too_long;
};

bool is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || (symbol[1] == 'R' && symbol[2] >= 'A' && symbol[2] <= 'Z'));
}

static void append_piece(const char *piece, size_t length, void *argument)
{
    struct demangling *demangling = argument;
    buffer_append(demangling->out, piece, length);
    if (demangling->out->failed || demangling->out->size > demangling->size_limit)
        longjmp(demangling->too_long, 1);
}

/* Rust goes first, since its older symbols are valid C++ too. */
static prof_status run_libiberty(void *argument)
{
    struct demangling *demangling = argument;
    if (setjmp(demangling->too_long))
        return PROF_ERR_INVALID;
    bool is_known = rust_demangle_callback(demangling->symbol, 0, append_piece, demangling) ||
                    cplus_demangle_v3_callback(demangling->symbol, demangling->options, append_piece, demangling);
    return is_known ? PROF_OK : PROF_ERR_INVALID;
}

/* It takes a frame and a few nodes for each letter, and copies each template ('I') for each template parameter ('T').
 */
static size_t stack_size_for(const char *symbol, size_t length)
{
    size_t templates = 0, parameters = 0;
    for (size_t i = 0; i < length; i++) {
        templates += symbol[i] == 'I';
        parameters += symbol[i] == 'T';
    }
    return 1024 * (2048 + length + templates * parameters / 16);
}

bool demangle(struct buffer *out, const char *symbol, size_t length, bool with_parameters)
{
    if (!is_mangled(symbol))
        return false;
    size_t size_before = out->size;
    char *copy = strndup(symbol, length);
    struct demangling demangling = {
        .symbol = copy,
        .options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (with_parameters ? DMGL_PARAMS : 0),
        .out = out,
        .size_limit = size_before + NAME_LENGTH_MAX,
    };
    prof_status status = PROF_ERR_INVALID;
    if (!copy)
        status = PROF_ERR_NOMEM;
    else if (length <= SHORT_SYMBOL_LENGTH)
        status = run_libiberty(&demangling);
    else if (stack_size_for(symbol, length) <= STACK_SIZE_MAX)
        status = on_own_stack(stack_size_for(symbol, length), run_libiberty, &demangling);
    free(copy);
    if (status != PROF_OK)
        buffer_truncate(out, size_before);
    out->failed |= status == PROF_ERR_NOMEM;
    return status == PROF_OK;
}
