#include "symbols/lock_name.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/profile.h"
#include "symbols/cache.h"
#include "symbols/names.h"

static void append_variable(struct buffer *out, struct binary *binary, uint64_t address)
{
    bool has_namesake;
    struct symbol variable = symbol_table_find_variable(binary_variables(binary), address, &has_namesake);
    if (!variable.name)
        buffer_append_text(out, path_file_name(binary->path));
    else if (has_namesake && *variable.file && !is_mangled(variable.name))
        buffer_printf(out, "%s:%s", variable.file, variable.name);
    else if (is_mangled(variable.name))
        append_function_name(out, variable.name, false);
    else
        buffer_append(out, variable.name, variable_stem_length(variable.name));
    if (address != variable.start)
        buffer_printf(out, "+0x%" PRIx64, address - variable.start);
}

bool append_lock_name(struct buffer *out, code_id lock)
{
    if (lock == CODE_OTHER_LOCKS) {
        buffer_append_text(out, OTHER_LOCKS_NAME);
    } else if (!module_by_number(code_module(lock))) {
        buffer_printf(out, "0x%" PRIx64, code_address(lock));
    } else {
        cache_lock();
        struct binary *binary = cache_binary(code_module(lock));
        if (binary)
            append_variable(out, binary, code_address(lock));
        out->failed |= !binary || binary_has_failed(binary);
        cache_unlock();
    }
    return !out->failed;
}
