/*
 * Works in librados, which needs no cluster, and then idles while the last profiles are written. Prints its peak of
 * resident KiB, and what is resident at the end.
 */
#include <rados/librados.h>
#include <unistd.h>

#include "bench/peak.h"
#include "runtime/clock.h"

#define WORK_NS (3 * NS_PER_S)
#define IDLE_CPU_NS (20 * NS_PER_MS)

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
    for (uint64_t cpu_ns = 0; clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns > IDLE_CPU_NS; sleep(2))
        cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    printf("%ld %ld\n", peak_kib(), status_kib("VmRSS:"));
    return 0;
}
