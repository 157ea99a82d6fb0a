#include "model/notes.h"

#include <string.h>

/* Where notes on one topic can all be true at once, as those on two stripped libraries are. */
#define SEVERAL 3

/* Together they stay under MAX_NOTES. */
static const struct {
    const char *word;
    size_t most;
} topics[NOTE_TOPIC_COUNT] = {
    [NOTE_EMPTY] = {"empty", 1},
    [NOTE_SELECTION] = {"selection", 8},
    [NOTE_LOST] = {"lost", SEVERAL},
    [NOTE_UNSEEN] = {"unseen", SEVERAL},
    [NOTE_UNPROBED] = {"unprobed", 1},
    [NOTE_BIAS] = {"bias", 1},
    [NOTE_UNSAMPLED] = {"unsampled", 1},
    [NOTE_RATE] = {"rate", 1},
    [NOTE_FEW_SAMPLES] = {"few_samples", 1},
    [NOTE_WAITING] = {"waiting", 1},
    [NOTE_OVERFLOW] = {"overflow", 1},
    [NOTE_MERGE] = {"merge", SEVERAL},
    [NOTE_LIVE_HEAP] = {"live_heap", 2},
    [NOTE_HEAP_SAMPLES] = {"heap_samples", 1},
    [NOTE_NAMES] = {"names", SEVERAL},
    [NOTE_TRUNCATED] = {"truncated", 1},
    [NOTE_INFERRED] = {"inferred", 1},
    [NOTE_DURATIONS] = {"durations", SEVERAL},
    [NOTE_HOOK_COST] = {"hook_cost", 1},
    [NOTE_OTHER] = {"other", 20},
    [NOTE_HINT] = {"hint", 1},
};

const char *note_topic_word(enum note_topic topic)
{
    return topics[topic].word;
}

enum note_topic note_topic_by_word(const char *word)
{
    for (enum note_topic topic = 0; topic < NOTE_TOPIC_COUNT; topic++)
        if (strcmp(topics[topic].word, word) == 0)
            return topic;
    return NOTE_OTHER;
}

bool profile_has_note_on(const prof_profile *profile, enum note_topic topic)
{
    return memchr(profile->note_topics, (int)topic, profile->note_count) != NULL;
}

void profile_note_on(prof_profile *profile, enum note_topic topic, const char *text)
{
    const char *copy = profile_string(profile, text);
    size_t on_topic = 0, place = 0;
    for (size_t i = 0; i < profile->note_count; i++) {
        if (profile->notes[i] == copy)
            return;
        on_topic += profile->note_topics[i] == topic;
        place += profile->note_topics[i] <= topic;
    }
    if (!*copy || on_topic == topics[topic].most || profile->note_count == MAX_NOTES)
        return;
    for (size_t i = profile->note_count++; i > place; i--) {
        profile->notes[i] = profile->notes[i - 1];
        profile->note_topics[i] = profile->note_topics[i - 1];
    }
    profile->notes[place] = copy;
    profile->note_topics[place] = (uint8_t)topic;
}
