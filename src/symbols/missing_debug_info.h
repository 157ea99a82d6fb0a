/* Notes on the names and lines that a profile lacks, where that matters, each with its cure. */
#pragma once
#include "model/profile.h"
#include "symbols/binary.h"

/* Says if the binary's files could not be read. False if memory runs out, here and below. */
bool note_unread_files(prof_profile *profile, const struct binary *binary);

/* Whether a note is one of these, about the module at `path`. */
bool is_note_on_module(const char *text, const char *path);

/* Says which modules have much of their cost in code without names, or without lines. */
bool note_missing_debug_info(prof_profile *profile);
