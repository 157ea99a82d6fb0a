/* Follows prctl(PR_SET_TSC), after which a thread crashes if it reads the processor's counter. Only x86-64 has it. */
#pragma once

/* Before the first reading of a clock. Sets counter_is_forbidden if the caller has done so, or when any thread does. */
void counter_events_watch(void);

struct counter_listener {
    void (*losing)(void); /* on a thread that is about to lose the counter */
};

/* Registers a listener permanently. They are called in the order in which they were first registered. */
void counter_events_listen(const struct counter_listener *listener);

/* For a thread of ours, which inherits its creator's setting, and runs libraries that read clocks. */
void counter_allow_own_thread(void);
