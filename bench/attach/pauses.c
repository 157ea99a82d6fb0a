/*
 * Measures the time that interrupts take from it. For each byte on standard input, it reads the clock for half a
 * second, and prints the percentage that went in pauses. Longer ones are another process's turn, and don't count.
 */
#include <stdio.h>

#include "runtime/clock.h"

#define SHORTEST_PAUSE_NS 500
#define LONGEST_PAUSE_NS 200000

/* About as much stack as a server has in use. */
#define STACK_BYTES 4096

int main(void)
{
    char frames[STACK_BYTES] = {0};
    __asm__ volatile("" : : "r"(frames) : "memory");
    while (getchar() != EOF) {
        uint64_t total_ns = 0, paused_ns = 0;
        for (uint64_t before_ns = clock_ns(CLOCK_MONOTONIC), now_ns; total_ns < NS_PER_S / 2; before_ns = now_ns) {
            now_ns = clock_ns(CLOCK_MONOTONIC);
            const uint64_t step_ns = now_ns - before_ns < LONGEST_PAUSE_NS ? now_ns - before_ns : 0;
            total_ns += step_ns;
            paused_ns += step_ns > SHORTEST_PAUSE_NS ? step_ns : 0;
        }
        printf("%f\n", 100.0 * (double)paused_ns / (double)total_ns);
        fflush(stdout);
    }
    return 0;
}
