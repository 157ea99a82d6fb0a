#pragma once
#include "tests/support/support.h"

void add_statistics_tests(Suite *suite);
