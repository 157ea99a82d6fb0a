#include <coroutine>

#include "prof.h"

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

static volatile int drain;

__attribute__((noinline)) void work()
{
    drain = 1;
}

__attribute__((noinline)) Task producer()
{
    for (;;) {
        work();
        co_await std::suspend_always();
    }
}

int main()
{
    PROFILE_SCOPE("out.folded");
    Task task = producer();
    for (int turn = 0; turn < 3; turn++)
        task.handle.resume();
    work();
    task.handle.destroy();
}
