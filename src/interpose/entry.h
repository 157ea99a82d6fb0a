/*
 * Redirects a function at its entry, and so catches what the GOT doesn't: calls through an address that was stored
 * earlier, and calls from its own library. Other threads may be running it meanwhile. It stays redirected.
 */
#pragma once
#include <link.h>
#include <stdbool.h>

/*
 * For a function of at most three arguments. `*original`, unless that is NULL, receives a way to call it as it was,
 * before any call can reach the replacement. So does the replacement, as a fourth argument.
 *
 * Again, as for an alias, only sets `*original`. False if the code can't be changed or safely moved. Call it inside
 * loader_for_each, which keeps the module loaded and lets one thread in at a time.
 */
bool entry_redirect(const struct dl_phdr_info *module, void *function, void *replacement, void **original);

/* Whether a mapping there could keep the first stack from growing. */
bool is_in_way_of_stack(uintptr_t address);
