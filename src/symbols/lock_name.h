/* What reports call a lock. */
#pragma once
#include "base/buffer.h"
#include "runtime/code.h"

/*
 * Appends "queue_lock" for a global, "server+0x28" for a part of one, "libfoo.so+0x4040" for one without a symbol, and
 * the address of any other. Statics that share a name get their files too. False if memory runs out.
 */
bool append_lock_name(struct buffer *out, code_id lock);
