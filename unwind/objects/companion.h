// Telling a module's own ELF files from the companions that hold more of its DWARF. No state.
#pragma once

#include "unwind/include/unspool.h"
#include "unwind/objects/object.h"

// FORM_ELF for anything that is no companion.
enum symbol_form form_of_object(const struct object *object);
