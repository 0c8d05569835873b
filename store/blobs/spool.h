// Collects a file as it arrives, and hashes it on the way. It stays in memory while it is small,
// then moves to a temporary file in the data folder. A spool belongs to one thread at a time, and
// that thread may block on the disk.
#pragma once

#include "store/blobs/content.h"
#include "store/blobs/folder.h"
#include "store/digest.h"

struct spool {
	const struct folder *folder;
	size_t memory_limit;
	bool may_use_reserve;	// of free space: for the server's own files
	bool is_unhashed;	// so `sha256` means nothing
	struct content content; // while a body arrives, its size is all that can be relied on
	char *path;		// of the temporary file, while there is one
	uint64_t written_behind;
	uint8_t head[512];
	struct hasher hasher;
	struct digest sha256; // once finished
};

// What the spools of one request hold. The thread that is serving a request names its tally, so a
// route's spools are counted without its doing anything.
struct spool_tally {
	// While the body arrives, a file is open only for as long as it is being written to.
	bool is_arriving;
	bool is_memory_short; // so spools move to disk early

	uint64_t memory, disk;
	uint64_t open_files, closed_files;
	uint64_t disk_room; // as last seen; it means nothing while `disk` is 0
};

// Until the next call, which may pass NULL, spools that this thread changes count towards it.
void spools_count_in(struct spool_tally *next);

// With a `memory_limit` of 0, even an empty file goes to disk.
static inline struct spool spool_in(const struct folder *folder, size_t memory_limit)
{
	return (struct spool){ .folder = folder, .memory_limit = memory_limit };
}

// At start: removes what an earlier run left.
bool spools_recover(const struct folder *folder, struct error *err);

// Also removes the temporary file, unless it has been moved.
void spool_deinit(struct spool *spool);

bool spool_write(struct spool *spool, struct bytes data, struct error *err);
// Sets `sha256`, and leaves `content` read-only, fit to be handed to a worker.
bool spool_finish(struct spool *spool, struct error *err);
// Moves the temporary file as folder_install does. `content` stays open.
bool spool_install(struct spool *spool, const char *name, struct error *err);
// For a caller that has moved the file itself.
void spool_disown(struct spool *spool);

static inline uint64_t spool_size(const struct spool *spool)
{
	return content_size(&spool->content);
}

// Enough of the start to tell what kind of file it is.
static inline struct bytes spool_head(const struct spool *spool)
{
	return (struct bytes){ spool->head, min_u64(spool_size(spool), sizeof spool->head) };
}
