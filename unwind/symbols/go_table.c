#include "unwind/symbols/go_table.h"

#include "base/interner.h"
#include "unwind/include/unspool.h"
#include "unwind/objects/relocation.h"
#include "unwind/symbols/source_path.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_HEADER_SIZE 256 // with its padding
#define BUDGET_PER_BYTE 8

// Which words of the runtime's `moduledata` hold the two addresses that the table lacks.
#define MODULE_TEXT 22
#define MODULE_FUNCTION_DATA(table) ((table)->is_old ? 38U : 40U)

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

// A value that holds up to an offset in a function.
struct run {
	uint32_t end;
	int32_t value;
};

typedef VECTOR(struct run) run_list;

struct reader {
	const struct go_table *table;
	struct source_map *map;
	int64_t budget;		      // functions share their lists of steps
	struct interner names, paths; // their offsets, numbered as the map's are

	// The function being read.
	uint32_t unit;
	run_list files, lines, calls;
};

static bool read_header(struct go_table *table, const struct object *object, struct bytes all,
			uint64_t names)
{
	struct cursor c = cursor_over(all, object->big_endian);
	uint32_t magic = cursor_u32(&c);
	cursor_skip(&c, 2);
	unsigned quantum = cursor_u8(&c), word = cursor_u8(&c);
	uint64_t function_count = cursor_uint(&c, word);
	cursor_skip(&c,
		    (uint64_t)2 *
			    word); // the count of files, and an address that later versions omit
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || word != object->word_size ||
	    cursor_uint(&c, word) != names)
		return false;
	*table = (struct go_table){ .big_endian = object->big_endian,
				    .is_old = magic == MAGIC_1_18,
				    .quantum = quantum,
				    .function_count = function_count,
				    .size = all.size,
				    .names = bytes_from(all, names) };
	table->unit_files = bytes_from(all, cursor_uint(&c, word));
	table->paths = bytes_from(all, cursor_uint(&c, word));
	table->steps = bytes_from(all, cursor_uint(&c, word));
	table->functions = bytes_from(all, cursor_uint(&c, word));
	return !c.failed;
}

static bool read_module(struct go_table *table, const struct object *object, struct cursor c)
{
	size_t start = c.pos, word = object->word_size;
	cursor_seek(&c, start + MODULE_TEXT * word);
	table->text = cursor_uint(&c, word);
	cursor_seek(&c, start + MODULE_FUNCTION_DATA(table) * word);
	table->function_data = object_bytes_at(object, cursor_uint(&c, word));
	table->names = string_table(table->names);
	table->paths = string_table(table->paths);
	return !c.failed;
}

static const struct section *module_section(const struct object *object)
{
	return object_section(object, ".go.module") ?: object_section(object, ".noptrdata");
}

bool has_go_code(const struct object *object)
{
	return module_section(object) != NULL;
}

// The C linker may merge the table's section into another. What is sure to be found is the
// runtime's description of the module, which starts by pointing at the table and at its names.
bool go_table_find(struct go_table *table, const struct object *object, struct arena *scratch)
{
	const struct section *section = module_section(object);
	if (!section)
		return false;
	size_t word = object->word_size;
	uint64_t segments_tried = 0;
	for (struct cursor c =
		     cursor_over(section_relocated(object, section, scratch), object->big_endian);
	     cursor_more(&c) && segments_tried < BUDGET_PER_BYTE * object->file.size;
	     cursor_skip(&c, word)) {
		struct cursor pair = c;
		uint64_t address = cursor_uint(&pair, word),
			 names = cursor_uint(&pair, word) - address;
		if (names == 0 || names > MAX_HEADER_SIZE)
			continue;
		segments_tried += object->segment_count;
		if (read_header(table, object, object_bytes_at(object, address), names))
			return read_module(table, object, c);
	}
	return false;
}

static uint32_t u32_at(const struct go_table *table, struct bytes bytes, uint64_t offset)
{
	struct cursor c = cursor_at(bytes, offset, table->big_endian);
	uint32_t value = cursor_u32(&c);
	return c.failed ? UINT32_MAX : value;
}

