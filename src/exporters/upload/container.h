/* The container that this process is in, as Datadog's agent knows it, so that it can add the container's tags. */
#pragma once

/* Each is "" if it is unknown. Neither holds anything but letters, digits, '-' and '_'. */
struct container {
    char id[65];
    char entity[68];
};

/* `root` comes before /proc and /sys. */
struct container container_find(const char *root);
