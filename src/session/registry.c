#include "session/registry.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/fnv.h"
#include "base/log.h"
#include "base/tally.h"
#include "model/profile.h"
#include "options/value.h"
#include "session/state.h"

#define MAX_SESSIONS 256
#define MAX_OPEN_RECORDERS 32

/* An array and not a hash table, because a forked child can walk it whatever another thread was doing to it. */
static _Atomic(struct session *) sessions[MAX_SESSIONS];
static atomic_size_t slots_used;

/* The sessions of this process's ancestors. Only their targets are still read. */
static struct session *inherited;

static struct buffer sought; /* the key of the last search; its memory is reused */
static uint64_t uses;
static struct tally forgotten;

#define FOR_EACH_SESSION(session)                       \
    for (size_t slot_ = 0; slot_ < slots_used; slot_++) \
        for (struct session * (session) = sessions[slot_]; (session); (session) = NULL)

static void append_string(struct buffer *key, const char *text)
{
    if (text)
        buffer_append(key, text, strlen(text) + 1);
}

/* An option that is not set adds nothing. */
static void append_option(struct buffer *key, const prof_options *options, const struct option_row *option)
{
    struct option_value value = value_load(options, option);
    if (!value.text && !value.number)
        return;
    uint64_t head[] = {option_id_of(option), value.number};
    buffer_append(key, head, sizeof head);
    append_string(key, value.text);
}

/* Everything but the working folder that decides a scope's settings. It holds no pointer: a library may be unloaded. */
static void make_key(struct buffer *key, const struct request *request, uint64_t generation)
{
    uint64_t head[] = {generation, (uint64_t)request->place->line, (uint64_t)request->place->names_output};
    if (key->failed)
        buffer_free(key);
    buffer_truncate(key, 0);
    buffer_append(key, head, sizeof head);
    append_string(key, request->place->file);
    append_string(key, request->place->function);
    FOR_EACH_OPTION(option) {
        if (option->group != GROUP_APP)
            append_option(key, &request->options, option);
    }
    for (char **variable = environ; variable && *variable; variable++) {
        const struct option_row *option = **variable == VARIABLE_PREFIX[0] ? option_of_assignment(*variable) : NULL;
        if (option && option->group != GROUP_APP)
            append_string(key, *variable);
    }
}

/* If that can't be told, going on loses nothing, while a fresh start would write over the earlier passes. */
static bool is_in_folder(const char *folder)
{
    static char working[PATH_MAX];
    return !folder || !getcwd(working, sizeof working) || strcmp(working, folder) == 0;
}

struct session *registry_find(const struct request *request, uint64_t generation)
{
    if (!request->place || request->options.result)
        return NULL;
    make_key(&sought, request, generation);
    FOR_EACH_SESSION(session) {
        if (!sought.failed && session->key.size == sought.size &&
            memcmp(session->key.data, sought.data, sought.size) == 0 && is_in_folder(session->working_folder)) {
            session->last_used = ++uses;
            return session;
        }
    }
    return NULL;
}

static struct session *longest_unused(bool with_open_recorder)
{
    struct session *oldest = NULL;
    FOR_EACH_SESSION(session) {
        bool qualifies = session->repeats && (session->recorder.is_open || !with_open_recorder);
        if (qualifies && (!oldest || session->last_used < oldest->last_used))
            oldest = session;
    }
    return oldest;
}

static void write_unwritten(struct session *session)
{
    if (session->has_unwritten)
        log_failure(session_write(session));
}

static uint64_t hash_of_key(const struct session *session)
{
    return hash_bytes(0, session->key.data, session->key.size);
}

/* At most two sessions don't repeat, so there is always one to forget. */
static size_t free_slot(void)
{
    for (;;) {
        for (size_t slot = 0; slot < MAX_SESSIONS; slot++)
            if (!sessions[slot])
                return slot;
        struct session *oldest = longest_unused(false);
        write_unwritten(oldest);
        tally_add(&forgotten, hash_of_key(oldest));
        registry_drop(oldest);
    }
}

/* A key begins with the config's generation, so a scope from before a change is never found again. */
static void drop_outdated(const struct session *newest)
{
    FOR_EACH_SESSION(session) {
        if (!session->repeats || session == state_running() || session == state_suspended() ||
            memcmp(session->key.data, newest->key.data, sizeof(uint64_t)) == 0)
            continue;
        write_unwritten(session);
        registry_drop(session);
    }
}

static bool depends_on_working_folder(const prof_options *options)
{
    return options->output[0] != '/' && strcmp(options->output, "-") != 0 && !(options->dir && options->dir[0] == '/');
}

static prof_status make_findable(struct session *session)
{
    buffer_append(&session->key, sought.data, sought.size);
    if (sought.failed || session->key.failed)
        return fail_no_memory();
    if (depends_on_working_folder(&session->settings.options) && !(session->working_folder = getcwd(NULL, 0)))
        return fail_no_memory();
    if (tally_has(&forgotten, hash_of_key(session))) {
        if (!(session->kept = profile_create()))
            return PROF_ERR_NOMEM;
        profile_note_on(session->kept, NOTE_LOST,
                        "Earlier passes are missing, because too many other scopes and outputs ran since. "
                        "Profile fewer at a time.");
    }
    return PROF_OK;
}

static prof_status avoid_inherited_files(struct session *session)
{
    if (file_target_uses(&session->target, 'p'))
        return PROF_OK;
    for (const struct session *parents = inherited; parents; parents = parents->next_inherited)
        if (file_targets_overlap(&parents->target, &session->target))
            return file_target_add_pid(&session->target);
    return PROF_OK;
}

prof_status registry_add(struct session *session)
{
    prof_status status = avoid_inherited_files(session);
    if (status == PROF_OK && session->repeats)
        status = make_findable(session);
    if (status != PROF_OK)
        return status;
    if (session->repeats)
        drop_outdated(session);
    session->last_used = ++uses;
    size_t slot = free_slot();
    if (slot >= slots_used)
        slots_used = slot + 1;
    sessions[slot] = session;
    return PROF_OK;
}

void registry_drop(struct session *session)
{
    recorder_close(&session->recorder);
    for (size_t slot = 0; slot < slots_used; slot++)
        if (sessions[slot] == session)
            sessions[slot] = NULL;
    if (state_wait_for_readers())
        session_free(session);
}

void registry_limit_open_recorders(void)
{
    if (recorders_open() >= MAX_OPEN_RECORDERS)
        log_failure(session_fold(longest_unused(true)));
}

void registry_supersede(const struct file_target *target, const struct session *writer)
{
    FOR_EACH_SESSION(session) {
        bool is_older = !writer || session->last_used < writer->last_used;
        if (session->has_unwritten && is_older && file_targets_overlap(&session->target, target))
            session->has_unwritten = false;
    }
}

/* Of two scopes with one file, the one that ran last wins in either order. */
void registry_write_all(void)
{
    FOR_EACH_SESSION(session) {
        if (session != state_running() && session != state_suspended())
            write_unwritten(session);
    }
}

void registry_close_all(void)
{
    FOR_EACH_SESSION(session)
        recorder_close(&session->recorder);
}

void registry_after_fork(bool was_in_use)
{
    if (was_in_use)
        sought = (struct buffer){0};
    FOR_EACH_SESSION(session) {
        recorder_abandon(&session->recorder);
        session->next_inherited = inherited;
        inherited = session;
    }
    for (size_t slot = 0; slot < slots_used; slot++)
        sessions[slot] = NULL;
    slots_used = 0;
}
