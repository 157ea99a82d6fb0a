#pragma once
#include <stdbool.h>

/* Encodes and decodes a picture as PNG, JPEG and TGA. */
bool run_codecs(void);
