/* The replacements for the allocator's functions. */
#pragma once
#include "interpose/interpose.h"
#include "interpose/namespaces.h"

/* The malloc family. */
#define STANDARD_HOOKS 12
extern const struct interposer standard_hooks[STANDARD_HOOKS];

/* Other ways into an allocator that is not libc's, which may bypass its malloc and free. */
#define EXTENSION_HOOKS 29
extern const struct interposer extension_hooks[EXTENSION_HOOKS];

#define MIMALLOC_HOOKS 25
extern const struct interposer mimalloc_hooks[MIMALLOC_HOOKS];

/* The malloc family of the namespaces that dlmopen makes. */
#define NAMESPACE_HOOKS 9
extern const struct namespace_interposer namespace_hooks[NAMESPACE_HOOKS];
