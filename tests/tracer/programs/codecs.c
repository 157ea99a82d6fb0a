#include <prof.h>

#include "../codecs.h"

int main(void)
{
    return !PROFILE_CALL("out.folded", run_codecs());
}
