// From the files of one module to an index, and from that back to tables.
#include "tests/fuzz/fuzz.h"
#include "unwind/emit/emit.h"
#include "unwind/emit/missing.h"
#include "unwind/include/serving.h"
#include "unwind/index/build.h"
#include "unwind/tables/tables.h"

static void check_links(struct symbol_links links)
{
	require(links.count <= UNSPOOL_MAX_LINKS);
	for (size_t i = 0; i < links.count; i++)
		require(strlen(links.items[i].id) + strlen(links.items[i].path ?: "") > 0);
}

// As the server does before it keeps a file, and when a debugger asks for one.
static void inspect(const struct bytes *files, size_t count)
{
	struct arena arena = { 0 };
	struct error err;
	for (size_t i = 0; i < count; i++) {
		struct object_summary summary;
		if (!unspool_describe(files[i], "app", &arena, &summary, &err) ||
		    !unspool_inspect(files[i], &arena, &summary, &err)) {
			require_fair_refusal(&err);
			continue;
		}
		require(summary.key_count <= COUNT_OF(summary.keys));
		check_links(summary.needs);
		check_links(summary.offers);
	}
	arena_deinit(&arena);
	for (unsigned kind = 0; kind <= DEBUG_PART_SECTION; kind++) {
		struct debug_part part;
		if (unspool_find_debug_part(files, count, kind, ".debug_info", &part, &err))
			require(part.file < count &&
				add_saturating(part.offset, part.size) <= files[part.file].size);
	}
}

// Whatever is written must be fit to read.
static void read_back(struct bytes written)
{
	struct buffer built = { 0 };
	struct bytes file = exact_copy(written);
	struct build_options options = { .threads = 1, .sources = ALL_SOURCES };
	require(index_build(&file, 1, options, &built, &(struct error){ 0 }));
	free_copy(file);
	buffer_deinit(&built);
}

static void write_tables(const struct index *index, struct bytes file, unsigned choice)
{
	struct arena arena = { 0 };
	struct object object;
	struct error err;
	if (index->arch && object_read(&object, file, &arena, &err)) {
		struct emission emission = { .object = &object, .index = index };
		unsigned version = choice % (LATEST_SFRAME_VERSION + 1);
		if (version ? emit_sframe(&emission, version, &err)
			    : emit_debug_frame(&emission, &err))
			read_back(buffer_bytes(&emission.file));
		else
			require_fair_refusal(&err);
		emission_deinit(&emission);
		missing_list missing = { 0 };
		find_missing_rules(&object, index, &missing);
		vector_deinit(&missing);
	}
	arena_deinit(&arena);
}

static void write_breakpad(const struct index *index, const struct input *input)
{
	struct buffer written = { 0 };
	struct error err;
	struct bytes file = input->members[0].contents;
	bool is_model = input->count == 1 && unspool_file_type(file).kind == FILE_BREAKPAD;
	if (unspool_write_breakpad(index, "app", is_model ? file : (struct bytes){ 0 }, &written,
				   &err))
		read_back(buffer_bytes(&written));
	else
		require_fair_refusal(&err);
	buffer_deinit(&written);
}

static void use_index(const struct input *input, struct bytes built)
{
	struct bytes bytes = exact_copy(built);
	struct index *index = unspool_open_index(bytes, &(struct error){ 0 });
	require(index);
	consult_index(index);
	if (is_turn(input, 0))
		write_breakpad(index, input);
	if (is_turn(input, 1) && input->count == 1)
		write_tables(index, input->members[0].contents, input->dice / 8);
	unspool_close_index(index);
	free_copy(bytes);
}

static void build(const struct input *input, struct build_options options)
{
	struct bytes files[MAX_MEMBERS], reversed[MAX_MEMBERS];
	for (size_t i = 0; i < input->count; i++)
		files[i] = reversed[input->count - 1 - i] = input->members[i].contents;
	inspect(files, input->count);

	struct buffer built = { 0 }, again = { 0 };
	struct error err;
	options.threads = 1;
	if (index_build(files, input->count, options, &built, &err))
		use_index(input, buffer_bytes(&built));
	else
		require_fair_refusal(&err);
	if (input->count > 1 && is_turn(input, 2)) {
		index_build(reversed, input->count, options, &again, &err);
		require(bytes_equal(buffer_bytes(&built), buffer_bytes(&again)));
	}
	buffer_deinit(&built);
	buffer_deinit(&again);
}

// Each leaves out what is another's, for speed. The walk leaves out nothing.

void fuzz_tables(const struct input *input)
{
	build(input, (struct build_options){ .sources = ALL_SOURCES, .skip_lines = true });
}

void fuzz_code(const struct input *input)
{
	unsigned sources = input->dice / 64 % 4 == 0 ? ALL_SOURCES : 0;
	build(input,
	      (struct build_options){ .sources = sources, .skip_lines = true, .read_code = true });
}

void fuzz_sources(const struct input *input)
{
	build(input, (struct build_options){ .sources = 1u << SOURCE_GO });
}

void fuzz_breakpad(const struct input *input)
{
	if (unspool_file_type(input->members[0].contents).kind == FILE_JSON)
		answer_symbolication(input);
	else
		build(input, (struct build_options){ .sources = ALL_SOURCES });
}
