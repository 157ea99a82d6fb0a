/* Two clerks serve orders, under labels and zones. It prints how long they were in the zone "order", in nanoseconds. */
#include <prof.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define ORDERS 100 /* for each clerk */
#define ITEMS 50

static _Atomic long long order_ns;
static void *volatile basket;

PROF_NO_TRACE static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void price_item(void)
{
    for (volatile int step = 0; step < 10000; step++)
        continue;
}

__attribute__((noinline)) static void serve_order(int number)
{
    PROFILE_LABEL("kind", number % 4 ? "small" : "large \"gift\"");
    PROFILE_ZONE("order");
    long long began = now_ns();
    for (int item = 0; item < ITEMS; item++)
        price_item();
    {
        PROFILE_ZONE("pay");
        usleep(500);
    }
    order_ns += now_ns() - began;
}

static void *clerk(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (int number = 0; number < ORDERS; number++)
        serve_order(number);
    return NULL;
}

int main(int count, char **arguments)
{
    PROFILE_SCOPE(arguments[count - 1]);
    static char names[2][4] = {"ada", "bob"};
    pthread_t clerks[2];
    basket = malloc(8 << 20);
    for (int index = 0; index < 2; index++)
        pthread_create(&clerks[index], NULL, clerk, names[index]);
    for (int index = 0; index < 2; index++)
        pthread_join(clerks[index], NULL);
    free(basket);
    printf("%lld\n", order_ns);
    return 0;
}
