/* The functions whose cost grew, in a benchmark that got slower. */
#pragma once
#include "cli/compare/comparison.h"

void blame_append(const struct change *change, bool is_exact, const struct report_writer *writer);
