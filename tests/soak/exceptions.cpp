#include <prof.h>
#include <stdexcept>

#include "tests/soak/soak.h"

[[gnu::noinline]] static void throw_from(uint32_t depth)
{
    PROFILE_LABEL("doing", "throwing");
    if (depth == 0)
        throw std::runtime_error("on purpose");
    if (depth < 100)
        throw_from(depth - 1);
}

void throw_and_catch()
{
    bool caught = false;
    try {
        throw_from(pick(4));
    } catch (const std::runtime_error &) {
        caught = true;
    }
    REQUIRE(caught);
}
