// As much XML as S3 speaks: elements that hold text or other elements. Attributes are passed over,
// and a document that declares a type is refused. An element is given as the bytes between its
// tags, which are borrowed. No state.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

// Finds the next whole child of that name, and moves `parent` past it. A document is the parent of
// its root.
bool s3_xml_next(struct bytes *parent, const char *name, struct bytes *child);
// The text of the first child of that name, in the arena. NULL if there is none, or if it holds
// more than text, an unknown entity or a NUL.
const char *s3_xml_text(struct arena *arena, struct bytes parent, const char *name);
void s3_xml_append_escaped(struct buffer *out, const char *text);

// Decimal digits and nothing else, as in an element or a header.
bool s3_parse_number(struct bytes text, uint64_t *value);
