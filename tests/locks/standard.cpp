#include <mutex>
#include <shared_mutex>

#include "tests/locks/locking.h"

static std::mutex mutex;
static std::shared_mutex shared_mutex;

void take_std_mutex(void)
{
    mutex.lock();
}

void give_std_mutex(void)
{
    mutex.unlock();
}

void take_std_shared_mutex(void)
{
    shared_mutex.lock();
}

void give_std_shared_mutex(void)
{
    shared_mutex.unlock();
}

int wants_std_mutex(void)
{
    const std::lock_guard<std::mutex> guard(mutex);
    return 0;
}

int wants_std_shared_mutex(void)
{
    const std::shared_lock<std::shared_mutex> guard(shared_mutex);
    return 0;
}
