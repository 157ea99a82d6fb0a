#include "tests/heap/allocating.h"

KEPT void churn(size_t count, size_t size)
{
    while (count-- > 0)
        free(malloc(size)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI): empty blocks count too */
}

KEPT void *extend(void *chain, size_t count, size_t size)
{
    while (count-- > 0) {
        void **link = malloc(size);
        *link = chain;
        chain = link;
    }
    return chain;
}

void release(void *chain)
{
    for (void *next; chain; chain = next) {
        next = *(void **)chain;
        free(chain);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("heap");
    add_lifetime_tests(add_case(suite, "lifetimes"));
    add_estimate_tests(add_case(suite, "estimates"));
    add_thread_tests(add_case(suite, "threads"));
    add_peak_tests(add_case(suite, "peaks"));
    return suite;
}
