#include "runtime/sandbox.h"

atomic_bool sandbox_has_closed;
