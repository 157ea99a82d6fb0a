#include "tests/heap/operators.h"

#include <new>
#include <vector>

#include "tests/support/work.h"

static void *volatile block;

/* Twelve pairs of 64 bytes, so that every form of delete is used. */
KEPT void by_new(void)
{
    const std::align_val_t aligned{64};
    operator delete(block = operator new(64));
    operator delete(block = operator new(64), 64);
    operator delete(block = operator new(64, std::nothrow), std::nothrow);
    operator delete(block = operator new(64, aligned), aligned);
    operator delete(block = operator new(64, aligned), 64, aligned);
    operator delete(block = operator new(64, aligned, std::nothrow), aligned, std::nothrow);
    operator delete[](block = operator new[](64));
    operator delete[](block = operator new[](64), 64);
    operator delete[](block = operator new[](64, std::nothrow), std::nothrow);
    operator delete[](block = operator new[](64, aligned), aligned);
    operator delete[](block = operator new[](64, aligned), 64, aligned);
    operator delete[](block = operator new[](64, aligned, std::nothrow), aligned, std::nothrow);
}

KEPT void by_new_kept(void)
{
    block = new char[300];
}

KEPT void by_vector(void)
{
    std::vector<int> numbers(250);
    block = numbers.data();
}
