/* Recognises a stub of the procedure linkage table (PLT). x86_64.c and aarch64.c each supply it. */
#pragma once
#include <stdint.h>

#define PLT_STUB_BYTES 16

/* The GOT entry that a stub jumps through, or 0 if it is no stub. `code` holds the bytes that lie at `address`. */
uintptr_t plt_got_entry(const uint8_t code[PLT_STUB_BYTES], uintptr_t address);
