#pragma once

/* mlockall, as if the profiler's memory were not there: it is neither made resident nor counted against the limit. */
int memory_lock_all(int flags, int (*real_mlockall)(int));
