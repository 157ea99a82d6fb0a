/* The least that hooks can do to time a call: one bare reading of the processor's counter in each. */
#include "collectors/tracer/cpu.h"

void __cyg_profile_func_enter(void *function, void *call_site);
void __cyg_profile_func_exit(void *function, void *call_site) __attribute__((alias("__cyg_profile_func_enter")));

static volatile uint64_t last_reading;

void __cyg_profile_func_enter(void *function, void *call_site)
{
    (void)function;
    (void)call_site;
    last_reading = cpu_counter();
}
