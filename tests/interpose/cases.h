#pragma once
#include "tests/support/support.h"

void add_thread_event_tests(Suite *suite);
void add_entry_tests(Suite *suite);
void add_exec_event_tests(Suite *suite);
void add_signal_guard_tests(Suite *suite);
void add_background_tests(Suite *suite);

/* How a child ended: its exit status, or 128 and the signal. */
int wait_for(pid_t child);
