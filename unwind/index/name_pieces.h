// C++ names are long, and made mostly of the same few types. So a name may be stored as pieces of
// the text before it, and a handful of copies spell it out:
//
//     uint8_t  text[]           whatever of the name was new
//     uint32_t pieces[count]    distance << 12 | size - 1, counting back from the first of these
//     uint8_t  count
//
// A plain string is thus one with no pieces, whose count is its NUL.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

// Pieces are copied in whole strides, so this many spare bytes must follow the last string.
#define PIECE_STRIDE 64

// Remembers what has been written to one buffer. A zeroed packer is ready; it belongs to one
// thread.
struct name_packer {
	struct bucket *buckets; // made for the first long name
};

void name_packer_deinit(struct name_packer *packer);
// Appends the name: plainly, unless its pieces are few and long.
void name_pack(struct name_packer *packer, struct bytes name, struct buffer *out);

// Spells out, into the arena, the name in pieces that ends at `end`. A NUL follows it. It is empty
// if it is damaged or there is no memory. Safe from any thread.
struct bytes name_spell(struct bytes strings, size_t end, struct arena *arena);
