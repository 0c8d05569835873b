// The engine: from bytes to a report. This interface is internal; clients/libunspool/ has the
// public one.
//
// The engine opens no file and no socket, and has no global state. Callers own all the bytes that
// they pass in. An open index is immutable and may be shared by any number of threads; a
// `struct unspool` belongs to one thread at a time.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/json_writer.h"

#define UNSPOOL_VERSION "0.8.0"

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
	FILE_ELF_OBJECT, // not linked: a .dwo, a .dwp or a dwz common file, or just a .o
	FILE_BREAKPAD,	 // a .sym
	FILE_PACKAGE,	 // an archive, or a file with some other compression
	FILE_FOREIGN,	 // PDB, PE or Mach-O, which dump_syms can make into a .sym
};

struct file_type {
	enum file_kind kind;
	const char *description; // static, and fits "this looks like %s": "a PNG image"
};

// Judges by the first 512 bytes, and parses nothing.
struct file_type unspool_file_type(struct bytes head);

// Symbol files

enum symbol_form {
	FORM_ELF, // a binary or its debug file
	FORM_BREAKPAD,
	// Companions, which are no module themselves, and serve those that link to them.
	FORM_DWZ,
	FORM_DWO,
	FORM_DWP,
};

static inline bool form_is_companion(enum symbol_form form)
{
	return form >= FORM_DWZ;
}

// A file that needs a link is indexed together with every file that offers it.
struct symbol_link {
	// "dwz:BUILD_ID", "dwo:UNIT_ID", "crc:CRC" for a debug file with no build id, or
	// "sym:DEBUG_ID" for a Breakpad file that does not say which build id it came from.
	const char *id;
	const char *path; // where the file that needs it says that it lay; may be NULL
};

struct symbol_links {
	const struct symbol_link *items;
	size_t count;
};

#define UNSPOOL_MAX_LINKS 32768

struct object_summary {
	enum symbol_form form;
	// The whole build id in hex, or another system's code id as reports spell it; or NULL.
	const char *code_id;
	const char *debug_id; // Breakpad's, from the build id or else from .text; or NULL
	// Files of one family describe one module, and belong in one index. It is "code:BUILD_ID",
	// or else "debug:DEBUG_ID"; or NULL, for a file that stands alone.
	const char *family;
	const char *arch;
	// The keys under which a crash may ask for this file: see `struct symbol_query`.
	const char *keys[8];
	size_t key_count;

	// These are complete only after unspool_inspect.
	bool has_unwind_tables, has_names, has_lines, has_inlines;
	struct symbol_links needs, offers; // each id once
};

// A file with a fuller id leads to those with a poorer one, and so is the better place to start
// gathering a module.
enum id_rank {
	ID_RANK_CODE,
	ID_RANK_DEBUG,
	ID_RANK_NONE,
	ID_RANK_COUNT
};

static inline enum id_rank id_rank_of(const struct object_summary *summary)
{
	return summary->code_id ? ID_RANK_CODE : summary->family ? ID_RANK_DEBUG : ID_RANK_NONE;
}

// Reads just the headers of a file called `name`, and says what it looks like if it is no symbol
// file. The summary's strings live in the arena.
bool unspool_describe(struct bytes file, const char *name, struct arena *arena,
		      struct object_summary *summary, struct error *err);
// Completes a summary. That may take a pass over the file, but far less than indexing it does.
bool unspool_inspect(struct bytes file, struct arena *arena, struct object_summary *summary,
		     struct error *err);

// Adds the keys that a file has for being called `name`, as unspool_describe does.
void unspool_add_name_keys(struct object_summary *summary, const char *name, struct arena *arena);

// Indexes

// Changes whenever the same files would give other index bytes.
#define UNSPOOL_INDEX_VERSION 10

struct index;

// Compiles all the files of one module, and those that they link to, into an index, appended to the
// empty buffer `out`. Neither their order nor the number of threads affects the result, nor does a
// companion that nothing links to.
bool unspool_build_index(const struct bytes *files, size_t file_count, unsigned threads,
			 struct buffer *out, struct error *err);

// Checks the header and no more; every lookup checks its own bounds. The bytes must be aligned to
// 8 and outlive the index.
struct index *unspool_open_index(struct bytes bytes, struct error *err);
void unspool_close_index(struct index *index);
// The damage that building came across, one warning at a time; NULL after the last.
const char *unspool_index_warning(const struct index *index, size_t number);

// What came of the files, which damage or a missing companion may make less than they promised.
// Rules that were derived from machine code do not count as tables.
struct index_contents {
	bool has_unwind_tables, has_lines, has_inlines;
};

struct index_contents unspool_index_contents(const struct index *index);

// Grouping

// Appends a function's name as signatures and traits have it: without its return type, parameters,
// template arguments, ABI tags, inline namespaces, lambda numbers, hash or clone suffixes. A name
// that is plain already stays as it is. It does not demangle.
void unspool_plain_name(struct buffer *out, struct bytes name);

#define UNSPOOL_MAX_RULES_SIZE MIB

struct grouping_rules;

