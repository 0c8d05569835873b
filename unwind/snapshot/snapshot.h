// A crashed process, in no format's terms. A snapshot borrows the bytes that it was read from,
// keeps its strings in the arena, and belongs to one thread.
#pragma once

#include "base/warnings.h"
#include "unwind/include/engine.h"
#include "unwind/objects/identity.h"
#include "unwind/snapshot/memory.h"

#define MAX_THREADS 32768
#define MAX_MAPPINGS 262144
#define MAX_MEMORY_RANGES 1048576
#define MAX_THREAD_NAME_SIZE 256

// A frame that the reporter found for itself.
struct listed_frame {
	uint64_t pc;
	bool is_exact; // as opposed to a return address
	enum {
		LISTED_PLAINLY,
		LISTED_BY_FRAME_POINTER,
		LISTED_BY_SCAN,
	} how;
};

struct thread {
	uint32_t id;
	const char *name; // may be NULL
	struct registers registers;
	// Innermost first. A thread that has these is not walked.
	const struct listed_frame *listed;
	size_t listed_count;
	bool may_start_in_reporter; // the list may, having been made from inside it
};

// Part of a file, mapped into the process.
struct mapping {
	uint64_t start, end, file_offset;
	const char *path;
	struct identity identity; // where the snapshot states one
};

struct module {
	uint64_t start, end;
	const char *path;
	const char *debug_file; // NULL if it is the same file
	const char *version;	// may be NULL
	struct identity identity;
	bool is_main;
	// What there is to know a module by, where it has no id. Any of these may be missing.
	const struct mapping *mappings;
	size_t mapping_count;
	uint64_t entry, program_headers, dynamic;
	bool has_header;     // the memory holds it, at `start`
	bool is_unlisted;    // its extent was pieced together from a core's segments
	bool end_is_a_guess; // they left it out, so it may end much lower
	bool is_generated;   // a piece of a JIT's code, and none of the snapshot's own modules
	bool lacks_name;     // it is the dynamic linker, whose name only the executable holds

	// The holes between a module's segments may have other modules in them.
	struct module *host;
	bool has_guests;

	// Filled in by the walk, when a frame first falls in the module.
	bool looked_up, has_frames;
	const struct index *index;
	struct warnings *warnings; // from looking it up; may be NULL
	const char *other_build;   // the id of a file that is held under its name, and was not used
	uint64_t base;		   // where the index's offset 0 lies
	bool is_rebuilt; // the index is of what the memory holds, and a file would say more
	bool has_nameless_frames; // noted for those only
};

// `module` may be NULL.
static inline bool module_is_generated(const struct module *module)
{
	return module && module->is_generated;
}

static inline bool module_lacks_symbols(const struct module *module)
{
	return module->has_frames && (!module->index || module->has_nameless_frames);
}

// Whose conventions the ids and the exceptions follow.
enum system {
	SYSTEM_LINUX, // and Android
	SYSTEM_WINDOWS,
	SYSTEM_APPLE,
	SYSTEM_OTHER,
};

enum ending {
	ENDING_UNKNOWN,
	ENDING_SIGNAL,	  // with Linux's numbers for the CPU
	ENDING_EXCEPTION, // another system's
	ENDING_REQUESTED, // the process was not dying, but asked for a dump
};

// These two give the kind of access and its address as parameters.
#define WINDOWS_ACCESS_VIOLATION 0xc0000005
#define WINDOWS_IN_PAGE_ERROR 0xc0000006

struct snapshot {
	struct arena *arena;
	struct warnings *warnings;

	size_t size; // of the bytes that it was read from
	const struct arch *arch;
	bool cpu_is_unstated; // so `arch` is a stand-in, until a module's file tells
	enum system system;
	const char *os, *os_version; // the version may be NULL
	uint32_t pid;		     // 0 if unknown, like the next three
	uint32_t cpu_count;
	int64_t time;
	const char *report_id;
	struct json_t *event; // owned: the Sentry event that it was read from, if it was

	enum ending ending;
	const char *ending_name; // the reporter's, where the numbers below cannot give it
	uint32_t signal;	 // or the exception's number
	bool has_code, has_fault_address;
	int32_t code;
	uint64_t fault_address;
	uint64_t parameters[3]; // an exception's first few
	uint32_t parameter_count;
	bool has_crashing_thread;
	size_t crashing_thread; // an index

	VECTOR(struct thread) threads;
	VECTOR(struct module) modules; // once read: sorted, and disjoint but for guests
	VECTOR(struct mapping) mappings;
	VECTOR(struct address_range) executable; // where known; sorted
	VECTOR(struct annotation) annotations;
	struct memory memory;
	// What our own minidumps carry for generated code: see unwind/probe/jit_streams.h.
	struct bytes jit_entries, perf_map, jitdump;
};

// Fails, saying what the file looks like, unless its start could be a snapshot's.
bool snapshot_check_kind(struct bytes head, struct error *err);

// Reads any kind of snapshot. Damage gives warnings, and fails only if it leaves no thread to walk.
// Release the snapshot either way.
bool snapshot_read(struct snapshot *snapshot, struct bytes file, struct arena *arena,
		   struct warnings *warnings, struct error *err);
void snapshot_deinit(struct snapshot *snapshot);
// The last step of that, for a snapshot that was read in stages.
bool snapshot_conclude(struct snapshot *snapshot, struct error *err);

struct module *snapshot_module_at(const struct snapshot *snapshot, uint64_t address);
const struct address_range *snapshot_executable_at(const struct snapshot *snapshot,
						   uint64_t address);

static inline bool snapshot_is_executable(const struct snapshot *snapshot, uint64_t address)
{
	return snapshot_executable_at(snapshot, address) != NULL;
}

// Some snapshots do not say where code lies.
static inline bool snapshot_may_be_executable(const struct snapshot *snapshot, uint64_t address)
{
	return snapshot->executable.count == 0 || snapshot_is_executable(snapshot, address);
}
