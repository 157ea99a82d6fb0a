/* What collectors and the model both speak of. */
#pragma once

/* What a thread was doing. */
enum run_state {
    STATE_RUNNING,
    STATE_WAITING, /* asleep, or blocked on a lock or on I/O */
    STATE_QUEUED,  /* ready to run, but without a CPU */
    STATE_COUNT
};

/* What an event of the timeline is, and what its value means. Stored files depend on these numbers. */
enum timeline_kind {
    TIMELINE_SAMPLE,    /* a stack at one moment; the value is the time that it stands for */
    TIMELINE_COUNTER,   /* a reading, in bytes */
    TIMELINE_GAP,       /* events were dropped here, but for those during slow blocks. From here on, a duration */
    TIMELINE_LOCK_WAIT, /* of a stack */
    TIMELINE_PASS,      /* this and the rest are blocks, which can be slow */
    TIMELINE_ZONE,
    TIMELINE_LABEL,
    TIMELINE_CALL,
    TIMELINE_KINDS
};

/*
 * What a note is about, in the order of the reports: the gravest first. A profile keeps one note on a topic, the
 * first that it is given, unless model/notes.c says that the topic has several. A new topic needs a row there.
 */
enum note_topic {
    NOTE_EMPTY,        /* why there is nothing */
    NOTE_SELECTION,    /* which part of a profile this is */
    NOTE_LOST,         /* a part of the run is missing */
    NOTE_UNSEEN,       /* a kind of allocation, lock or call can't be seen, so a zero may be false */
    NOTE_UNPROBED,     /* a function that was named for a probe has no count */
    NOTE_BIAS,         /* time may be charged to the wrong code */
    NOTE_UNSAMPLED,    /* why there is time under [unsampled]; shown only while that has a share worth a note */
    NOTE_RATE,         /* the rate is as high as it will go; no other note then advises a higher hz */
    NOTE_FEW_SAMPLES,  /* of time */
    NOTE_WAITING,      /* waits are missing, or have no stacks */
    NOTE_OVERFLOW,     /* why there is cost under [overflow]; shown only while there is some */
    NOTE_MERGE,        /* what a sum of profiles got wrong, or had to assume */
    NOTE_LIVE_HEAP,    /* what the live figures mean, or lack */
    NOTE_HEAP_SAMPLES, /* too few of them */
    NOTE_NAMES,        /* names or lines are missing */
    NOTE_TRUNCATED,    /* stacks lack their outer frames */
    NOTE_INFERRED,     /* callers were inferred */
    NOTE_DURATIONS,    /* labels or percentiles are missing */
    NOTE_HOOK_COST,    /* tracing has distorted the times */
    NOTE_OTHER,        /* such as another profiler's comments */
    NOTE_HINT,         /* nothing is wrong; left out of a report that has enough notes */
    NOTE_TOPIC_COUNT
};
