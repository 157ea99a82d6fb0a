#include <string>

#include "tests/labels/labelling.h"

static void thrower(void)
{
    PROFILE_LABEL("inner", std::string("thrown").c_str());
    throw 1;
}

void catch_under_labels(void (*call)(void (*thrower)(void)), void (*after)(void))
{
    PROFILE_LABEL("outer", "caught");
    try {
        call(thrower);
    } catch (int) {
        after();
    }
}
