/* The replacements for the functions that take or release a mutex or a read-write lock. */
#pragma once
#include "interpose/interpose.h"

#define LOCK_HOOKS 20
extern const struct interposer lock_hooks[LOCK_HOOKS];
