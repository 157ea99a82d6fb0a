#include <stdexcept>
#include <thread>

extern "C" void run_in_std_thread(void *(*function)(void *), void *argument)
{
    std::thread(function, argument).join();
}

extern "C" void throw_and_catch(void)
{
    try {
        throw std::runtime_error("thrown");
    } catch (const std::runtime_error &) {
        return;
    }
}
