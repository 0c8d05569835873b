// A file that may be a snapshot, opened to be walked or sent. It belongs to one thread.
#pragma once

#include "clients/cli/sidecars.h"

struct snapshot_file {
	// Where to read it. One that the engine could not decompress has been unpacked.
	const char *path;
	struct bytes contents;
	bool is_stream; // a pipe or standard input, which is left unread
	int64_t modified;
	struct sidecars sidecars;

	int scratch_fd; // 0 for none
	struct arena arena;
};

// Release it either way.
bool snapshot_file_open(struct snapshot_file *file, const char *path, bool with_sidecars,
			struct error *err);
void snapshot_file_close(struct snapshot_file *file);

// Judges by a quick look, and fails with ERR_WRONG_KIND.
bool snapshot_file_check_kind(const struct snapshot_file *file, struct error *err);

// When it was written, in Unix seconds. The file's own time is the last resort, since copying a
// file changes that.
int64_t snapshot_file_time(const struct snapshot_file *file);
