/*
 * Works in librados, which needs no cluster, and then idles while the last profiles are written. Prints its peak of
 * resident KiB, and what is resident at the end.
 */
#include <rados/librados.h>
#include <unistd.h>

#include "bench/peak.h"
#include "runtime/clock.h"

#define WORK_NS (3 * NS_PER_S)
#define IDLE_SECONDS 3

static void configure_a_client(void)
{
    rados_t cluster;
    char value[64];
    if (rados_create(&cluster, NULL) != 0)
        exit(1);
    rados_conf_parse_env(cluster, NULL);
    rados_conf_set(cluster, "client_mount_timeout", "5");
    rados_conf_get(cluster, "client_mount_timeout", value, sizeof value);
    rados_shutdown(cluster);
}

int main(void)
{
    for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + WORK_NS; clock_ns(CLOCK_MONOTONIC) < end;)
        configure_a_client();
    sleep(IDLE_SECONDS);
    printf("%ld %ld\n", peak_kib(), status_kib("VmRSS:"));
    return 0;
}
