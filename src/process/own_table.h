/* Gives a thread of ours a table of descriptors to itself: see runtime/descriptors.h. */
#pragma once
#include <stdbool.h>

/* False where the kernel or a container refuses it. Then the thread stays in the program's table. */
bool own_table_create(void);
