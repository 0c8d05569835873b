// The parts of an index that come from reading the code: where calls return to, what they push,
// and landmarks.
#include "unwind/index/draft.h"

#include "unwind/index/address_map.h"

// A call may enter a little way in, past instructions that only other modules' calls need.
#define ENTRY_SLACK 16

static bool is_among_stubs(const struct section *const *stubs, size_t count, uint64_t address)
{
	for (size_t i = 0; i < count; i++)
		if (stubs[i] && address - stubs[i]->address < stubs[i]->size)
			return true;
	return false;
}

// For each function, the tag of a call to its entry.
static uint8_t *list_tags(const struct index_function *functions, size_t count,
			  const elf_symbol_list *symbols)
{
	uint8_t *tags = malloc(count + 1);
	for (size_t i = 0; tags && i < count; i++) {
		const struct elf_symbol *symbol = elf_symbol_at(symbols, functions[i].start);
		tags[i] =
			symbol && symbol->is_label ? CALLEE_UNKNOWN : callee_tag(functions[i].name);
	}
	return tags;
}

void draft_returns(struct index_draft *draft, const struct module_code *code,
		   const call_list *calls)
{
	number_list offsets = { 0 };
	if (calls->count == 0 && !calls->failed) { // as where there is no binary
		draft_map(draft, PART_RETURN_MAP, &offsets);
		return;
	}
	const struct section *stubs[] = { object_section(code->object, ".plt"),
					  object_section(code->object, ".plt.sec"),
					  object_section(code->object, ".plt.got") };
	const struct index_function *functions = (const void *)draft->parts[PART_FUNCTIONS].data;
	struct address_map map;
	bool has_functions = !draft->parts[PART_FUNCTIONS].failed && !draft->lacked_memory &&
			     address_map_open(&map, buffer_bytes(&draft->parts[PART_FUNCTION_MAP]));
	uint8_t *tags = list_tags(functions, has_functions ? map.count : 0, code->symbols);
	vector_each(call, calls) {
		uint32_t number =
			has_functions && tags ? address_map_find(&map, call->callee) : NOT_IN_MAP;
		const struct index_function *callee =
			number != NOT_IN_MAP ? &functions[number] : NULL;
		uint8_t tag = CALLEE_UNKNOWN;
		if (call->callee &&
		    is_among_stubs(stubs, COUNT_OF(stubs), code->range.base + call->callee))
			tag = CALLEE_IMPORTED;
		else if (call->callee && callee && call->callee - callee->start <= ENTRY_SLACK &&
			 call->callee < callee->end)
			tag = tags[number];
		vector_push(&offsets, call->returns_to);
		buffer_byte(&draft->parts[PART_RETURNS], tag);
	}
	draft_map(draft, PART_RETURN_MAP, &offsets);
	draft->lacked_memory |= calls->failed || !tags;
	free(tags);
}

static void add_size(struct index_draft *draft, number_list *offsets, uint32_t offset,
		     uint32_t size)
{
	vector_push(offsets, offset);
	buffer_append(&draft->parts[PART_ARGUMENTS], &size, sizeof size);
}

void draft_arguments(struct index_draft *draft, const span_list *sizes)
{
	number_list offsets = { 0 };
	vector_each(span, sizes) {
		add_size(draft, &offsets, span->start, span->value);
		if (span == vector_last(sizes) || span[1].start > span->end)
			add_size(draft, &offsets, span->end, 0);
	}
	draft_map(draft, PART_ARGUMENT_MAP, &offsets);
}

void draft_landmarks(struct index_draft *draft, const landmark_list *landmarks)
{
	number_list offsets = { 0 };
	vector_each(landmark, landmarks) {
		vector_push(&offsets, landmark->start);
		buffer_append(&draft->parts[PART_LANDMARKS], landmark, sizeof *landmark);
	}
	draft_map(draft, PART_LANDMARK_MAP, &offsets);
	draft->lacked_memory |= landmarks->failed;
}
