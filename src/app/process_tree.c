#include "app/process_tree.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/settings.h"
#include "base/array.h"
#include "base/fnv.h"
#include "base/text.h"
#include "runtime/clock.h"
#include "runtime/sandbox.h"

#define SANDBOX_MARK '!'

static uint64_t key_of(const char *config_path)
{
    const char *parts[] = {config_path, secure_getenv(option_table[OPTION_OUTPUT].variable),
                           secure_getenv(option_table[OPTION_DIR].variable)};
    uint64_t key = 0;
    for (size_t index = 0; index < sizeof parts / sizeof *parts; index++)
        key = hash_text(hash_bytes(key, &index, sizeof index), parts[index] ? parts[index] : "");
    return key;
}

static bool take_number(const char **text, uint64_t *number)
{
    char *end;
    *number = strtoull(*text, &end, 16);
    *text = end + 1;
    return *end == ':';
}

/* The variable as this program has set it. Seeing that again means a second start, and not an exec. */
static const char *announced;

static bool is_own(const char *text)
{
    return announced && strcmp(text, announced + strlen(PROCESS_TREE_VARIABLE "=")) == 0;
}

void process_tree_find(const char *config_path, struct process_tree *tree)
{
    *tree = (struct process_tree){.key = key_of(config_path)};
    const char *text = secure_getenv(PROCESS_TREE_VARIABLE);
    bool was_own = text && is_own(text);
    uint64_t key, root;
    tree->is_inherited = text && take_number(&text, &key) && key == tree->key && take_number(&text, &root) &&
                         take_number(&text, &tree->began_ns) && !(was_own && root == (uint64_t)getpid());
    if (tree->is_inherited) {
        tree->root = (pid_t)root;
        tree->folder = text[0] == '/' ? strdup(text) : NULL;
    } else {
        tree->root = getpid();
        tree->began_ns = clock_ns(CLOCK_REALTIME_COARSE);
        tree->folder = getcwd(NULL, 0);
    }
}

/* What has been in the environment is never freed. Remembering it tells leak checkers so. */
static void **kept;
static size_t kept_count, kept_capacity;

/* process_tree_announce has made room. */
static void keep_for_good(void *block)
{
    kept[kept_count++] = block;
}

/* Not putenv: bash has one of its own, which must not run before its main. Other threads may be reading, too. */
static prof_status put_variable(char *assignment)
{
    size_t count = 0;
    for (; environ && environ[count]; count++) {
        if (starts_with(environ[count], PROCESS_TREE_VARIABLE "=")) {
            environ[count] = assignment;
            return PROF_OK;
        }
    }
    char **variables = calloc(count + 2, sizeof *variables);
    if (!variables)
        return fail_no_memory();
    for (size_t index = 0; index < count; index++)
        variables[index] = environ[index];
    variables[count] = assignment;
    keep_for_good(variables);
    __atomic_store_n(&environ, variables, __ATOMIC_RELEASE);
    return PROF_OK;
}

prof_status process_tree_announce(const struct process_tree *tree)
{
    if (tree->is_inherited)
        return PROF_OK;
    if (!ARRAY_RESERVE(kept, kept_capacity, kept_count + 2))
        return fail_no_memory();
    struct buffer text = {0};
    buffer_printf(&text, PROCESS_TREE_VARIABLE "=%" PRIx64 ":%x:%" PRIx64 ":%s", tree->key, (unsigned)tree->root,
                  tree->began_ns, tree->folder ? tree->folder : "");
    char *assignment = buffer_take(&text);
    prof_status status = assignment ? put_variable(assignment) : fail_no_memory();
    if (status != PROF_OK) {
        free(assignment);
        return status;
    }
    announced = assignment;
    keep_for_good(assignment);
    return PROF_OK;
}

/* In place, so that it reaches the program's copies of the list of variables too. */
void process_tree_mark_sandboxed(void)
{
    char *text = secure_getenv(PROCESS_TREE_VARIABLE);
    if (text && text[0])
        text[0] = SANDBOX_MARK;
}

bool process_tree_inherit_sandbox(void)
{
    const char *text = secure_getenv(PROCESS_TREE_VARIABLE);
    if (text && text[0] == SANDBOX_MARK)
        sandbox_has_closed = true;
    return is_sandboxed();
}

bool process_tree_is_child(const struct process_tree *tree)
{
    return tree->root != getpid();
}

bool process_tree_has_used_output(const struct process_tree *tree, const struct settings *settings)
{
    const prof_options *options = &settings->options;
    char *path = tree->is_inherited && options->output ? path_from(options->dir, options->output) : NULL;
    struct stat file;
    bool used = path && lstat(path, &file) == 0 && S_ISREG(file.st_mode) && timespec_ns(file.st_mtim) >= tree->began_ns;
    free(path);
    return used;
}

void process_tree_free(struct process_tree *tree)
{
    char *folder = tree->folder;
    *tree = (struct process_tree){0};
    free(folder);
}
