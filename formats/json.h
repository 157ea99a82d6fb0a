/*
 * Writes JSON that is safe inside a <script> element. Commas are inserted automatically. `key` names the member of an
 * object, and is NULL in an array.
 */
#pragma once
#include <stdint.h>

#include "base/buffer.h"

/* The bracket is one of "{[" or "}]". */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);

/* Puts the next value on a line of its own. */
void json_new_line(struct buffer *out);

void json_number(struct buffer *out, const char *key, uint64_t value);
void json_real(struct buffer *out, const char *key, double value); /* null unless it is finite */
void json_bool(struct buffer *out, const char *key, bool value);
void json_string(struct buffer *out, const char *key, const char *text);
void json_bytes(struct buffer *out, const char *key, const char *text, size_t length);
