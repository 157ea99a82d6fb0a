/* stb's image codecs, as a real program with many short calls. */
#ifndef __clang_analyzer__ /* which would report on stb itself */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif
#define STBI_NO_SIMD /* gcc would trace each intrinsic as a function */
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include "codecs.h"

#define SIDE 256
#define CHANNELS 3

struct encoded {
    unsigned char bytes[2 * SIDE * SIDE * CHANNELS];
    size_t size;
};

static void append(void *context, void *bytes, int size)
{
    struct encoded *encoded = context;
    for (int index = 0; index < size && encoded->size < sizeof encoded->bytes; index++)
        encoded->bytes[encoded->size++] = ((unsigned char *)bytes)[index];
}

static bool decode(struct encoded *encoded)
{
    int width = 0, height = 0, channels;
    stbi_image_free(stbi_load_from_memory(encoded->bytes, (int)encoded->size, &width, &height, &channels, 0));
    encoded->size = 0;
    return width == SIDE && height == SIDE;
}

bool run_codecs(void)
{
    static unsigned char pixels[SIDE * SIDE * CHANNELS];
    static struct encoded encoded;
    for (unsigned index = 0, noise = 1; index < sizeof pixels; index++) {
        noise = noise * 1103515245 + 12345;
        pixels[index] = (unsigned char)(index / CHANNELS % SIDE * (index / CHANNELS / SIDE) / 64 + (noise >> 29));
    }
    return stbi_write_png_to_func(append, &encoded, SIDE, SIDE, CHANNELS, pixels, 0) && decode(&encoded) &&
           stbi_write_jpg_to_func(append, &encoded, SIDE, SIDE, CHANNELS, pixels, 90) && decode(&encoded) &&
           stbi_write_tga_to_func(append, &encoded, SIDE, SIDE, CHANNELS, pixels) && decode(&encoded);
}
