#include "bodies.h"

uint64_t chain(uint64_t value, uint64_t steps)
{
    for (; steps > 0; steps--) {
        value = value * 2862933555777941757u + 3;
        value ^= value >> 29;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}
