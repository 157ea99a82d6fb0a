/* Optimised, the first function's loop starts at its entry, and gcc makes a clone of the second. */
static volatile int left;

__attribute__((noinline)) static void drain(void)
{
    while (left > 0)
        left = left - 1;
}

__attribute__((noinline)) static void fill(int count, int unused)
{
    (void)unused;
    left = count;
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int round = 0; round < 10 * argc; round++) {
        fill(round, argc);
        drain();
    }
    return left;
}
