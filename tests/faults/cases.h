#pragma once
#include "tests/faults/sweep.h"
#include "tests/support/support.h"
#include "tests/support/work.h"

void add_session_tests(TCase *tests);
void add_control_tests(TCase *tests);
void add_file_tests(TCase *tests);

/* The `prof` command's main. */
int command_main(int count, char **arguments);

/* NULL if the file is missing. One that can't be read back ends the trial. */
prof_profile *load_if_present(const char *path);
