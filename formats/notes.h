/* The notes that a report shows: those that were recorded and still hold, and those that follow from its figures. */
#pragma once
#include "model/profile.h"

#define MAX_SHOWN_NOTES (MAX_NOTES + NOTE_TOPIC_COUNT)

/* The most serious come first. Fails only if memory runs out. The caller frees each text even then. */
bool notes_choose(const prof_profile *profile, char *texts[MAX_SHOWN_NOTES], size_t *count);

/* The note on functions that could not be probed names no more. */
#define REFUSALS_NAMED 5
