/*
 * A server whose workers each serve a socket. A request is a label around 100 us of work, and one in 5,000 stutters.
 * The environment decides whether it is profiled app-wide. For each line of input it serves a thousand requests, and
 * prints the CPU time that the whole process took for them, with the profiler's threads.
 *
 * usage: server [STEPS_PER_MS]   Without the argument, it prints the one that suits this machine.
 */
#include <prof.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "runtime/clock.h"
#include "tests/support/work.h"

#define WORKERS 4
#define PIPELINE 8 /* requests that a client sends at once */

static int sockets[WORKERS][2];

static KEPT void handle(uint64_t number)
{
    static const char *const routes[] = {"/", "/search", "/cart/checkout", "/account/orders"};
    PROFILE_LABEL("route", routes[number % 4]);
    COMPUTE_US(100);
    if (number % 5000 == 4999)
        nap_ns(30 * NS_PER_MS);
}

static void *serve(void *argument)
{
    int connection = *(int *)argument;
    char request;
    for (uint64_t number = 0; read(connection, &request, 1) == 1; number++) {
        handle(number);
        if (write(connection, &request, 1) != 1)
            abort();
    }
    return NULL;
}

static void send_requests(uint64_t count)
{
    char batch[PIPELINE] = {0};
    for (uint64_t sent = 0; sent < count; sent += PIPELINE) {
        for (int worker = 0; worker < WORKERS; worker++)
            if (write(sockets[worker][0], batch, PIPELINE) != PIPELINE)
                abort();
        for (int worker = 0; worker < WORKERS; worker++)
            if (recv(sockets[worker][0], batch, PIPELINE, MSG_WAITALL) != PIPELINE)
                abort();
    }
}

int main(int count, char **arguments)
{
    if (count != 2)
        return printf("%lu\n", steps_per_ms) < 0;
    steps_per_ms = strtoull(arguments[1], NULL, 10);
    if (prof_app_start(NULL) != PROF_OK)
        return 1;
    pthread_t workers[WORKERS];
    for (int worker = 0; worker < WORKERS; worker++)
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[worker]) != 0 ||
            pthread_create(&workers[worker], NULL, serve, &sockets[worker][1]) != 0)
            return 1;
    while (getchar() == '\n') {
        uint64_t began = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        send_requests(1024 / WORKERS);
        printf("%lu\n", clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began);
        fflush(stdout);
    }
    return 0;
}
