// Writing a report's frames. Those at one address differ only in their number and their sp, so all
// but the first are copied from it. A writer serves one report on one thread.
#pragma once

#include "unwind/analysis/ownership.h"

struct frame_writer {
	struct json_writer *json;
	const struct snapshot *snapshot;
	struct ownership ownership;
	struct written_frame *written; // a cache, by pc
	struct arena names;	       // of the frame at hand
	unsigned digits;	       // in an address
};

void frame_writer_init(struct frame_writer *f, struct json_writer *json,
		       const struct snapshot *snapshot, const struct grouping_rules *rules,
		       const struct calls *calls);
// If memory ran out on the way, this fails the snapshot's arena.
void frame_writer_deinit(struct frame_writer *f);

// Writes a stack's frames into the open array for as long as the buffer stays within `limit` bytes,
// and returns how many. They must stay where they are. `registers`, if any, go in the first.
size_t frames_write(struct frame_writer *f, const struct stack *stack,
		    const struct registers *registers, size_t limit);
