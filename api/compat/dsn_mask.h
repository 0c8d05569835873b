// Blanks the keys in an envelope's text as it passes, in pieces of any size. It parses nothing, so
// it works on damaged text too. A zeroed one is ready.
#pragma once

#include "base/bytes.h"

struct dsn_mask {
	uint8_t recent[12]; // the last bytes seen
	enum {
		MASK_SEEKING,
		MASK_AFTER_NAME,
		MASK_IN_VALUE
	} state;
};

// Overwrites the values of "dsn" and "public_key". The size stays, so items' lengths still hold.
void dsn_mask_apply(struct dsn_mask *mask, uint8_t *text, size_t size);
