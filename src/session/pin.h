#pragma once

/*
 * Keeps a plugin that has libprof linked into it from being unloaded: handlers and interposers point into it
 * permanently.
 */
void pin_own_module(void);
