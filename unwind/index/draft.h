// An index while it is being built, and the steps that fill it. Private to the builder.
// Rules and landmarks may be drafted on one thread while functions and locations are on another.
#pragma once

#include "unwind/code/landmarks.h"
#include "unwind/index/format.h"
#include "unwind/symbols/elf_symbols.h"
#include "unwind/symbols/source_map.h"
#include "unwind/tables/rule_table.h"

struct index_draft {
	struct index_header header;
	struct buffer parts[PART_COUNT];
	struct interner strings; // a string's kind, then its text, still mangled
	struct buffer scratch;
	uint64_t source_size; // of the bytes that it is made from, which rations the names
	bool lacks_names;     // because of that
	_Atomic bool lacked_memory;
};

typedef VECTOR(uint32_t) number_list;

// These give a string's number. Only text that the index refers to is stored, and demangled.
uint32_t draft_text(struct index_draft *draft, const char *text);
uint32_t draft_name(struct index_draft *draft, const char *name);

// Writes the address map, and releases the offsets.
void draft_map(struct index_draft *draft, enum index_part part, number_list *offsets);

void draft_rules(struct index_draft *draft, const struct rule_table *table);
void draft_functions(struct index_draft *draft, const elf_symbol_list *symbols,
		     const struct source_map *maps, size_t map_count);
void draft_locations(struct index_draft *draft, const struct source_map *maps, size_t map_count);
void draft_landmarks(struct index_draft *draft, const landmark_list *landmarks);
void draft_constants(struct index_draft *draft, const struct object *objects, size_t count);
void draft_arguments(struct index_draft *draft, const span_list *sizes);
// This follows the functions.
void draft_returns(struct index_draft *draft, const struct module_code *code,
		   const call_list *calls);
// This comes last.
void draft_strings(struct index_draft *draft, unsigned threads);

// Appends the whole index to the empty buffer.
bool draft_assemble(struct index_draft *draft, struct buffer *out, struct error *err);
void draft_deinit(struct index_draft *draft);
