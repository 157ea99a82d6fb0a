/* Interposes in the namespaces that the program makes with dlmopen, each of which has a C library of its own. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct namespace_interposer {
    const char *name;
    void *replacement; /* as for entry_redirect: its fourth argument is the function to pass on to */
};

/*
 * In each namespace, now and as the loader makes more, redirects the functions of the first library that defines the
 * first name. It serves one table, which must be static.
 */
void namespaces_interpose(const struct namespace_interposer *interposers, size_t count);

/* Whether calls in some namespace may have gone unseen. */
bool namespaces_were_missed(void);
