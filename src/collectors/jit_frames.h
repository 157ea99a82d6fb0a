/* Tells the unwinder of the unwind data that JIT compilers register with libgcc. */
#pragma once

/* From now on. Code that was registered earlier is walked as if it had none. */
void jit_frames_watch(void);
