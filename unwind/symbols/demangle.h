// From the names that linkers see to the ones that people wrote. Safe from any thread.
#pragma once

#include "base/buffer.h"

// Whether this is a C++ or Rust name, and whether it is also of a length that the demanglers take.
bool is_mangled(const char *name);
bool can_demangle(const char *name);

// Drops a symbol's version, and the suffixes of a compiler's clones, such as .isra.0 and .cold.
struct bytes name_without_suffixes(const char *text);

// Appends the name, demangled if it can be, and never longer than UNSPOOL_MAX_NAME_SIZE. C++ names
// keep their parameters and lose their return type; Rust names lose their hash.
void append_demangled(struct buffer *out, struct bytes name);
