#include <prof.h>

__attribute__((visibility("default"))) void enter_zone(void);

void enter_zone(void)
{
    PROFILE_ZONE(ZONE_NAME);
}
