// The part of a survey that comes from perf maps and jitdump files.
#include "base/decompress.h"
#include "base/interner.h"
#include "unwind/jit/survey.h"

#include <fnmatch.h>

#define MAX_UNPACKED_SIZE (256 * MIB) // of all the files

bool unspool_is_perf_file(const char *name)
{
	static const char *const patterns[] = { "perf*.map", "perf*.map.*", "jit*.dump",
						"jit*.dump.*" };
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

// A later record is a newer one, and so is one in a later file.
static struct claim claim_for(const struct survey *survey, const struct atlas *atlas,
			      const struct perf_function *function)
{
	const struct perf_file *file = vector_last(&survey->files);
	return (struct claim){ function->code,
			       .where = (uint64_t)(function->record.data - file->contents.data),
			       .age = MAX_ATLAS_CLAIMS - (uint32_t)atlas->claims.count,
			       .source = (uint32_t)survey->files.count - 1 };
}

static void read_perf_map(struct survey *survey, struct bytes text, const char *name)
{
	struct warnings *warnings = survey->snapshot->warnings;
	size_t bad_lines = 0, good_lines = 0;
	for (struct perf_function function; perf_map_next(&text, &function, &bad_lines);
	     good_lines++)
		atlas_add(&survey->mapped, claim_for(survey, &survey->mapped, &function));
	if (bad_lines > 0 && good_lines == 0)
		warn(warnings,
		     "%.255s is neither a jitdump nor a perf map, whose lines are \"START SIZE "
		     "NAME\" in UTF-8, and end in LF or CRLF",
		     name);
	else if (bad_lines > 0)
		warn(warnings, "%.255s has damaged lines (%zu), which were passed over", name,
		     bad_lines);
}

static void read_jitdump(struct survey *survey, struct jitdump dump, const char *name)
{
	struct snapshot *s = survey->snapshot;
	if (dump.machine != s->arch->elf_machine) {
		warn(s->warnings, "%.255s was not used, as it is of another CPU", name);
		return;
	}
	struct interner numbers = { 0 };
	VECTOR(uint64_t) loads = { 0 }; // for each of those, where it was last loaded, or 0
	for (struct perf_function function;
	     !survey->dumped.is_full && jitdump_next(&dump, &function);) {
		struct claim claim = claim_for(survey, &survey->dumped, &function);
		uint32_t place = intern_u64(&numbers, function.number);
		if (place == loads.count)
			vector_push(&loads, 0);
		if (numbers.failed || place >= loads.count)
			break;
		if (function.is_move)
			claim.where = loads.items[place];
		loads.items[place] = claim.where;
		if (claim.where)
			atlas_add(&survey->dumped, claim);
	}
	s->arena->failed |= numbers.failed || loads.failed;
	interner_deinit(&numbers);
	vector_deinit(&loads);
	if (dump.is_damaged)
		warn(s->warnings, "%.255s is damaged, and was read in part", name);
}

static void read_file(struct survey *survey, struct perf_file file, const char *name)
{
	file.is_jitdump = jitdump_open(&file.dump, file.contents);
	if (!vector_push(&survey->files, file))
		return;
	if (file.is_jitdump)
		read_jitdump(survey, file.dump, name);
	else
		read_perf_map(survey, file.contents, name);
}

void survey_files(struct survey *survey, const struct crash_input *input)
{
	const struct snapshot *s = survey->snapshot;
	read_file(survey, (struct perf_file){ .contents = s->perf_map }, "the minidump's perf map");
	read_file(survey, (struct perf_file){ .contents = s->jitdump }, "the minidump's jitdump");
	uint64_t room = MAX_UNPACKED_SIZE;
	for (size_t i = 0; i < input->metadata_count; i++) {
		const struct metadata_file *given = &input->metadata[i];
		if (!given->is_perf_file && !unspool_is_perf_file(given->name))
			continue;
		struct perf_file file = { given->contents,
					  .is_unpacked = is_compressed(given->contents) };
		struct error err;
		if (file.is_unpacked &&
		    !decompress_to_mapping(given->contents, room, 0, &file.contents, &err))
			warn(s->warnings, "%.255s: %s", given->name, err.message);
		room -= file.is_unpacked ? min_u64(file.contents.size, room) : 0;
		if (given->contents.size == 0)
			warn(s->warnings, "%.255s is empty; the JIT may not have flushed it",
			     given->name);
		read_file(survey, file, given->name);
	}
}

struct perf_function survey_function(const struct survey *survey, const struct claim *claim)
{
	const struct perf_file *file = &survey->files.items[claim->source];
	struct perf_function function = { 0 };
	struct bytes rest = bytes_from(file->contents, claim->where);
	struct jitdump dump = file->dump;
	cursor_seek(&dump.records, claim->where);
	if (file->is_jitdump)
		jitdump_next(&dump, &function);
	else
		perf_map_next(&rest, &function, &(size_t){ 0 });
	return function;
}
