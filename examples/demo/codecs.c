/* Traces stb's PNG and JPEG codecs. Built with -finstrument-functions, the same scope gives exact call counts. */
#include <math.h>
#include <prof.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>

#define WIDTH 800
#define HEIGHT 600
#define CHANNELS 3
#define JPEG_QUALITY 90

static unsigned char picture[HEIGHT][WIDTH][CHANNELS];

/* Ripples with a little grain, which compress much as a photograph does. */
static void paint(void)
{
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            for (int channel = 0; channel < CHANNELS; channel++) {
                double ripple = sin(hypot(x - 200 * channel, y - 300) / 25);
                picture[y][x][channel] = (unsigned char)(120 + 100 * ripple + (double)(random() % 8));
            }
}

static bool decode(const char *path)
{
    int width, height, channels;
    unsigned char *pixels = stbi_load(path, &width, &height, &channels, CHANNELS);
    bool decoded = pixels && width == WIDTH && height == HEIGHT;
    stbi_image_free(pixels);
    return decoded;
}

static bool round_trip_png(void)
{
    return stbi_write_png("ripples.png", WIDTH, HEIGHT, CHANNELS, picture, 0) && decode("ripples.png");
}

static bool round_trip_jpeg(void)
{
    return stbi_write_jpg("ripples.jpg", WIDTH, HEIGHT, CHANNELS, picture, JPEG_QUALITY) && decode("ripples.jpg");
}

int main(void)
{
    paint();
    PROFILE_SCOPE("stb.prof", .format = "text,html");
    if (round_trip_png() && round_trip_jpeg())
        return EXIT_SUCCESS;
    fputs("An image could not be written and read back\n", stderr);
    return EXIT_FAILURE;
}
