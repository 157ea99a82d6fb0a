/* Modules that come and go. The plugins lie beside the program. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "tests/unwind/walks/walks.h"

typedef void plugin_function(leaf_function *leaf);

static const char *path_of(const char *name)
{
    static char path[PATH_MAX + NAME_MAX];
    EXPECT(realpath("/proc/self/exe", path));
    snprintf(strrchr(path, '/'), NAME_MAX, "/%s.so", name);
    return path;
}

static plugin_function *load(const char *path, void **library)
{
    *library = dlopen(path, RTLD_NOW);
    EXPECT(*library);
    return (plugin_function *)dlsym(*library, "plugin_call");
}

static uint32_t walk_through(const char *path)
{
    void *library = NULL;
    plugin_function *call = load(path, &library);
    call(check_against_backtrace);
    call(check_as_blocked);
    uint32_t number = code_module(code_at((uintptr_t)call));
    EXPECT(number != MODULE_NONE && dlclose(library) == 0);
    EXPECT(code_at((uintptr_t)call) == (uintptr_t)call);
    return number;
}

/* Both builds get one name, and very likely one address and link_map. */
static void expect_builds_told_apart(const char *first, const char *second, bool has_build_id)
{
    char folder[PATH_MAX];
    EXPECT(getcwd(folder, sizeof folder));
    uint32_t numbers[20];
    for (size_t i = 0; i < 20; i++) {
        EXPECT(symlink(path_of(i % 2 ? second : first), "plugin.so") == 0);
        numbers[i] = walk_through("./plugin.so");
        EXPECT(unlink("plugin.so") == 0 && numbers[i] == numbers[i % 2]);
    }
    const struct code_module *module = module_by_number(numbers[0]);
    EXPECT(strcmp(module->path, "./plugin.so") == 0 && strcmp(module->directory, folder) == 0);
    EXPECT(numbers[0] != numbers[1] && (module->build_id_size > 0) == has_build_id);
}

TEST(library_in_anothers_place_has_its_own_number)
{
    expect_builds_told_apart("plugin-32-sha1", "plugin-96-sha1", true);
}

TEST(library_without_build_id_has_its_own_number)
{
    expect_builds_told_apart("plugin-32-none", "plugin-96-none", false);
}

TEST(executable_and_vdso_are_described)
{
    const struct code_module *program = module_by_number(code_module(code_at((uintptr_t)walk_through)));
    EXPECT(program->path[0] == '\0' && !program->directory && !program->vdso_image && program->first_seen_unix_ns > 0);
    EXPECT(code_address(code_at((uintptr_t)walk_through)) == (uintptr_t)walk_through - program->load_bias);
    uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
    EXPECT(vdso == 0 || module_by_number(code_module(code_at(vdso)))->vdso_image == (const void *)vdso);
    EXPECT(!module_by_number(MODULE_NONE) && !module_by_number(MODULE_MARKER));
}

#define RACERS 4
static pthread_barrier_t start_line;

static void *look_up(void *address)
{
    pthread_barrier_wait(&start_line);
    return (void *)code_at((uintptr_t)address);
}

TEST(racing_threads_agree_on_a_library)
{
    void *library = NULL;
    plugin_function *call = load(path_of("plugin-32-sha1"), &library);
    pthread_t threads[RACERS];
    pthread_barrier_init(&start_line, NULL, RACERS);
    for (size_t i = 0; i < RACERS; i++)
        EXPECT(pthread_create(&threads[i], NULL, look_up, (void *)call) == 0);
    for (size_t i = 0; i < RACERS; i++) {
        void *code = NULL;
        EXPECT(pthread_join(threads[i], &code) == 0 && (code_id)code == code_at((uintptr_t)call));
    }
}

static _Atomic uintptr_t loaded_code;
static atomic_bool is_done;

static void *load_and_unload(void *unused)
{
    for (int round = 0; round < 500; round++) {
        void *library = NULL;
        loaded_code = (uintptr_t)load(path_of(round % 2 ? "plugin-32-none" : "plugin-96-sha1"), &library);
        dlclose(library);
    }
    is_done = true;
    return unused;
}

TEST(blocked_walk_survives_unloading)
{
    pthread_t thread;
    uintptr_t stack[64] = {0};
    code_id frames[TRACE_MAX];
    EXPECT(pthread_create(&thread, NULL, load_and_unload, NULL) == 0);
    for (uintptr_t round = 0; !is_done; round++) {
        size_t depth = unwind_blocked(loaded_code + round % 16, (uintptr_t)stack, frames, TRACE_MAX);
        /*
         * A return address of zero is a fibre's first. A sanitizer's plugins have frame pointers, which may be found in
         * the real stack above.
         */
        EXPECT(depth == 1 || (depth == 2 && code_module(frames[1]) == MODULE_MARKER) || (IS_SANITIZED && depth > 2));
    }
    EXPECT(pthread_join(thread, NULL) == 0);
}
