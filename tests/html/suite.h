#pragma once
#include "tests/support/support.h"

void add_excerpt_tests(Suite *suite);
