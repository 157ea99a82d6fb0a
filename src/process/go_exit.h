/* Go's runtime ends the process with a bare exit_group system call, which no exit handler or interposer sees. */
#pragma once

/*
 * If the executable holds Go's runtime.exit, has it call `before_exit` first, with every signal blocked. Call it while
 * the runtime starts.
 */
void go_exit_watch(void (*before_exit)(void));
