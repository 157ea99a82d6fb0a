/* Output names: their % patterns, folders and extensions. */
#pragma once
#include "base/buffer.h"
#include "exporters/file.h"

/* Refuses a % that begins no pattern. */
prof_status file_name_check(const char *pattern);

bool file_name_uses(const char *pattern, char letter);

/* Whether it uses %p, %t or %n. */
bool file_name_varies(const char *pattern);

/* The path that a checked pattern stands for. The caller frees it. NULL if memory runs out. */
char *file_name_expand(const char *pattern, struct file_stamp stamp);

/* Appends a pattern that stands for exactly `text`. */
void file_name_append_literal(struct buffer *pattern, const char *text);

/* Appends the absolute form of `dir`, which may be NULL for the working folder. */
prof_status file_name_append_folder(struct buffer *path, const char *dir);

/* Drops repeated slashes and "./", so that one file has fewer spellings. */
void file_name_tidy(char *path);

/* The length without the whole extension, such as ".pb.gz". An ending that holds a pattern is no extension. */
size_t file_name_stem_length(const char *pattern);

/* A copy with ".%`letter`" before its extension. The caller frees it. NULL if memory runs out. */
char *file_name_with(const char *pattern, char letter);

/* Whether the pattern can stand for `name`. If so, `stamp` receives the pid and the number, where it has them. */
bool file_name_match(const char *pattern, const char *name, struct file_stamp *stamp);

/* The path with "latest" for everything from the first pattern to the last. The caller frees it. May be NULL. */
char *file_name_latest(const char *pattern);