// Each step is a change of the value, in zigzag form, and how much code the new value holds for.
static void read_runs(struct reader *r, uint32_t offset, uint32_t size, run_list *runs)
{
	runs->count = 0;
	if (offset == 0)
		return;
	struct cursor c = cursor_at(r->table->steps, offset, false);
	uint32_t value = UINT32_MAX, end = 0;
	for (bool first = true; end < size && r->budget-- > 0; first = false) {
		uint32_t change = (uint32_t)cursor_uleb(&c);
		if (change == 0 && !first)
			break;
		value += -(change & 1) ^ change >> 1;
		end = (uint32_t)min_u64(
			end + (uint64_t)(uint32_t)cursor_uleb(&c) * r->table->quantum, size);
		vector_push(runs, (struct run){ end, (int32_t)value });
	}
	r->map->damaged |= c.failed || r->budget <= 0;
}

// Past the last run, the value is -1.
static struct run run_at(const run_list *runs, uint32_t offset)
{
	size_t low = 0, high = runs->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (runs->items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < runs->count ? runs->items[low] : (struct run){ UINT32_MAX, -1 };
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
	struct run file = run_at(&r->files, offset), line = run_at(&r->lines, offset),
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
static void add_function(struct reader *r, struct span span, uint32_t offset)
{
	const struct go_table *table = r->table;
	struct cursor c = cursor_at(table->functions, (uint64_t)offset + 4, table->big_endian);
	uint32_t name = cursor_u32(&c);
	cursor_skip(&c, 12); // arguments, deferred calls and the size of the frame
	uint32_t files = cursor_u32(&c), lines = cursor_u32(&c), list_count = cursor_u32(&c);
	r->unit = cursor_u32(&c);
	cursor_skip(&c, table->is_old ? 3 : 7);
	unsigned data_count = cursor_u8(&c);
	struct bytes lists = cursor_bytes(&c, 4 * (uint64_t)list_count);
	struct bytes data = cursor_bytes(&c, 4 * (uint64_t)data_count);
	if (c.failed) {
		r->map->damaged = true;
		return;
	}

	uint32_t size = span.end - span.start;
	uint32_t calls = list_count > PCDATA_INLINE_INDEX
				 ? u32_at(table, lists, sizeof calls * PCDATA_INLINE_INDEX)
				 : 0;
	uint32_t tree = u32_at(table, data, sizeof tree * FUNCDATA_INLINE_TREE);
	read_runs(r, files, size, &r->files);
	read_runs(r, lines, size, &r->lines);
	read_runs(r, calls, size, &r->calls);
	if (r->lines.count > 0 && vector_last(&r->lines)->end > 0)
		span.end = span.start + vector_last(&r->lines)->end;
	add_locations(r, span, bytes_from(table->function_data, tree));

	span.value = (uint32_t)r->map->functions.count + 1;
	if (vector_push(
		    &r->map->functions,
		    (struct source_function){ .entry = span.start, .name = name_number(r, name) }))
		vector_push(&r->map->function_spans, span);
}

void go_table_read(const struct go_table *table, struct code_range code, const span_list *known,
		   struct source_map *map)
{
	struct reader r = { .table = table,
			    .map = map,
			    .budget = (int64_t)(BUDGET_PER_BYTE * table->size) };
	struct cursor c = cursor_over(table->functions, table->big_endian);
	uint32_t start = cursor_u32(&c);
	for (uint64_t i = 0; i < table->function_count && !c.failed && r.budget > 0; i++) {
		uint32_t offset = cursor_u32(&c), end = cursor_u32(&c);
		struct span span = { 0 };
		if (!code_span(&code, table->text + start, table->text + end, &span) ||
		    (map->located.count > 0 && span.start < vector_last(&map->located)->end))
			map->damaged |= start != end;
		else if (!span_at(known, span.start))
			add_function(&r, span, offset);
		start = end;
	}
	map->damaged |= c.failed || r.budget <= 0;
	map->arena.failed |= r.names.failed || r.paths.failed || r.files.failed || r.lines.failed ||
			     r.calls.failed;
	interner_deinit(&r.names);
	interner_deinit(&r.paths);
	vector_deinit(&r.files);
	vector_deinit(&r.lines);
	vector_deinit(&r.calls);
}