// The built-in rules, extended and overridden by `text`, which may be empty and is not kept. A
// mistake gives NULL and "FILE:LINE: CAUSE". The rules are immutable, so threads may share them.
struct grouping_rules *unspool_parse_rules(struct bytes text, const char *file, struct error *err);
void unspool_free_rules(struct grouping_rules *rules);

// Crashes

struct annotation {
	const char *key, *value;
};

// Finds "product", "version" or "install_id" under any reporter's name for it, or returns NULL.
const char *unspool_standard_annotation(const struct annotation *annotations, size_t count,
					const char *key);

// Breakpad's clients send a long value in pieces, as KEY__1, KEY__2 and so on. This joins them in
// the arena, as far as a byte past the limit, and returns how many annotations are left.
size_t unspool_join_annotations(struct annotation *annotations, size_t count, struct arena *arena);

// Some reporters describe a crash in files that come with it, rather than in annotations.
#define UNSPOOL_SENTRY_EVENT "__sentry-event" // JSON or MessagePack
#define UNSPOOL_FIREFOX_EXTRA "extra"
#define UNSPOOL_MAX_METADATA_SIZE (8 * MIB) // of each

struct metadata_file {
	const char *name;
	struct bytes contents;
	bool is_perf_file; // whatever its name
};

// Whether an attachment of that name is such a file.
bool unspool_is_metadata(const char *name);
// Whether it is named as a JIT names its perf map or its jitdump. Those may be of any size.
bool unspool_is_perf_file(const char *name);

static inline bool unspool_reads_attachment(const char *name)
{
	return unspool_is_metadata(name) || unspool_is_perf_file(name);
}

// Whether a Sentry event in JSON has addresses and image ids, which make it a snapshot of its own.
// It searches the text, and parses nothing.
bool unspool_is_native_event(struct bytes event);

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

struct namesake {
	const char *code_id, *debug_id; // as in `struct object_summary`
};

struct symbol_source {
	// Stores the indexes held under the query's key, most preferred first, and returns how
	// many. The engine picks the one that truly matches. They must stay open until processing
	// ends.
	size_t (*find)(void *context, const struct symbol_query *query,
		       const struct index *candidates[UNSPOOL_MAX_CANDIDATES]);
	void *context;
	// Asked when a module that has frames has an id that nothing matched; or `with_lines`, when
	// what matched has no lines. Gives the ids of a file that is held under this base name,
	// which must last until the next question; or none. May itself be NULL.
	struct namesake (*namesake)(void *context, const struct symbol_query *query,
				    const char *name, bool with_lines);
};

struct crash_input {
	// A minidump, a core, a JSON snapshot or a native Sentry event, perhaps compressed.
	struct bytes snapshot;
	uint64_t max_size; // after decompression; 0 for UNSPOOL_MAX_SNAPSHOT_SIZE
	// An empty file to decompress into, which the caller empties again; 0 for memory.
	int scratch_fd;
	struct symbol_source symbols;
	int64_t received; // Unix seconds, or 0; stands in for a missing or implausible crash time
	const struct annotation *annotations; // these override the snapshot's own
	size_t annotation_count;
	const char *const *warnings; // the caller's own, to be listed in the report
	size_t warning_count;
	const char *product; // if not NULL, it outranks every annotation
	const struct metadata_file *metadata;
	size_t metadata_count;
	const struct grouping_rules *rules; // NULL for the built-in ones
};

#define UNSPOOL_MAX_WANTED 64
#define UNSPOOL_MAX_TRAIT_SIZE 512

// A module that has frames and an id, and lacks unwind tables or lines, or has warnings about its
// index. It is all a stranger's text.
struct wanted_module {
	const char *debug_id;
	const char *build_id;	// NULL unless it is an ELF file with one
	const char *debug_file; // the base name that Breakpad's symbol servers know it by
};

// What a store files a report under. Strings are valid UTF-8, and last until the processor's next
// use. All but the signature may be NULL.
struct crash_summary {
	const char *signature;
	const char *product, *version, *install_id;
	const char *report_id; // the reporter's own id for this crash, if the snapshot holds one
	int64_t crashed_at;
	bool is_damaged;		    // some of the snapshot could not be read
	const struct wanted_module *wanted; // those of the crashing thread first
	size_t wanted_count;
	const struct annotation *annotations; // as in the report
	size_t annotation_count;
	// What crashes of one bug in one build have in common, each pair once and in this order:
	// signal, reason, os, arch, diagnosis; each function and module of the crashing thread, and
	// whether it has missing_symbols; and what any thread `lacks`, as DEBUG_ID/CODE_ID/NAME.
	const struct annotation *traits;
	size_t trait_count;
	const char *message; // the diagnosis's
};

// A processor: scratch memory, and indexes of the images found in snapshots' memory.
struct unspool *unspool_create(void);
void unspool_destroy(struct unspool *processor);

// Reads, walks and symbolizes, then writes the report's members into the object that the caller has
// open in `report`. Damage and missing symbols give warnings. It fails only if no thread at all can
// be read, a limit is passed or memory runs out, and what it wrote is then to be discarded; the
// summary still has any product, version and install_id that came with the snapshot.
bool unspool_process(struct unspool *processor, const struct crash_input *input,
		     struct json_writer *report, struct crash_summary *summary, struct error *err);
