// A list of strings as one run of bytes, each ended by a NUL: the form in which annotations and
// warnings go to the catalog and to workers. Read one back with cursor_string.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

static inline void pack_string(struct buffer *pack, const char *text)
{
	buffer_append(pack, text, strlen(text) + 1);
}
