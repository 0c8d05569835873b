// The paths of source files, as text: they name files on another machine. No state.
#pragma once

#include "base/arena.h"

// Joins the parts, starting afresh at any that is absolute, and resolves "." and "..".
const char *source_path(struct arena *arena, const char *const *parts, size_t count);
