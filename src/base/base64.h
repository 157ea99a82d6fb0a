/* Base64, as RFC 4648 has it. */
#pragma once
#include "base/buffer.h"

void buffer_append_base64(struct buffer *out, const void *data, size_t size);

/* Passes over blanks and line ends. False at any other character that is not of base64. */
bool buffer_append_from_base64(struct buffer *out, const char *text, size_t length);
