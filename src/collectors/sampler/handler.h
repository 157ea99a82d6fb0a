/* The signal handler that takes samples. */
#pragma once
#include <signal.h>

/* The most that it needs beyond the kernel's signal frame. */
#define HANDLER_STACK_BYTES 3072

void handle_sampling_signal(int number, siginfo_t *signal, void *context);
