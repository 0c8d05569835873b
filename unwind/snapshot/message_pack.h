// MessagePack, read into the values that JSON is read into. No state.
#pragma once

#include "base/bytes.h"

#include <jansson.h>

// Reads values that lie back to back into an array, which the caller owns. It stops short of the
// first that is damaged or too large, and then clears `is_whole`.
json_t *message_pack_read(struct bytes packed, bool *is_whole);
