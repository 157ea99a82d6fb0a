/* Gives a thread of ours a table of descriptors to itself: see runtime/descriptors.h. */
#pragma once
#include <stdbool.h>

/* The table that a new thread starts in. */
enum first_table {
    TABLE_OF_PROGRAM,
    TABLE_COPIED,  /* its own, with copies of the program's descriptors */
    TABLE_OF_OURS, /* that of another of our threads */
};

/* Calls `create`, which starts a thread and hands it `table` for own_table_create. */
void own_table_start_thread(void (*create)(enum first_table table, void *argument), void *argument);

/* On the new thread. False if it has to stay in the program's table. */
bool own_table_create(enum first_table table);
