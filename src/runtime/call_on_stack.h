#pragma once

/* Calls `function` with the stack pointer at `top`, which is aligned to 16 bytes. Unwinders can pass. Signal-safe. */
void call_on_stack(void (*function)(void *argument), void *argument, void *top);
