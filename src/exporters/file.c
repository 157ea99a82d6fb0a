#include "exporters/file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fnv.h"
#include "base/tally.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"
#include "formats/list.h"

static struct tally sequences;

static prof_status append_folder(struct buffer *pattern, const struct file_request *request)
{
    struct buffer folder = {0};
    prof_status status = file_name_append_folder(&folder, request->dir);
    if (status == PROF_OK && request->dir && request->policy != FILE_UNTRIED)
        status = file_store_make_folder(folder.data);
    file_name_append_literal(pattern, buffer_text(&folder));
    buffer_free(&folder);
    return status;
}

static prof_status add_file(struct file_target *target, const struct format *format, struct buffer *pattern)
{
    char *text = buffer_take(pattern);
    if (!text)
        return fail_no_memory();
    file_name_tidy(text);
    target->files[target->count++] = (struct output_file){.format = format, .pattern = text};
    return PROF_OK;
}

static prof_status add_first_file(struct file_target *target, const struct file_request *request,
                                  const struct format *format)
{
    struct buffer pattern = {0};
    bool relative = request->output[0] != '/' && strcmp(request->output, "-") != 0;
    prof_status status = relative ? append_folder(&pattern, request) : PROF_OK;
    buffer_append_text(&pattern, request->output);
    if (status == PROF_OK)
        status = add_file(target, format, &pattern);
    buffer_free(&pattern);
    return status;
}

static prof_status add_further_file(struct file_target *target, const struct format *format)
{
    const struct output_file *first = &target->files[0];
    struct buffer pattern = {0};
    buffer_append(&pattern, first->pattern, file_name_stem_length(first->pattern));
    buffer_append_text(&pattern, format->extensions[0]);
    prof_status status = add_file(target, format, &pattern);
    if (status == PROF_OK && strcmp(target->files[target->count - 1].pattern, first->pattern) == 0)
        return fail(PROF_ERR_INVALID, "The formats %s and %s would both go to \"%s\": put %s first in the list",
                    first->format->name, format->name, first->pattern, format->name);
    return status;
}

static prof_status check_last_file(struct file_target *target, size_t format_count)
{
    struct file_stamp stamp = {.pid = getpid(), .time = time(NULL), .sequence = 1};
    struct output_file *file = &target->files[target->count - 1];
    char *path = file_name_expand(file->pattern, stamp);
    if (!path)
        return fail_no_memory();
    prof_status status = file_store_check(path, target->policy, &file->is_stream);
    if (status == PROF_OK && file->is_stream && target->count == 1 && format_count > 1)
        status = fail(PROF_ERR_INVALID, "The output \"%s\" takes only one format: for several, name a file", path);
    free(path);
    return status;
}

static prof_status add_files(struct file_target *target, const struct file_request *request,
                             const struct format_list *list)
{
    prof_status status = PROF_OK;
    for (size_t index = 0; index < list->count && status == PROF_OK; index++) {
        const struct format *format = list->items[index];
        status = index == 0 ? add_first_file(target, request, format) : add_further_file(target, format);
        if (status == PROF_OK && target->policy != FILE_UNTRIED)
            status = check_last_file(target, list->count);
    }
    return status;
}

prof_status file_target_open(const struct file_request *request, struct file_target *target)
{
    *target = (struct file_target){.policy = request->policy};
    if (!request->output || !request->output[0])
        return fail(PROF_ERR_INVALID, "The output has no name: give a path, or \"-\" for standard output");
    struct format_list list = {.items = {formats_for_path(request->output)}, .count = 1};
    prof_status status = file_name_check(request->output);
    if (status == PROF_OK && request->format)
        status = format_list_parse(request->format, &list);
    if (status == PROF_OK)
        status = add_files(target, request, &list);
    if (status != PROF_OK)
        file_target_close(target);
    return status;
}

void file_target_close(struct file_target *target)
{
    for (size_t index = 0; index < target->count; index++) {
        free(target->files[index].pattern);
        free(target->files[index].rescue);
    }
    target->count = 0;
}

struct file_stamp file_target_next_stamp(const struct file_target *target)
{
    struct file_stamp stamp = {.pid = getpid(), .time = time(NULL)};
    if (!file_target_uses(target, 'n'))
        return stamp;
    uint64_t process = file_target_uses(target, 'p') ? (uint64_t)stamp.pid : 0;
    stamp.sequence = tally_add(&sequences, hash_text(process, target->files[0].pattern));
    return stamp;
}

static prof_status write_file(struct output_file *file, enum file_policy policy, const prof_profile *profile,
                              struct file_stamp stamp)
{
    struct buffer bytes = {0};
    char *path = file_name_expand(file->pattern, stamp);
    if (!path)
        return fail_no_memory();
    prof_status status = file->format->write(profile, &bytes);
    if (status == PROF_OK) {
        status = file_store(path, policy, &bytes);
        if (status != PROF_OK && policy == FILE_RESCUED)
            file_store_rescue(path, &bytes, &file->rescue);
    }
    buffer_free(&bytes);
    free(path);
    return status;
}

prof_status file_target_write(struct file_target *target, const prof_profile *profile, struct file_stamp stamp)
{
    prof_status first_failure = PROF_OK;
    struct buffer errors = {0};
    for (size_t index = 0; index < target->count; index++) {
        prof_status status = write_file(&target->files[index], target->policy, profile, stamp);
        if (status == PROF_OK)
            continue;
        buffer_printf(&errors, "%s%s", errors.size ? ". " : "", prof_last_error());
        first_failure = first_failure == PROF_OK ? status : first_failure;
    }
    if (first_failure != PROF_OK && !errors.failed)
        set_error("%s", buffer_text(&errors));
    buffer_free(&errors);
    return first_failure;
}

bool file_target_uses(const struct file_target *target, char letter)
{
    return target->count > 0 && file_name_uses(target->files[0].pattern, letter);
}

bool file_targets_overlap(const struct file_target *one, const struct file_target *other)
{
    for (size_t left = 0; left < one->count; left++)
        for (size_t right = 0; right < other->count; right++)
            if (!one->files[left].is_stream && strcmp(one->files[left].pattern, other->files[right].pattern) == 0)
                return true;
    return false;
}

prof_status file_target_rename(struct file_target *target, const char *stem)
{
    struct buffer patterns[FORMAT_COUNT] = {0};
    bool has_failed = false;
    for (size_t index = 0; index < target->count; index++) {
        const struct output_file *file = &target->files[index];
        const char *slash = strrchr(file->pattern, '/');
        buffer_append(&patterns[index], file->pattern, slash ? (size_t)(slash + 1 - file->pattern) : 0);
        file_name_append_literal(&patterns[index], stem);
        buffer_append_text(&patterns[index], file->format->extensions[0]);
        has_failed |= patterns[index].failed;
    }
    for (size_t index = 0; index < target->count; index++) {
        if (!has_failed) {
            free(target->files[index].pattern);
            target->files[index].pattern = buffer_take(&patterns[index]);
        }
        buffer_free(&patterns[index]);
    }
    return has_failed ? fail_no_memory() : PROF_OK;
}

prof_status file_target_add_pid(struct file_target *target)
{
    for (struct output_file *file = target->files; file < target->files + target->count; file++) {
        if (file->is_stream)
            continue;
        char *text = file_name_with(file->pattern, 'p');
        if (!text)
            return fail_no_memory();
        free(file->pattern);
        file->pattern = text;
    }
    return PROF_OK;
}
