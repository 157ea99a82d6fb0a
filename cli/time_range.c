#include "cli/time_range.h"

#include <time.h>

#include "base/text.h"
#include "base/units.h"
#include "formats/values.h"
#include "model/timeline_work.h"
#include "options/quantity.h"

const struct flag from_flag = {"from", .placeholder = "TIME",
                               .help = "only the timeline from then on: 1.5s, or 14:03:20"};
const struct flag to_flag = {"to", .placeholder = "TIME", .help = "only the timeline until then"};
const struct flag slow_flag = {"slow", .help = "only the work inside slow blocks"};

bool has_timeline_flags(const struct arguments *arguments)
{
    return flag_value(arguments, &from_flag) || flag_value(arguments, &to_flag) || flag_value(arguments, &slow_flag);
}

/* "14:03", "14:03:20.5" or "2026-01-31 14:03:20", in local time unless "UTC" or "Z" follows. */
struct clock_time {
    struct tm parts;
    uint64_t fraction_ns;
    bool has_date, is_utc;
};

static bool parse_clock_time(const char *text, struct clock_time *time)
{
    const char *after_date = strptime(text, "%Y-%m-%d", &time->parts);
    time->has_date = after_date != NULL;
    text = strptime(after_date ? after_date + (*after_date == 'T') : text, " %H:%M", &time->parts);
    if (text && *text == ':')
        text = strptime(text, ":%S", &time->parts);
    if (!text)
        return false;
    if (*text == '.')
        for (uint64_t place = NS_PER_S / 10; is_digit(*++text); place /= 10)
            time->fraction_ns += place * (uint64_t)(*text - '0');
    struct word zone = word_of(text);
    time->is_utc = word_is(zone, "Z") || word_is(zone, "UTC");
    return time->is_utc || zone.length == 0;
}

static uint64_t on_day(struct clock_time time, time_t day)
{
    struct tm date;
    (time.is_utc ? gmtime_r : localtime_r)(&day, &date);
    if (!time.has_date)
        time.parts.tm_year = date.tm_year, time.parts.tm_mon = date.tm_mon, time.parts.tm_mday = date.tm_mday;
    time.parts.tm_isdst = -1;
    time_t seconds = (time.is_utc ? timegm : mktime)(&time.parts);
    return seconds > 0 ? (uint64_t)seconds * NS_PER_S + time.fraction_ns : 0;
}

/* A time of day is on the day of the start, or on the next if the profile passes midnight and that is nearer. */
static prof_status read_time(const struct arguments *arguments, const struct flag *flag, struct time_range whole,
                             uint64_t *ns)
{
    const char *text = flag_value(arguments, flag);
    struct clock_time time = {0};
    uint64_t offset = 0;
    if (!text)
        return PROF_OK;
    if (strcmp(text, "0") == 0 || quantity_parse(QUANTITY_DURATION, word_of(text), &offset)) {
        *ns = add_capped(whole.from_ns, offset);
        return PROF_OK;
    }
    if (!parse_clock_time(text, &time))
        return fail(PROF_ERR_INVALID,
                    "--%s is a duration from the start, such as 1.5s, or a time of day, such as 14:03:20 or '14:03:20 "
                    "UTC', not '%s'",
                    flag->name, text);
    time_t first_day = (time_t)(whole.from_ns / NS_PER_S);
    uint64_t today = on_day(time, first_day), tomorrow = on_day(time, first_day + 24 * 3600);
    *ns = today < whole.from_ns && tomorrow < whole.to_ns + (whole.from_ns - today) ? tomorrow : today;
    return PROF_OK;
}

static prof_status check_range(const prof_profile *profile, struct time_range range, struct time_range whole)
{
    if (range.from_ns >= range.to_ns)
        return fail(PROF_ERR_INVALID, "--from must be before --to");
    if (range.from_ns > whole.to_ns || range.to_ns <= whole.from_ns)
        return fail(PROF_ERR_INVALID, "The range is outside the timeline, which lasts %s, from %s to %s",
                    format_duration(whole.to_ns - whole.from_ns).text, format_time_of_day(whole.from_ns).text,
                    format_time_of_day(whole.to_ns).text);
    prof_metric shown = profile->metric_count ? profile->metrics[profile->default_metric].id : PROF_METRIC_TIME;
    if (!timeline_has_metric(profile, shown))
        return fail(PROF_ERR_INVALID,
                    "The metric %s exists only as a total, and not on the timeline; choose another with --metric",
                    profile->metrics[profile->default_metric].name);
    return PROF_OK;
}

prof_status select_from_timeline(const struct arguments *arguments, prof_profile **profile)
{
    bool only_slow = flag_value(arguments, &slow_flag) != NULL;
    if (only_slow && !(*profile)->timeline.slow_ns)
        return fail(PROF_ERR_INVALID, "--slow needs a profile that was recorded with slow=DURATION");
    if (!(*profile)->timeline.is_recorded)
        return fail(PROF_ERR_INVALID, "--from and --to need a timeline; record the profile with timeline=true");
    struct time_range whole = timeline_extent(*profile), range = {0, UINT64_MAX};
    prof_status status = read_time(arguments, &from_flag, whole, &range.from_ns);
    if (status == PROF_OK)
        status = read_time(arguments, &to_flag, whole, &range.to_ns);
    prof_profile *part;
    if (status != PROF_OK || (status = check_range(*profile, range, whole)) != PROF_OK ||
        (status = timeline_select(*profile, range, only_slow, &part)) != PROF_OK)
        return status;
    prof_profile_free(*profile);
    *profile = part;
    return PROF_OK;
}
