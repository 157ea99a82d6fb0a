/* Reads .debug_frame for the unwinder, which runs in signal handlers and can't open files. */
#pragma once

/* For the modules that have been loaded since the last call, with the cache's lock held. A failure is passed over. */
void debug_frames_load(void);
