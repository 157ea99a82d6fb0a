/* The functions of the small libraries that the binding tests interpose and call through. */
#pragma once

/* defines.c */
int plain(int number);
int indirect(int number);  /* an IFUNC */
int versioned(int number); /* two versions of one code, and an older one that returns -1 */
int interposed(int number);
extern int (*plain_pointer)(int); /* an executable that uses it gets a copy relocation */

/* calls.c, which is built as a linked library and as a plugin */
struct answers {
    int call, table, indirect, middle_version, oldest_version, in_constructor;
};
struct answers ask(void);
