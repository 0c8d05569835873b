// Compiling a function from a perf map or a jitdump.
#include "unwind/jit/workshop.h"
#include "unwind/tables/cfi.h"

// V8 and LLVM allow for the header of the ELF file that `perf inject` makes of a function.
#define ELF_HEADER_SIZE 0x40

struct line_reader {
	struct workshop *w;
	const struct perf_function *function;
	uint64_t shift;
};

// The data is .eh_frame and then its header, made for where perf puts them: after the code.
static void add_rules(struct workshop *w, struct cursor c)
{
	uint64_t size = cursor_u64(&c), header_size = cursor_u64(&c);
	cursor_skip(&c, 8); // how much of it the process has mapped
	const struct code_range *code = &w->table.code;
	struct table_bytes frames = { cursor_bytes(&c, size - min_u64(header_size, size)),
				      code->start + round_up(code->end - code->start, 8),
				      c.big_endian, .end_is_unknown = true };
	if (workshop_spend(w, frames.contents.size))
		cfi_compile(&w->table, &frames, SOURCE_EH_FRAME);
}

static uint32_t file_number(struct workshop *w, const char *name, uint32_t previous)
{
	struct source_map *map = &w->lines;
	if (previous && (strcmp(name, "\xff") == 0 || // which stands for "the same"
			 strcmp(name, map->files.items[previous - 1]) == 0))
		return previous;
	return vector_push(&map->files, name) ? (uint32_t)map->files.count : 0;
}

// If `known_file` is not NULL, the names are taken to be it, whatever they say.
static bool read_lines(const struct line_reader *r, struct cursor c, const char *known_file)
{
	struct source_map *map = &r->w->lines;
	struct address_range code = r->function->code;
	uint32_t file = 0;
	map->locations.count = 0;
	if (cursor_u64(&c) != code.start)
		return false;
	for (uint64_t left = cursor_u64(&c); left > 0; left--) {
		uint64_t offset = cursor_u64(&c) - r->shift - code.start;
		uint32_t line = cursor_u32(&c);
		cursor_skip(&c,
			    4 + (known_file ? strlen(known_file) + 1 : 0)); // from the column on
		const char *name = known_file ?: cursor_string(&c);
		if (c.failed || offset > code.end - code.start)
			return false;
		file = file_number(r->w, name, file);
		// What comes before the first entry is the prologue.
		struct location here = { map->locations.count ? (uint32_t)offset : 0, file,
					 .line = line };
		if (map->locations.count == 0 || vector_last(&map->locations)->offset < offset)
			vector_push(&map->locations, here);
		else if (vector_last(&map->locations)->offset == offset)
			*vector_last(&map->locations) = here;
	}
	return true;
}

static void add_lines(struct workshop *w, const struct perf_function *function, bool is_from_v8)
{
	struct cursor c = cursor_over(function->lines, w->probe->big_endian), first = c;
	cursor_skip(&first, 16);
	bool is_shifted = cursor_u64(&first) - function->code.start == ELF_HEADER_SIZE;
	struct line_reader r = { w, function, is_from_v8 || is_shifted ? ELF_HEADER_SIZE : 0 };
	// Node 20 writes stray bytes in place of a file's name, though as many as that has.
	const char *named = is_from_v8 && w->lines.files.count ? w->lines.files.items[0] : NULL;
	if (!workshop_spend(w, c.size) ||
	    !((named && read_lines(&r, c, named)) || read_lines(&r, c, NULL)))
		w->lines.locations.count = 0;
	if (w->lines.locations.count == 0)
		w->lines.files.count = min_u64(w->lines.files.count, named != NULL);
}

void compile_perf_function(struct workshop *w, const struct perf_function *function,
			   struct address_range code, bool is_from_v8)
{
	workshop_place(w, code, 0);
	workshop_name(w, function->name);
	add_rules(w, cursor_over(function->unwinding, w->probe->big_endian));
	if (function->lines.size > 0)
		add_lines(w, function, is_from_v8);
	workshop_finish(w, function->instructions);
}
