/* The field numbers of pprof's profile.proto. Each *_FIELDS is one more than its message's highest. */
#pragma once

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION_TABLE,
    PROFILE_STRING,
    PROFILE_DROP_FRAMES,
    PROFILE_KEEP_FRAMES,
    PROFILE_TIME_NANOS,
    PROFILE_DURATION_NANOS,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,
    PROFILE_FIELDS,
    /* Ours: see timeline.h. */
    PROFILE_TIMELINE = 1000,
    PROFILE_TIMELINE_STACK
};

enum {
    TIMELINE_SLOW_NS = 1,
    TIMELINE_SLOW_COUNT,
    TIMELINE_NAMES,
    TIMELINE_EVENTS
};

enum {
    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT,
    VALUE_TYPE_FIELDS
};

enum {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL,
    /* Ours, which other readers skip: the root of the sum of the squared weights of its time samples, in nanoseconds.
     */
    SAMPLE_WEIGHT_NORM = 1000
};

enum {
    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER,
    LABEL_UNIT,
    LABEL_FIELDS
};

enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED,
    MAPPING_FIELDS
};

enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE,
    LOCATION_FIELDS
};

enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER,
    LINE_FIELDS
};

enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE,
    FUNCTION_START_LINE,
    FUNCTION_FIELDS
};

/* No code is at this address. It says that even the outermost line of the location was inlined. */
#define ADDRESS_ALL_INLINED 1u
