/* The topics of notes. */
#pragma once
#include "model/profile.h"

/* Its name in files. */
const char *note_topic_word(enum note_topic topic);

/* NOTE_OTHER for a word from a later release. */
enum note_topic note_topic_by_word(const char *word);

bool profile_has_note_on(const prof_profile *profile, enum note_topic topic);

/* The heading's engine_reason for `prof attach`, where advice on most options would be of no use. */
#define SAMPLED_FROM_OUTSIDE "from outside the process"
