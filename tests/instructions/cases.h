#pragma once
#include "tests/support/support.h"

void add_interpreter_tests(TCase *tests);
