/* What the collector's two halves share. */
#pragma once
#include "collectors/collector.h"
#include "collectors/probes/harvest.h"
#include "collectors/probes/modules.h"

struct probe_recording {
    const struct collector_settings *settings;
    struct probe_set set;
    struct call_totals totals;
    uintptr_t thread; /* as in probe_control; 0 until the first resume */
    bool is_timed;
    uint32_t timeline_source;
    unsigned troubles;
    const char *why_untimed; /* although that was asked for; or NULL */
};

/* Sends the totals, and which functions had probes. */
void report_probes(const struct probe_recording *recording, const struct call_totals *totals, struct raw_sink *sink);
