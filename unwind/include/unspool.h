// libunspool: from bytes to a report.
//
// The library opens no file and no socket, and has no global state. Callers own all the bytes that
// they pass in. An open index is immutable and may be shared by any number of threads; a
// `struct unspool` belongs to one thread at a time.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/json_writer.h"

#define UNSPOOL_VERSION "0.1.0"

#define UNSPOOL_MAX_SNAPSHOT_SIZE (4 * GIB)
#define UNSPOOL_MAX_JSON_SNAPSHOT_SIZE (64 * MIB)
#define UNSPOOL_MAX_NAME_SIZE (4 * KIB)
#define UNSPOOL_MAX_ANNOTATIONS 1024
#define UNSPOOL_MAX_ANNOTATION_SIZE (64 * KIB)
#define UNSPOOL_MAX_REPORT_SIZE (32 * MIB)

// What a file is

enum file_kind {
	FILE_OTHER,
	FILE_MINIDUMP,
	FILE_CORE,
	FILE_JSON,	 // an object, which may be a JSON snapshot
	FILE_ELF,	 // an executable, a shared library or a debug file
	FILE_COMPRESSED, // gzip or zstd
};

struct file_type {
	enum file_kind kind;
	const char *description; // static, and fits "this looks like %s": "a PNG image"
};

// Judges by the first 512 bytes, and parses nothing.
struct file_type unspool_file_type(struct bytes head);

// Symbol files

struct object_summary {
	const char *code_id;  // the whole build id in hex, or NULL
	const char *debug_id; // Breakpad's, from the build id or else from .text; or NULL
	const char *arch;
	bool has_unwind_tables, has_names, has_lines;
	// The keys under which a crash may ask for this file: see `struct symbol_query`.
	const char *keys[4];
	size_t key_count;
};

// Reads just the headers of a file called `name`, and says what it looks like if it is no symbol
// file. Files with the same code id, or else the same debug id, describe one module and belong in
// one index. The summary's strings live in the arena.
bool unspool_describe(struct bytes file, const char *name, struct arena *arena,
		      struct object_summary *summary, struct error *err);

// Indexes

// Changes whenever the same files would give other index bytes.
#define UNSPOOL_INDEX_VERSION 2

struct index;

// Compiles all the files of one module into an index, appended to the empty buffer `out`. Neither
// their order nor the number of threads affects the result.
bool unspool_build_index(const struct bytes *files, size_t file_count, unsigned threads,
			 struct buffer *out, struct error *err);

// Checks the header and no more; every lookup checks its own bounds. The bytes must be aligned to
// 8 and outlive the index.
struct index *unspool_open_index(struct bytes bytes, struct error *err);
void unspool_close_index(struct index *index);
// The damage that building came across, one warning at a time; NULL after the last.
const char *unspool_index_warning(const struct index *index, size_t number);

// Crashes

struct annotation {
	const char *key, *value;
};

// Finds "product", "version" or "install_id" under any reporter's name for it, or returns NULL.
const char *unspool_standard_annotation(const struct annotation *annotations, size_t count,
					const char *key);

// Asked when a walk first needs a module: for a frame, or to check a guess at one. A report is
// outdated exactly when the answer for one of the keys that it asked for has changed.
struct symbol_query {
	// "id:DEBUG_ID"; or, where the snapshot has no id for the module, "name:BASE_NAME" or
	// "entry:OFFSET". Apart from the prefix it is a stranger's text, and may not be UTF-8.
	const char *key;
	const char *code_id; // NULL if unknown
	const char *path;    // as the crashed process saw it
};

#define UNSPOOL_MAX_CANDIDATES 16

struct symbol_source {
	// Stores the indexes held under the query's key, most preferred first, and returns how
	// many. The library picks the one that truly matches. They must stay open until processing
	// ends.
	size_t (*find)(void *context, const struct symbol_query *query,
		       const struct index *candidates[UNSPOOL_MAX_CANDIDATES]);
	void *context;
};

struct crash_input {
	struct bytes snapshot; // a minidump, a core or a JSON snapshot, perhaps compressed
	uint64_t max_size;     // after decompression; 0 for UNSPOOL_MAX_SNAPSHOT_SIZE
	// An empty file to decompress into, which the caller empties again; 0 for memory.
	int scratch_fd;
	struct symbol_source symbols;
	int64_t received; // Unix seconds, or 0; stands in for a missing or implausible crash time
	const struct annotation *annotations; // these override the snapshot's own
	size_t annotation_count;
	const char *const *warnings; // the caller's own, to be listed in the report
	size_t warning_count;
};

// What a store files a report under. Strings are valid UTF-8, and last until the processor's next
// use. All but the signature may be NULL.
struct crash_summary {
	const char *signature;
	const char *product, *version, *install_id;
	const char *report_id; // the reporter's own id for this crash, if the snapshot holds one
	int64_t crashed_at;
	bool is_damaged; // some of the snapshot could not be read
};

// A processor: scratch memory, and indexes of the images found in snapshots' memory.
struct unspool *unspool_create(void);
void unspool_destroy(struct unspool *processor);

// Reads, walks and symbolizes, then writes the report's members into the object that the caller has
// open in `report`. Damage and missing symbols give warnings. It fails only if no thread at all can
// be read, a limit is passed or memory runs out, and what it wrote is then to be discarded.
bool unspool_process(struct unspool *processor, const struct crash_input *input,
		     struct json_writer *report, struct crash_summary *summary, struct error *err);
