// Splits a Sentry envelope as it arrives, in pieces of any size, holding back no more than one
// line. It gives up on nothing: after damage it goes on from the next line that heads an item. A
// reader belongs to one thread at a time, and is ready once `handler` is set.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

// To stop the reader, set `err` and return false. What they are given lasts only for the call.
struct envelope_handler {
	void (*head)(void *context, const json_t *header);
	// The header has a "type" that is a string.
	bool (*begin)(void *context, const json_t *header, struct error *err);
	// Content of the item begun last.
	bool (*content)(void *context, struct bytes piece, struct error *err);
	// All that is no item's content.
	bool (*framing)(void *context, struct bytes piece, struct error *err);
	void *context;
};

struct envelope_reader {
	struct envelope_handler handler;
	const char *damage; // static; NULL if there is none

	enum {
		ENVELOPE_HEAD,
		ENVELOPE_ITEM_HEAD,
		ENVELOPE_COUNTED, // an item's content
		ENVELOPE_LINE,	  // the content of one that states no length
		ENVELOPE_DONE
	} state;
	uint64_t left; // of counted content
	size_t line_count;
	struct buffer line;
};

bool envelope_feed(struct envelope_reader *reader, struct bytes piece, struct error *err);
bool envelope_finish(struct envelope_reader *reader, struct error *err);
void envelope_deinit(struct envelope_reader *reader);
