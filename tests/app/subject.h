/* What the files of the subject share. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SAY(format, ...) dprintf(STDOUT_FILENO, format "\n", __VA_ARGS__)
#define REQUIRE(condition) ((condition) ? (void)0 : (SAY("failed %s: %m", #condition), abort()))

/* The words of subject_sandboxes.c. */
void sandbox(const char *kind);
void landlock(const char *writable_folder);
void leave_raw(const char *status);

/* The words of subject_descriptors.c. */
void use_lowest(const char *ms);
void lock_program(const char *unused);
void check_lock(const char *unused);
void open_pipe(const char *unused);
void check_pipe(const char *unused);
void redirect_errors(const char *path);
