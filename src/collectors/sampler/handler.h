/* The signal handler that takes samples. */
#pragma once
#include <signal.h>

void handle_sampling_signal(int number, siginfo_t *signal, void *context);
