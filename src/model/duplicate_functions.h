/*
 * One function may be in a profile several times: built into two libraries, or merged from two builds. A reader
 * that knows functions only by file and name would lose one of them, or count a call between them twice.
 */
#pragma once
#include "model/profile.h"

enum function_key {
    BY_FILE_AND_NAME,
    BY_FILE_LINE_AND_NAME,
};

/* A read-only view whose frames use only the first function with each key. It borrows from `profile`. */
prof_status duplicate_functions_join(const prof_profile *profile, enum function_key key, prof_profile *view);
void duplicate_functions_free(prof_profile *view);
