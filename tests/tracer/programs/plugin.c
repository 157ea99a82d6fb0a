/* Built twice, with NAME set, so that different functions have the same address. */
void run(void);

static __attribute__((noinline)) void NAME(void)
{
    __asm__ volatile("");
}

void run(void)
{
    for (int call = 0; call < 100; call++)
        NAME();
}
