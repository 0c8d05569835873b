// Reading an index: one that was just built, or one that a disk has damaged.
#include "tests/fuzz/shelf.h"
#include "unwind/emit/pieces.h"
#include "unwind/include/serving.h"
#include "unwind/tables/expression.h"

#define MAX_LOOKUPS 256 // of each kind

// A memory in which no two words are alike, and half of which is missing.
static bool read_anywhere(void *context, uint64_t address, size_t width, uint64_t *value)
{
	(void)context;
	require(width >= 1 && width <= sizeof *value);
	*value = address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - 8 * width);
	return (int64_t)address >= 0;
}

static void follow(const struct index *index, const struct rule *rule, const struct recipe *recipe)
{
	if (recipe->kind != RECIPE_EXPRESSION && recipe->kind != RECIPE_AT_EXPRESSION)
		return;
	struct registers registers = { 0 };
	for (unsigned slot = 0; slot + 1 < index->arch->register_count; slot++)
		register_set(&registers, slot, 0x1000 * (uint64_t)slot);
	struct expression_frame frame = {
		.arch = index->arch,
		.big_endian = index->header->big_endian,
		.registers = &registers,
		.read = read_anywhere,
	};
	struct bytes code = exact_copy(recipe_expression(rule, recipe));
	uint64_t cfa = 0x8000, value;
	expression_evaluate(code, &frame, recipe == &rule->cfa ? NULL : &cfa, &value);
	struct buffer words = { 0 };
	expression_describe(&words, code, frame.arch, frame.big_endian);
	buffer_deinit(&words);
	free_copy(code);
}

static void check_place(struct place place)
{
	struct bytes texts[] = { place.function, place.file };
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		require(!texts[i].data || (texts[i].size <= UNSPOOL_MAX_NAME_SIZE &&
					   strlen((const char *)texts[i].data) <= texts[i].size));
}

static void look_up(const struct index *index, uint64_t offset, struct arena *arena)
{
	struct symbol symbol;
	index_symbol(index, offset, arena, &symbol);
	check_place(symbol.place);
	for (size_t i = 0; i < symbol.inline_count; i++)
		check_place(symbol.inlines[i]);
	const struct landmark *landmark = index_landmark(index, offset);
	require(!landmark || offset < landmark->end);
	index_return(index, offset, &(unsigned){ 0 });
	index_arguments_size(index, offset);
}

void consult_index(const struct index *index)
{
	struct arena arena = { 0 };
	struct piece piece = { 0 };
	for (size_t i = 0; i < MAX_LOOKUPS && piece_next(index, &piece); i++) {
		look_up(index, piece.start, &arena);
		if (!piece.rule || !index->arch)
			continue;
		follow(index, piece.rule, &piece.rule->cfa);
		for (size_t saved = 0; saved < piece.rule->count; saved++)
			follow(index, piece.rule, &piece.rule->saved[saved]);
	}
	uint64_t offset = 0;
	for (size_t i = 0; i < MAX_LOOKUPS && offset < UINT32_MAX; i++) {
		look_up(index, offset, &arena);
		offset = index_location_end(index, (uint32_t)offset);
	}
	look_up(index, UINT64_MAX, &arena);
	for (size_t i = 0; i < MAX_LOOKUPS; i++)
		if (!unspool_index_warning(index, i))
			break;
	unspool_index_contents(index);
	arena_deinit(&arena);
}

// The last member is an index, and any before it are a crash to walk with it. Or it is a Breakpad
// file, which is the shortest way to have one written.
void fuzz_index(const struct input *input)
{
	struct bytes file = input->members[input->count - 1].contents;
	if (unspool_file_type(file).kind == FILE_BREAKPAD) {
		fuzz_breakpad(input);
		return;
	}
	// Mending these lets a shorter file, or one that was kept from an older version, go
	// further.
	struct index_header *header = (struct index_header *)file.data;
	if (file.size >= sizeof *header && input->dice % 64 != 0) {
		header->version = UNSPOOL_INDEX_VERSION;
		header->size = file.size;
	}
	struct shelf shelf = { 0 };
	struct error err;
	const struct index *index = shelf_add_index(&shelf, file, &err);
	if (!index) {
		require_fair_refusal(&err);
		return;
	}
	consult_index(index);
	if (input->count > 1)
		unwind_crash(input, &shelf);
	struct buffer written = { 0 };
	if (is_turn(input, 1) &&
	    !unspool_write_breakpad(index, "app", (struct bytes){ 0 }, &written, &err))
		require_fair_refusal(&err);
	buffer_deinit(&written);
	shelf_deinit(&shelf);
}

void answer_symbolication(const struct input *input)
{
	struct shelf shelf = { 0 };
	struct buffer reply = { 0 };
	struct error err;
	shelf_fill(&shelf, input);
	if (unspool_symbolicate(input->members[0].contents, shelf_source(&shelf), &reply, &err))
		require_json(buffer_bytes(&reply));
	else
		require_fair_refusal(&err);
	buffer_deinit(&reply);
	shelf_deinit(&shelf);
}
