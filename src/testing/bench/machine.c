#include "testing/bench/machine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/pool.h"
#include "base/text.h"
#include "formats/json.h"

#define FIRST_CPU "/sys/devices/system/cpu/cpu0/"
#define FACT_SIZE 256

/* Empty if unknown. */
struct fact {
    char text[FACT_SIZE];
};

/* The first line that starts with `key`, after its colon; or the file's first line, for a key of "". */
static struct fact read_fact(const char *path, const char *key)
{
    struct fact fact = {{0}};
    FILE *file = fopen(path, "re");
    if (!file)
        return fact;
    char line[FACT_SIZE];
    while (fgets(line, sizeof line, file)) {
        if (starts_with(line, key)) {
            const char *value = line + strlen(key);
            value += strspn(value, " \t:");
            memcpy(fact.text, value, strcspn(value, "\n"));
            break;
        }
    }
    fclose(file);
    return fact;
}

static uint64_t number_in(struct fact fact)
{
    return strtoull(fact.text, NULL, 10);
}

/* Text from outside need not be UTF-8. */
static void append_text(struct buffer *out, const char *key, const char *text)
{
    struct pool *pool = NULL;
    const char *clean = pool_text(&pool, text, strlen(text));
    if (clean && *clean)
        json_string(out, key, clean);
    pool_free(&pool);
}

static void append_date(struct buffer *out)
{
    char date[sizeof "2000-01-01T00:00:00+00:00"];
    time_t now = time(NULL);
    struct tm parts;
    if (gmtime_r(&now, &parts) && strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S+00:00", &parts))
        json_string(out, "date", date);
}

static struct fact cache_fact(unsigned index, const char *name)
{
    char path[FACT_SIZE];
    snprintf(path, sizeof path, FIRST_CPU "cache/index%u/%s", index, name);
    return read_fact(path, "");
}

/* A mask in hex digits, with commas. */
static uint64_t count_cpus(struct fact mask)
{
    uint64_t count = 0;
    for (const char *digit = mask.text; *digit; digit++)
        count += (uint64_t)__builtin_popcountl(strtoul((char[]){*digit, '\0'}, NULL, 16));
    return count;
}

static void append_caches(struct buffer *out)
{
    json_open(out, "caches", '[');
    for (unsigned index = 0; number_in(cache_fact(index, "size")) > 0; index++) {
        json_open(out, NULL, '{');
        append_text(out, "type", cache_fact(index, "type").text);
        json_number(out, "level", number_in(cache_fact(index, "level")));
        json_number(out, "size", number_in(cache_fact(index, "size")) * 1024); /* always in K */
        json_number(out, "num_sharing", count_cpus(cache_fact(index, "shared_cpu_map")));
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void append_speed(struct buffer *out)
{
    uint64_t mhz = number_in(read_fact(FIRST_CPU "cpufreq/cpuinfo_max_freq", "")) / 1000;
    mhz = mhz ? mhz : number_in(read_fact("/proc/cpuinfo", "cpu MHz"));
    if (mhz)
        json_number(out, "mhz_per_cpu", mhz);
    struct fact governor = read_fact(FIRST_CPU "cpufreq/scaling_governor", "");
    json_bool(out, "cpu_scaling_enabled", governor.text[0] && strcmp(governor.text, "performance") != 0);
}

static void append_load(struct buffer *out)
{
    double load[3];
    json_open(out, "load_avg", '[');
    for (int i = 0, count = getloadavg(load, 3); i < count; i++)
        json_real(out, NULL, load[i]);
    json_close(out, ']');
}

void machine_append_context(struct buffer *out)
{
    append_date(out);
    struct utsname system;
    if (uname(&system) == 0)
        append_text(out, "host_name", system.nodename);
    append_text(out, "executable", program_invocation_name);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    if (cpus > 0)
        json_number(out, "num_cpus", (uint64_t)cpus);
    append_speed(out);
    append_caches(out);
    append_load(out);
}

/* An ARM kernel gives only a part number. */
void machine_append_cpu_model(struct buffer *out)
{
    struct fact model = read_fact("/proc/cpuinfo", "model name");
    append_text(out, "cpu_model", (model.text[0] ? model : read_fact("/proc/cpuinfo", "CPU part")).text);
}

void machine_append_architecture(struct buffer *out)
{
    struct utsname system;
    if (uname(&system) == 0)
        append_text(out, "architecture", system.machine);
}
