/* stb's libraries are headers. This compiles their code, so that it gets the tracing hooks too. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_SIMD /* every SSE intrinsic would be traced as a call */
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
