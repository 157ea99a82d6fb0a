#include "app/outlet.h"

#include <errno.h>
#include <stdlib.h>

#include "exporters/file_name.h"

struct outlet {
    struct file_target target;
    bool is_child;
};

prof_status outlet_open(const struct settings *settings, bool is_child, struct outlet **opened)
{
    *opened = NULL;
    struct outlet *outlet = calloc(1, sizeof *outlet);
    if (!outlet)
        return fail_no_memory();
    outlet->is_child = is_child;
    struct buffer name = {0};
    file_name_append_literal(&name, program_invocation_short_name);
    buffer_append_text(&name, ".%p.pb.gz");
    const prof_options *options = &settings->options;
    struct file_request request = {options->output ? options->output : buffer_text(&name), options->dir,
                                   options->format, FILE_PRIVATE};
    prof_status status = file_target_open(&request, &outlet->target);
    buffer_free(&name);
    if (status == PROF_OK)
        *opened = outlet;
    else
        free(outlet);
    return status;
}

prof_status outlet_deliver(struct outlet *outlet, const prof_profile *profile)
{
    struct file_target *target = &outlet->target;
    prof_status status = outlet->is_child && !file_target_uses(target, 'p') ? file_target_add_pid(target) : PROF_OK;
    return status == PROF_OK ? file_target_write(target, profile, file_target_next_stamp(target)) : status;
}

prof_status outlet_deliver_draft(struct outlet *outlet, const prof_profile *profile)
{
    return outlet_deliver(outlet, profile);
}

void outlet_settle(struct outlet *outlet, uint64_t deadline_ns)
{
    (void)outlet;
    (void)deadline_ns;
}

void outlet_close(struct outlet *outlet, uint64_t deadline_ns)
{
    outlet_settle(outlet, deadline_ns);
    if (outlet)
        file_target_close(&outlet->target);
    free(outlet);
}

void outlet_after_fork(struct outlet *outlet)
{
    outlet->is_child = true;
}
