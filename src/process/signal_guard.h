/*
 * A thread that blocks our signal can have one pending. This keeps the program from meeting it: sigwait and signalfd
 * don't take it, and the masks of sigsuspend, ppoll, pselect and epoll_pwait don't let it in to cause EINTR.
 *
 * sigwait still gets the same signal when kill, raise, sigqueue or a socket sent it.
 */
#pragma once

/*
 * Guards `number` in place of the signal guarded before. Call it with our handler installed: the guard stands down
 * while the signal has any other. Does nothing where libc can't be patched.
 */
void signal_guard_set(int number);
