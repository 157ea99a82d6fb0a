#include <cstdio>

struct Guard {
    ~Guard()
    {
        std::puts("destroyed");
    }
};

namespace shop
{
__attribute__((noinline)) void check(int count)
{
    Guard guard;
    if (count > 0)
        throw count;
}
} // namespace shop

int main(int argc, char **)
{
    try {
        shop::check(0);
        shop::check(argc);
    } catch (int) {
        std::puts("caught");
    }
}
