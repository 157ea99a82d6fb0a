#include "collectors/probes/modules.h"

#include <stdlib.h>
#include <sys/single_threaded.h>

#include "base/buffer.h"
#include "base/dynamic_tables.h"
#include "base/loader.h"
#include "collectors/probes/code_space.h"
#include "interpose/interpose.h"
#include "interpose/module_edit.h"
#include "process/fence.h"
#include "unwind/mapping.h"
#include "unwind/modules.h"
#include "unwind/unwind.h"

/* A fork, a dlopen or an exception may have to wait for each walk of the modules. */
#define TARGETS_IN_ONE_WALK 64

#define WAS_UNLOADED "its library was unloaded"

struct loaded {
    uint32_t number; /* MODULE_NONE while dlopen is still at work on it */
    struct dl_phdr_info info;
};

static uintptr_t first_address(const struct dl_phdr_info *info)
{
    return info->dlpi_addr + find_segment(info, PT_LOAD, NULL)->p_vaddr;
}

static int list_module(struct dl_phdr_info *info, size_t size, void *list)
{
    (void)size;
    if (find_segment(info, PT_LOAD, NULL))
        buffer_append(list, &(struct loaded){code_module(code_at(first_address(info))), *info}, sizeof(struct loaded));
    return 0;
}

static int read_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = info->dlpi_adds;
    return 1;
}

/* It may have been unloaded, and another put in its place. */
static bool is_there(const struct probed_module *module)
{
    uint64_t address = module->targets->items[0].address;
    return code_at(module->info.dlpi_addr + address) == CODE_ID(module->number, address);
}

static bool is_described_by(const struct probed_module *module, const struct dl_phdr_info *info)
{
    return module->targets->count > 0 && module->info.dlpi_addr == info->dlpi_addr &&
           module->info.dlpi_phdr == info->dlpi_phdr && is_there(module);
}

/* ---- Preparing ---- */

static void prepare_family(struct probed_module *module, bool is_timed, size_t first, size_t end)
{
    const struct probe_target *targets = module->targets->items;
    bool has_whole = false;
    for (size_t index = first; index < end; index++)
        has_whole |= targets[index].kind == TARGET_FUNCTION;
    for (size_t index = first; index < end; index++) {
        const struct probe_target *target = &targets[index];
        struct probe *probe = &module->probes[index];
        struct function_code code = {&module->info, module->targets, target, &targets[first], &targets[end], is_timed};
        if (target->kind != TARGET_COLD && !(probe->refusal = target->refusal))
            probe->refusal = site_prepare(&code, CODE_ID(module->number, target->address), &probe->site);
        if (!probe->site)
            continue;
        probe->site->has_whole = has_whole && target->kind == TARGET_PART;
        probe->site->needs_return_address |= target->needs_return_address;
        probe->site->tells_of_libraries |= module->role == ROLE_TELL_OF_LIBRARIES;
    }
}

struct preparation {
    struct probed_module *module;
    bool is_timed;
    size_t done;
};

static int prepare_some(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct preparation *work = argument;
    if (!is_described_by(work->module, info))
        return 0;
    const struct probe_targets *targets = work->module->targets;
    for (size_t enough = work->done + TARGETS_IN_ONE_WALK; work->done < targets->count && work->done < enough;) {
        size_t first = work->done;
        while (work->done < targets->count && targets->items[work->done].family == targets->items[first].family)
            work->done++;
        prepare_family(work->module, work->is_timed, first, work->done);
    }
    return 1;
}

static void prepare_and_add(struct probe_set *set, struct probed_module *module)
{
    struct preparation work = {module, set->is_timed, 0};
    while (work.done < module->targets->count && loader_for_each(prepare_some, &work))
        continue;
    for (; work.done < module->targets->count; work.done++)
        module->probes[work.done].refusal = WAS_UNLOADED;
    module->next = set->modules;
    set->modules = module;
}

/* No core may jump to a stub before it can see the stub's code. */
static void publish_stubs(void)
{
    if (code_space_seal() && !__libc_single_threaded)
        fence_all_threads();
}

static struct probed_module *create_module(struct probe_set *set, const struct loaded *loaded, size_t target_count)
{
    struct probed_module *module = calloc(1, sizeof *module + target_count * sizeof *module->probes);
    set->failed |= !module;
    if (module) {
        module->number = loaded->number;
        module->info = loaded->info;
    }
    return module;
}

