#include "unwind/symbols/go_source.h"

#include "base/interner.h"
#include "unwind/include/engine.h"
#include "unwind/symbols/source_path.h"

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

struct reader {
	const struct go_table *table;
	struct source_map *map;
	int64_t budget;
	struct interner names, paths; // their offsets, numbered as the map's are

	// The function being read.
	uint32_t unit;
	go_run_list files, lines, calls;
};

static uint32_t u32_at(const struct go_table *table, struct bytes bytes, uint64_t offset)
{
	struct cursor c = cursor_at(bytes, offset, table->big_endian);
	uint32_t value = cursor_u32(&c);
	return c.failed ? UINT32_MAX : value;
}

static void read_runs(struct reader *r, uint32_t list, uint32_t size, go_run_list *runs)
{
	r->map->damaged |= !go_runs_read(r->table, list, size, &r->budget, runs);
}

// Past the last run, the value is -1.
static struct go_run run_at(const go_run_list *runs, uint32_t offset)
{
	size_t low = 0, high = runs->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (runs->items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < runs->count ? runs->items[low] : (struct go_run){ UINT32_MAX, -1 };
}

static uint32_t name_number(struct reader *r, uint32_t offset)
{
	uint32_t number = intern_u64(&r->names, offset);
	if (number == r->map->names.count)
		vector_push(&r->map->names, string_table_at(r->table->names, offset));
	return number + 1;
}

static uint32_t file_number(struct reader *r, int32_t file)
{
	if (file < 0)
		return 0;
	uint32_t offset = u32_at(r->table, r->table->unit_files, 4 * ((uint64_t)r->unit + file));
	uint32_t number = intern_u64(&r->paths, offset);
	if (number == r->map->files.count) {
		const char *path = string_table_at(r->table->paths, offset);
		vector_push(&r->map->files, path ? source_path(&r->map->arena, &path, 1) : NULL);
		r->budget -= path ? (int64_t)strnlen(path, UNSPOOL_MAX_NAME_SIZE) : 0;
	}
	return number + 1;
}

// `*until` is lowered to where any part of the answer changes. The call counts from 1 in the tree.
static struct location locate(struct reader *r, uint32_t offset, uint32_t *until)
{
	struct go_run file = run_at(&r->files, offset), line = run_at(&r->lines, offset),
		      call = run_at(&r->calls, offset);
	*until = (uint32_t)min_u64(min_u64(*until, file.end), min_u64(line.end, call.end));
	return (struct location){ offset, file_number(r, file.value),
				  line.value > 0 ? (uint32_t)line.value : 0,
				  call.value >= 0 ? (uint32_t)call.value + 1 : 0 };
}

// An entry of the tree points at an instruction that has the call's own file, line and parent.
// Returns how many were added.
static uint32_t add_calls(struct reader *r, struct bytes tree)
{
	int64_t last = -1;
	vector_each(run, &r->calls)
		last = run->value > last ? run->value : last;
	uint32_t before = (uint32_t)r->map->calls.count, count = 0;
	struct cursor c = cursor_over(tree, r->table->big_endian);
	for (; count <= last && r->budget-- > 0; count++) {
		cursor_skip(&c, r->table->is_old ? 12 : 4);
		uint32_t name = cursor_u32(&c);
		struct location site = locate(r, cursor_u32(&c), &(uint32_t){ 0 });
		cursor_skip(&c, r->table->is_old ? 0 : 4);
		uint32_t parent = site.call > 0 && site.call <= count ? before + site.call : 0;
		if (c.failed || !vector_push(&r->map->calls,
					     (struct inlined_call){ name_number(r, name), site.file,
								    site.line, parent }))
			break;
	}
	r->map->damaged |= count <= last;
	return count;
}

static void add_locations(struct reader *r, struct span span, struct bytes tree)
{
	uint32_t calls_before = (uint32_t)r->map->calls.count, call_count = add_calls(r, tree);
	for (uint32_t at = 0, until; at < span.end - span.start; at = until) {
		until = span.end - span.start;
		struct location here = locate(r, at, &until);
		here.offset += span.start;
		here.call = here.call > 0 && here.call <= call_count ? calls_before + here.call : 0;
		vector_push(&r->map->locations, here);
	}
	vector_push(&r->map->located, span);
}

// `span` runs up to the next function, padding and all.
static void add_function(struct reader *r, struct span span, const struct go_function *function)
{
	const struct go_table *table = r->table;
	uint32_t size = span.end - span.start;
	uint32_t calls =
		function->more_lists.size > sizeof calls * PCDATA_INLINE_INDEX
			? u32_at(table, function->more_lists, sizeof calls * PCDATA_INLINE_INDEX)
			: 0;
	uint32_t tree = u32_at(table, function->data, sizeof tree * FUNCDATA_INLINE_TREE);
	r->unit = function->unit;
	read_runs(r, function->files, size, &r->files);
	read_runs(r, function->lines, size, &r->lines);
	read_runs(r, calls, size, &r->calls);
	if (r->lines.count > 0 && vector_last(&r->lines)->end > 0)
		span.end = span.start + vector_last(&r->lines)->end;
	add_locations(r, span, bytes_from(table->function_data, tree));

	span.value = (uint32_t)r->map->functions.count + 1;
	if (vector_push(&r->map->functions,
			(struct source_function){ .entry = span.start,
						  .name = name_number(r, function->name) }))
		vector_push(&r->map->function_spans, span);
}

void go_source_read(const struct go_table *table, struct code_range code, const span_list *known,
		    struct source_map *map)
{
	struct reader r = { .table = table,
			    .map = map,
			    .budget = (int64_t)(GO_BUDGET_PER_BYTE * table->size) };
	for (uint64_t i = 0; i < table->function_count && r.budget > 0; i++) {
		struct go_function function;
		struct span span = { 0 };
		if (!go_function_read(table, i, &function))
			map->damaged = true;
		else if (!code_span(&code, function.start, function.end, &span) ||
			 (map->located.count > 0 && span.start < vector_last(&map->located)->end))
			map->damaged |= function.start != function.end;
		else if (!span_at(known, span.start))
			add_function(&r, span, &function);
	}
	map->damaged |= r.budget <= 0;
	map->arena.failed |= r.names.failed || r.paths.failed || r.files.failed || r.lines.failed ||
			     r.calls.failed;
	interner_deinit(&r.names);
	interner_deinit(&r.paths);
	vector_deinit(&r.files);
	vector_deinit(&r.lines);
	vector_deinit(&r.calls);
}
