#pragma once
#include "options/settings.h"
#include "tests/support/support.h"

void add_value_tests(Suite *suite);
void add_layer_tests(Suite *suite);
void add_config_tests(Suite *suite);

/* As `prof doctor` shows them. The text lasts until the next call. */
const char *shown_value(const struct settings *settings, enum option_id id);
const char *shown_origin(const struct settings *settings, enum option_id id);
