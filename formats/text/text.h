/* The report for people. */
#pragma once
#include "base/buffer.h"
#include "model/diff.h"

enum text_sort {
    SORT_DEFAULT, /* own cost */
    SORT_SELF,
    SORT_TOTAL,
    SORT_CALLS, /* or samples, where there are no calls */
    SORT_NAME,
};

#define TEXT_NO_LIMIT SIZE_MAX

/* Zero is the default of each. */
struct text_options {
    enum text_sort sort;
    size_t limit;         /* rows in each table */
    const char *metric;   /* a name: report this one alone. By default the profile's default leads, and all follow */
    const char *function; /* report only this function: its callers, its callees and its lines */
    bool colour;
    bool full_names; /* don't shorten long C++ names */
    bool appendix;   /* end with the functions that the first table had no room for */
    bool all;        /* in a diff, also the changes that noise can explain */
};

/* "self" or "tottime", "total" or "cumtime", "calls", "name". PROF_ERR_INVALID, with the valid words, for others. */
prof_status text_parse_sort(const char *word, enum text_sort *sort);

prof_status text_report(const prof_profile *profile, const struct text_options *options, struct buffer *out);

/* What grew and what shrank. For the option `function`, the diff must come from diff_build_calls. */
prof_status text_diff(const struct diff *diff, const struct text_options *options, struct buffer *out);

/* The writer for the table of formats. It includes the appendix, since the file may be the only copy. */
prof_status text_write(const prof_profile *profile, struct buffer *out);
bool text_recognises(const void *bytes, size_t size);
