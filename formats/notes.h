/* The notes that a report shows: those that were recorded and still hold, and those that follow from its figures. */
#pragma once
#include "model/profile.h"

#define MAX_SHOWN_NOTES (MAX_NOTES + NOTE_TOPIC_COUNT)

/* The gravest come first. The caller frees each text, even after a failure, which is a lack of memory. */
bool notes_choose(const prof_profile *profile, char *texts[MAX_SHOWN_NOTES], size_t *count);
