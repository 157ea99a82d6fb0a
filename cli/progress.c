#include "cli/progress.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/io.h"

#define CLEAR_LINE "\r\033[K"
#define ROOM_FOR_THE_REST 20 /* of a line, beside the step */

static struct {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    pthread_t thread;
    bool running;
    char step[200];
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};

/* A line that wrapped could not be taken away. */
static void draw(unsigned seconds)
{
    struct winsize window = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
    int room = columns > ROOM_FOR_THE_REST ? columns - ROOM_FOR_THE_REST : 0;
    dprintf(STDERR_FILENO, CLEAR_LINE "prof: %.*s (%u s)", room, progress.step, seconds);
}

static void *show_progress(void *unused)
{
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    next.tv_sec++;
    unsigned seconds = 0;
    pthread_mutex_lock(&progress.lock);
    while (progress.running) {
        if (pthread_cond_clockwait(&progress.ended, &progress.lock, CLOCK_MONOTONIC, &next) == ETIMEDOUT) {
            draw(++seconds);
            next.tv_sec++;
        }
    }
    pthread_mutex_unlock(&progress.lock);
    if (seconds > 0)
        dprintf(STDERR_FILENO, CLEAR_LINE);
    return unused;
}

void progress_step(const char *format, ...)
{
    if (!is_capable_terminal(STDERR_FILENO))
        return;
    pthread_mutex_lock(&progress.lock);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(progress.step, sizeof progress.step, format, arguments);
    va_end(arguments);
    for (char *character = progress.step; *character; character++) {
        if (is_control_character(*character))
            *character = '?';
    }
    if (!progress.running)
        progress.running = pthread_create(&progress.thread, NULL, show_progress, NULL) == 0;
    pthread_mutex_unlock(&progress.lock);
}

void progress_end(void)
{
    pthread_mutex_lock(&progress.lock);
    bool was_running = progress.running;
    progress.running = false;
    pthread_cond_signal(&progress.ended);
    pthread_mutex_unlock(&progress.lock);
    if (was_running)
        pthread_join(progress.thread, NULL);
}
