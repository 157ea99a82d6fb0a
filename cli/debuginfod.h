/* Asks the servers in DEBUGINFOD_URLS for a debug file. Only the command does so, never a profiled process. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Its path in debuginfod's cache, which the caller frees. NULL if there is no server or no file; it warns of a fault.
 */
char *fetch_from_debuginfod(const uint8_t *build_id, size_t size);
