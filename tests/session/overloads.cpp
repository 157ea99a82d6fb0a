/* C++ functions to focus on, whose names are not what a user types. */
extern "C" {
void first_work(unsigned ms);
void second_work(unsigned ms);
void run_overloads(void);
}

static volatile int calls; /* counted last, so that no call is a tail call */

__attribute__((noinline)) static void scale(int ms)
{
    first_work(static_cast<unsigned>(ms));
    calls = calls + 1;
}

__attribute__((noinline)) static void scale(double ms)
{
    second_work(static_cast<unsigned>(ms));
    calls = calls + 1;
}

__attribute__((noinline, abi_tag("v2"))) void tagged()
{
    second_work(30);
    calls = calls + 1;
}

void run_overloads(void)
{
    scale(30);
    scale(30.0);
    tagged();
}
