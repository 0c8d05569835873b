// The ELF file around an emitted table. Like a debug file, it has the module's build id and the
// addresses of its segments and sections, and none of their contents. No state.
#pragma once

#include "base/buffer.h"
#include "unwind/objects/object.h"

// `table` needs a name, a type, an alignment and its stored bytes, and may have an address.
void table_file_write(struct buffer *out, const struct object *module, struct section table);
