/* From text to cJSON's tree, with errors that say where. */
#pragma once
#include <cJSON.h>

#include "base/error.h"

/* Accepts the bare NaN and Infinity that Google Benchmark writes: they become values that are not numbers. */
prof_status json_text_parse(const char *text, size_t size, cJSON **root);
