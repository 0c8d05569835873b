// Finds all that describes a snapshot's generated code, reading no more of each description than
// says which code it is of. A survey borrows the snapshot and the input, and belongs to their
// thread.
#pragma once

#include "unwind/jit/atlas.h"
#include "unwind/probe/perf_files.h"
#include "unwind/snapshot/snapshot.h"

struct perf_file {
	struct bytes contents;
	bool is_jitdump, is_unpacked;
	struct jitdump dump;
};

struct survey {
	struct snapshot *snapshot;
	struct probe probe;
	uint64_t joined_bytes;
	// A claim's source is an enum jit_interface, and it is at an entry's address.
	struct atlas registered;
	// A claim's source is a place in `files`, and it is at a record's offset.
	struct atlas dumped, mapped;
	VECTOR(struct perf_file) files;
};

// The survey must not move afterwards. Damage gives warnings.
void survey_make(struct survey *survey, struct snapshot *snapshot, const struct crash_input *input);
void survey_deinit(struct survey *survey);

// Reads again the record that made a claim in `dumped` or `mapped`.
struct perf_function survey_function(const struct survey *survey, const struct claim *claim);

// Fill in the atlases. Private to the survey.
void survey_lists(struct survey *survey);
void survey_files(struct survey *survey, const struct crash_input *input);
