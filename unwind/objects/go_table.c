#include "unwind/objects/go_table.h"

#include "unwind/objects/relocation.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_HEADER_SIZE 256 // with its padding
#define ENTRY_SIZE 8
#define FLAG_TOP_FRAME 1

// Which words of the runtime's `moduledata` hold the two addresses that the table lacks.
#define MODULE_TEXT 22
#define MODULE_FUNCTION_DATA(table) ((table)->is_old ? 38U : 40U)

static bool read_header(struct go_table *table, const struct object *object, struct bytes all,
			uint64_t names)
{
	struct cursor c = cursor_over(all, object->big_endian);
	uint32_t magic = cursor_u32(&c);
	cursor_skip(&c, 2);
	unsigned quantum = cursor_u8(&c), word = cursor_u8(&c);
	uint64_t function_count = cursor_uint(&c, word);
	// The count of files, and an address that later versions omit.
	cursor_skip(&c, (uint64_t)2 * word);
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
	return !c.failed && function_count <= table->functions.size / ENTRY_SIZE;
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
	     cursor_more(&c) && segments_tried < GO_BUDGET_PER_BYTE * object->file.size;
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

bool go_function_read(const struct go_table *table, uint64_t number, struct go_function *function)
{
	struct cursor entry = cursor_at(table->functions, ENTRY_SIZE * number, table->big_endian);
	function->start = table->text + cursor_u32(&entry);
	struct cursor c = cursor_at(table->functions, cursor_u32(&entry), table->big_endian);
	function->end = table->text + cursor_u32(&entry);

	bool is_its_own = table->text + cursor_u32(&c) == function->start;
	function->name = cursor_u32(&c);
	cursor_skip(&c, 8); // arguments and deferred calls
	function->frame_sizes = cursor_u32(&c);
	function->files = cursor_u32(&c);
	function->lines = cursor_u32(&c);
	uint64_t list_count = cursor_u32(&c);
	function->unit = cursor_u32(&c);
	cursor_skip(&c, table->is_old ? 1 : 5); // its first line, and the runtime's number for it
	function->is_outermost = cursor_u8(&c) & FLAG_TOP_FRAME;
	cursor_skip(&c, 1);
	uint64_t data_count = cursor_u8(&c);
	function->more_lists = cursor_bytes(&c, 4 * list_count);
	function->data = cursor_bytes(&c, 4 * data_count);
	return !entry.failed && !c.failed && is_its_own && function->start <= function->end;
}

// Each step is a change of the value, in zigzag form, and how much code the new value holds for.
bool go_runs_read(const struct go_table *table, uint32_t list, uint32_t code_size, int64_t *budget,
		  go_run_list *runs)
{
	runs->count = 0;
	if (list == 0)
		return true;
	struct cursor c = cursor_at(table->steps, list, false);
	uint32_t value = UINT32_MAX, end = 0;
	for (bool first = true; end < code_size && (*budget)-- > 0; first = false) {
		uint32_t change = (uint32_t)cursor_uleb(&c);
		if (change == 0 && !first)
			break;
		value += -(change & 1) ^ change >> 1;
		end = (uint32_t)min_u64(end + (uint64_t)(uint32_t)cursor_uleb(&c) * table->quantum,
					code_size);
		vector_push(runs, (struct go_run){ end, (int32_t)value });
	}
	return !c.failed && *budget > 0;
}

// A function's lists all run to the end of its code, which damage seldom leaves so.
static uint64_t count_sound_functions(const struct go_table *table)
{
	int64_t budget = (int64_t)(GO_BUDGET_PER_BYTE * table->size);
	go_run_list runs = { 0 };
	uint64_t count = 0;
	for (uint64_t i = 0; i < table->function_count && budget > 0; i++) {
		struct go_function f;
		if (!go_function_read(table, i, &f))
			continue;
		uint32_t lists[] = { f.frame_sizes, f.files, f.lines },
			 ends[COUNT_OF(lists)] = { 0 };
		for (size_t n = 0; n < COUNT_OF(lists); n++)
			if (go_runs_read(table, lists[n], UINT32_MAX, &budget, &runs) &&
			    runs.count > 0)
				ends[n] = vector_last(&runs)->end;
		count += ends[0] > 0 && ends[0] <= f.end - f.start && ends[0] == ends[1] &&
			 ends[0] == ends[2] && *(string_table_at(table->names, f.name) ?: "");
	}
	vector_deinit(&runs);
	return count;
}

bool go_table_find_soundest(struct go_table *table, const struct object *objects, size_t count,
			    struct arena *scratch)
{
	size_t found = 0;
	uint64_t most = 0;
	for (const struct object *o = objects; o < objects + count; o++) {
		struct go_table copy;
		if (o->arch != objects->arch || !go_table_find(&copy, o, scratch))
			continue;
		if (found == 1)
			most = count_sound_functions(table);
		uint64_t sound = found > 0 ? count_sound_functions(&copy) : 0;
		if (found++ == 0 || sound > most) {
			*table = copy;
			most = sound;
		}
	}
	return found > 0;
}
