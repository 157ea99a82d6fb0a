/* Traces stb's codecs into the file that it is given. */
#include <prof.h>

#include "tests/tracer/codecs.h"

int main(int count, char **arguments)
{
    PROFILE_SCOPE(arguments[count - 1]);
    return !run_codecs();
}
