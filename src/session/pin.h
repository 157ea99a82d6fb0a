#pragma once

/* Keeps a plugin that has libprof linked into it from being unloaded: handlers and patches point there for good. */
void pin_own_module(void);
