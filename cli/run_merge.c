#include "cli/run_merge.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/settings.h"
#include "base/io.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/result.h"
#include "cli/terminal.h"
#include "exporters/destination.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"
#include "formats/pprof/pprof.h"
#include "formats/values.h"
#include "runtime/clock.h"

/* Every process spends a little after its report, on ending. */
#define UNREPORTED_SHARE_THAT_MATTERS 0.15
#define UNREPORTED_NS_THAT_MATTER (50 * NS_PER_MS)

static prof_status redirect_output(const struct run_merge *merge, const struct settings *settings)
{
    struct buffer pattern = {0};
    file_name_append_literal(&pattern, merge->folder);
    buffer_append_char(&pattern, '/');
    file_name_append_literal(&pattern, merge->prefix);
    buffer_append_text(&pattern, "%p.pb.gz");
    bool is_set = !pattern.failed && setenv(option_table[OPTION_OUTPUT].variable, pattern.data, true) == 0 &&
                  setenv(option_table[OPTION_FORMAT].variable, "pprof", true) == 0;
    /* The format that they no longer see may be what turned it on. */
    if (is_set && settings->options.timeline == PROF_ON)
        is_set = setenv(option_table[OPTION_TIMELINE].variable, "true", true) == 0;
    buffer_free(&pattern);
    return is_set ? PROF_OK : fail_no_memory();
}

prof_status run_merge_open(struct run_merge *merge, const struct settings *settings, const char *program)
{
    *merge = (struct run_merge){0};
    if (settings->upload != UPLOAD_NONE)
        return fail(PROF_ERR_INVALID, "--merge writes one file at the end, and uploads nothing; add --upload none");
    prof_status status = result_open(settings, program, &merge->target);
    if (status != PROF_OK)
        return status;
    const struct output_file *file = &merge->target.files[0];
    char *path = file_name_expand(file->pattern, (struct file_stamp){getpid(), time(NULL), 1});
    if (path)
        merge->folder = file->is_stream ? realpath(".", NULL) : strndup(path, (size_t)folder_length(path));
    free(path);
    struct buffer prefix = {0};
    buffer_printf(&prefix, "%s" RUN_PART_MARK, program, getpid());
    merge->prefix = buffer_take(&prefix);
    return merge->folder && merge->prefix ? redirect_output(merge, settings) : fail_no_memory();
}

/* Returns whether it is a part that can go, once the whole is safe. The link to a series' latest file is one. */
static bool add_part(struct run_summary *summary, const char *path)
{
    struct stat file;
    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return true;
    struct buffer bytes = {0};
    prof_profile *profile;
    prof_status status = input_read(path, &bytes);
    if (status == PROF_OK)
        status = pprof_read(buffer_text(&bytes), bytes.size, path, &profile);
    buffer_free(&bytes);
    const size_t left_out_before = summary->left_out_count;
    if (status == PROF_OK)
        run_summary_add(summary, profile);
    else
        complain("%s. It is not in the merged profile", prof_last_error());
    return status == PROF_OK && summary->left_out_count == left_out_before;
}

static void add_unreported_parts(const struct run_merge *merge, struct run_summary *summary, const struct child *child,
                                 struct buffer *added)
{
    struct buffer names = {0};
    read_folder(merge->folder, &names);
    FOR_EACH_NAME(name, &names) {
        char *path =
            starts_with(name, merge->prefix) && ends_with(name, ".pb.gz") ? path_from(merge->folder, name) : NULL;
        struct stat file;
        /* An earlier run may have had this pid, and left a daemon. */
        bool is_new = path && lstat(path, &file) == 0 && timespec_ns(file.st_mtim) >= child->began_unix_ns;
        if (is_new && add_part(summary, path))
            buffer_append(added, path, strlen(path) + 1);
        free(path);
    }
    buffer_free(&names);
}

static void note_what_is_missing(prof_profile *total, const struct run_summary *summary,
                                 const struct settings *settings, const struct child *child)
{
    struct buffer notes[2] = {0};
    const uint64_t unreported_ns = child->cpu_ns > summary->cpu_ns ? child->cpu_ns - summary->cpu_ns : 0;
    if (unreported_ns > UNREPORTED_NS_THAT_MATTER && settings->children == PROF_ON &&
        (double)unreported_ns > UNREPORTED_SHARE_THAT_MATTERS * (double)child->cpu_ns)
        buffer_printf(&notes[0],
                      "%s of the command's %s of CPU time is not in this profile. It went to processes that %swere "
                      "killed, cleared their environment, or are statically linked or set-user-id.",
                      format_duration(unreported_ns).text, format_duration(child->cpu_ns).text,
                      settings->options.min_duration ? "ended within min_duration, " : "");
    if (summary->left_out_count > 0)
        buffer_printf(&notes[1], "%s profile%s could not be merged. %s.", format_count(summary->left_out_count).text,
                      plural(summary->left_out_count), summary->why_left_out ? summary->why_left_out : "Out of memory");
    for (struct buffer *note = notes; note < notes + 2; note++) {
        if (note->size > 0)
            complain("%s", note->data);
        profile_note_on(total, NOTE_LOST, buffer_text(note));
        buffer_free(note);
    }
}

/* A sum's heading adds up times that passed side by side. This is one run, of one command. */
static void describe_run(prof_profile *total, const struct child *child)
{
    total->heading.program = profile_string(total, path_file_name(child->words[0]));
    total->heading.pid = (uint32_t)child->pid;
    total->heading.elapsed_ns = child->elapsed_ns;
    total->heading.passes = 1;
}

int run_merge_finish(struct run_merge *merge, struct run_summary *summary, const struct settings *settings,
                     const struct child *child)
{
    struct buffer parts = {0};
    add_unreported_parts(merge, summary, child, &parts);
    prof_profile *total = run_summary_take_total(summary);
    int exit_status = EXIT_OK;
    if (total) {
        describe_run(total, child);
        note_what_is_missing(total, summary, settings, child);
        /* `make clean` may have taken it. */
        if (settings->origins[OPTION_DIR].kind > ORIGIN_DEFAULT)
            file_store_make_folder(merge->folder);
        exit_status = result_write(&merge->target, total);
    } else if (summary->file_count + summary->upload_count + summary->failure_count == 0) {
        run_summary_explain_silence(settings, child->status);
    }
    run_summary_print_files(summary);
    FOR_EACH_NAME(path, &parts)
        if (total && exit_status == EXIT_OK)
            unlink(path);
    buffer_free(&parts);
    prof_profile_free(total);
    return exit_status;
}

void run_merge_close(struct run_merge *merge)
{
    file_target_close(&merge->target);
    free(merge->folder);
    free(merge->prefix);
}
