// Telling what assemblers and linkers put between functions from code that runs. No state.
#pragma once

#include "unwind/objects/object.h"

bool is_all_padding(const struct object *object, struct bytes code);