static void add_if_new(struct probe_set *set, const struct loaded *loaded)
{
    for (const struct probed_module *known = set->modules; known; known = known->next)
        if (known->role == ROLE_COUNT && known->number == loaded->number &&
            known->info.dlpi_addr == loaded->info.dlpi_addr)
            return;
    const struct probe_targets *targets = set->search->targets_in(set->search, loaded->number);
    set->failed |= !targets;
    struct probed_module *module = targets && targets->count ? create_module(set, loaded, targets->count) : NULL;
    if (module) {
        module->targets = targets;
        prepare_and_add(set, module);
    }
}

static uint64_t count_loads(void)
{
    uint64_t loads = 0;
    loader_for_each(read_loads, &loads);
    return loads;
}

bool probe_set_is_outdated(const struct probe_set *set)
{
    return count_loads() != set->loads;
}

void probe_set_update(struct probe_set *set)
{
    uint64_t loads = count_loads();
    struct buffer list = {0};
    loader_for_each(list_module, &list);
    set->failed |= list.failed;
    const struct loaded *modules = (const void *)list.data;
    for (size_t index = 0; index < list.size / sizeof *modules; index++) {
        if (modules[index].number != MODULE_NONE)
            add_if_new(set, &modules[index]);
        else
            loads = 0;
    }
    set->loads = loads;
    buffer_free(&list);
    publish_stubs();
}

struct hook {
    uintptr_t address;
    struct loaded loaded;
};

static int find_hook(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct hook *hook = argument;
    hook->loaded = (struct loaded){code_module(code_at(hook->address)), *info};
    return module_holds(info, hook->address, 1, PF_X);
}

const char *probe_set_add_hook(struct probe_set *set, const char *function, enum probe_role role)
{
    struct hook hook = {.address = (uintptr_t)find_definition(function).address};
    uintptr_t start, end;
    if (!hook.address || !unwind_function_range(hook.address, &start, &end) || !loader_for_each(find_hook, &hook))
        return "the C library lacks it";
    struct probed_module *module = create_module(set, &hook.loaded, 1);
    if (!module)
        return "memory ran out";
    module->role = role;
    module->own_target = (struct probe_target){.address = hook.address - hook.loaded.info.dlpi_addr,
                                               .size = end - hook.address,
                                               .room = end - hook.address,
                                               .needs_return_address = role == ROLE_RESTORE_RETURN_ADDRESS};
    module->own_targets = (struct probe_targets){.items = &module->own_target, .count = 1};
    module->targets = &module->own_targets;
    prepare_and_add(set, module);
    publish_stubs();
    return module->probes[0].refusal;
}

/* ---- Putting in and taking out ---- */

static void switch_module(struct probed_module *module, struct module_edit *edit, bool on)
{
    for (struct probe *probe = module->probes; probe < module->probes + module->targets->count; probe++) {
        if (probe->site && on && module->role == ROLE_COUNT)
            probe->site->is_counted = true;
        if (probe->site && on && module->role == ROLE_RESTORE_RETURN_ADDRESS)
            probe->site->is_kept = true;
        const char *failure = probe->site ? site_switch(edit, probe->site, on) : NULL;
        if (failure && on)
            probe->refusal = failure;
    }
}

struct switching {
    struct probe_set *set;
    bool on;
};

static int switch_in_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct switching *switching = argument;
    struct module_edit edit = {.info = info};
    for (struct probed_module *module = switching->set->modules; module; module = module->next)
        if (is_described_by(module, info))
            switch_module(module, &edit, switching->on);
    module_edit_finish(&edit);
    return 0;
}

void probe_set_switch(struct probe_set *set, bool on)
{
    loader_for_each(switch_in_module, &(struct switching){set, on});
}

void probe_set_remove_guards(struct probe_set *set)
{
    for (struct probed_module *module = set->modules; module; module = module->next)
        if (module->role == ROLE_RESTORE_RETURN_ADDRESS && module->probes[0].site)
            module->probes[0].site->is_kept = false;
    probe_set_switch(set, false);
}

void probe_set_remove_after_fork(struct probe_set *set)
{
    /* After a fork in the middle of a dlclose, the loader still lists a library that is no longer mapped. */
    const bool may_be_half_closed = loader_is_stuck();
    for (struct probed_module *module = set->modules; module; module = module->next) {
        struct module_edit edit = {.info = &module->info};
        if (!(may_be_half_closed && module_may_unload(module->number)) && is_there(module))
            switch_module(module, &edit, false);
        module_edit_finish(&edit);
    }
}

void probe_set_free(struct probe_set *set)
{
    for (struct probed_module *module = set->modules, *next; module; module = next) {
        next = module->next;
        free(module);
    }
}
