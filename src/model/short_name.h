/* A demangled name can run to thousands of characters. These give the part by which people know it. */
#pragma once
#include <stddef.h>

/* Each result points into the room given, or is the name itself: one that isn't C++'s or Rust's is never changed. */
struct name_room {
    char text[256];
};

/* Without return type, template arguments and parameters: "std::vector::push_back". */
const char *name_bare(const char *name, struct name_room *room);

/* With its template arguments only: "scale<float>". */
const char *name_with_arguments(const char *name, struct name_room *room);

/* The length of the tag at `text`, such as "[abi:cxx11]" or "[line 12:9]", which users may leave out. 0 if none. */
size_t name_tag_length(const char *text);

/* For a table's row: the whole name if that is short, or else the longer of those two that is. */
const char *name_short(const char *name, struct name_room *room);
