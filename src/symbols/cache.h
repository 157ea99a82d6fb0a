/* The binaries that the process has read, kept from one session to the next. Hold the lock to use any of them. */
#pragma once
#include "symbols/binary.h"

void cache_lock(void);
void cache_unlock(void);

/* Starts a round of look-ups. A binary is checked against its files once in each round that uses it. */
void cache_start_round(void);

/* Frees what large debug information took to read. */
void cache_release_if_large(void);

/* The same, and lets go of all else that must not last until the next round. */
void cache_end_round(void);

/* Valid until the next round or the unlock. NULL if memory runs out. */
struct binary *cache_binary(uint32_t module);
