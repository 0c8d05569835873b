#include "clients/capture/perf_excerpts.h"

#include "clients/capture/perf_finder.h"
#include "unwind/probe/jit_streams.h"
#include "unwind/probe/perf_files.h"

#define MAX_EXCERPT_BYTES (16 * MIB)
#define MAX_CODE_BYTES (4 * MIB)
#define MAX_MOVES 64

struct excerpter {
	struct output *out;
	struct memory_list *memory;
	const struct address_space *space;
	const struct sightings *seen;
	uint64_t excerpt_bytes, code_bytes;
};

// Returns whether there was room.
static bool copy(struct excerpter *e, const struct perf_function *function)
{
	uint64_t size = function->code.end - function->code.start;
	const struct mapping *home = mapping_at(e->space, function->code.start);
	if (function->record.size > MAX_EXCERPT_BYTES - e->excerpt_bytes)
		return false;
	e->excerpt_bytes += function->record.size;
	output_append(e->out, function->record.data, function->record.size);
	if (home && home->executable &&
	    size <= min_u64(MAX_TRACED_FUNCTION_SIZE, MAX_CODE_BYTES - e->code_bytes)) {
		e->code_bytes += size;
		memory_list_want(e->memory,
				 (struct range){ function->code.start, function->code.end });
	}
	return true;
}

static void copy_lines(struct excerpter *e, struct bytes text)
{
	for (struct perf_function function; perf_map_next(&text, &function, &(size_t){ 0 });)
		if (sightings_fall_in(e->seen, function.code) && copy(e, &function))
			output_append(e->out, "\n", 1);
}

// Code that was moved is described where it was first loaded.
static void copy_records(struct excerpter *e, struct jitdump dump)
{
	uint64_t moved[MAX_MOVES];
	size_t move_count = 0;
	struct perf_function function;
	for (struct jitdump ahead = dump; jitdump_next(&ahead, &function);)
		if (function.is_move && sightings_fall_in(e->seen, function.code))
			moved[move_count++ % MAX_MOVES] = function.number;
	while (jitdump_next(&dump, &function)) {
		bool is_wanted = sightings_fall_in(e->seen, function.code);
		for (size_t i = 0; i < min_u64(move_count, MAX_MOVES); i++)
			is_wanted |= !function.is_move && moved[i] == function.number;
		if (is_wanted)
			copy(e, &function);
	}
}

static struct md_location copy_from(struct excerpter *e, const struct bytes *files, size_t count,
				    bool jitdumps)
{
	uint32_t start = output_begin(e->out);
	for (size_t i = 0; i < count; i++) {
		struct jitdump dump;
		if (jitdump_open(&dump, files[i]) != jitdumps)
			continue;
		if (jitdumps && output_since(e->out, start).size == 0)
			output_append(e->out, dump.header.data, dump.header.size);
		if (jitdumps)
			copy_records(e, dump);
		else
			copy_lines(e, files[i]);
	}
	return output_since(e->out, start);
}

struct perf_excerpts perf_excerpts_write(struct output *out, struct memory_list *memory,
					 const struct capture_process *process,
					 const struct address_space *space,
					 const struct sightings *seen)
{
	// Those that were given come last, and so outrank those that were found.
	struct bytes files[PERF_FINDER_MOST + CAPTURE_MAX_PERF_FILES];
	size_t found = process->ran_here ? perf_finder_map(process, space, files) : 0,
	       count = found;
	for (size_t i = 0; i < min_u64(process->perf_file_count, CAPTURE_MAX_PERF_FILES); i++)
		files[count++] = process->perf_files[i];
	struct excerpter e = { out, memory, space, .seen = seen };
	struct perf_excerpts excerpts;
	excerpts.map = copy_from(&e, files, count, false);
	excerpts.jitdump = copy_from(&e, files, count, true);
	perf_finder_unmap(files, found);
	return excerpts;
}
