/* Reports a longjmp, in any of its forms, just before it is made. */
#pragma once
#include <stdint.h>

/* Gets the stack pointer that the jump will restore. It may be called from a signal handler. */
typedef void jump_listener(uintptr_t stack_pointer);

/*
 * Registers the one listener, permanently. Does nothing where libc can't be patched, or its jump buffers are not
 * understood.
 */
void jumps_listen(jump_listener *listener);
