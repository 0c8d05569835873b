#include "unwind/index/build.h"

#include "base/parallel.h"
#include "unwind/breakpad/sym_set.h"
#include "unwind/code/derive.h"
#include "unwind/index/draft.h"
#include "unwind/objects/companion.h"
#include "unwind/objects/dynamic.h"
#include "unwind/objects/embedded.h"
#include "unwind/objects/identity.h"
#include "unwind/symbols/elf_sources.h"
#include "unwind/tables/tables.h"

#define HURRIED_TRACING MIB

// What the tables and the code show. It is kept apart, as another thread may fill it.
struct unwinding {
	struct arena arena;
	struct warnings warnings;
	struct module_code code;
	call_list calls;
};

struct builder {
	struct build_options options;
	struct arena arena;
	struct warnings warnings;
	struct object *objects; // the first is the one that loads, if any does
	size_t object_count;
	struct object *companions;
	size_t companion_count;
	struct sym_set breakpad;
	const struct arch *arch;
	struct code_range code;
	elf_symbol_list symbols;
	elf_symbol_list all_names; // those and the Breakpad files', if there are any of these
	struct unwinding unwinding;
	struct index_draft draft;
};

static bool holds_code(const struct object *object)
{
	return object_bytes_at(object, code_range_of(object).start).size > 0;
}

// Any order would do, so long as it depends on the contents alone.
static int by_usefulness(const void *left, const void *right)
{
	const struct object *a = left, *b = right;
	return (int)holds_code(b) - (int)holds_code(a) ?: COMPARE(a->truncated, b->truncated) ?:
		COMPARE(b->file.size, a->file.size)   ?: memcmp(a->file.data, b->file.data, a->file.size);
}

static bool has_whole_copy(const struct builder *b, const struct object *cut)
{
	for (const struct object *o = b->objects; o < b->objects + b->object_count; o++)
		if (!o->truncated && bytes_equal(bytes_clip(o->file, 0, cut->file.size), cut->file))
			return true;
	return false;
}

// Every copy of a binary has the same one, so the first that can be read will do.
static void add_embedded_object(struct builder *b)
{
	struct error err;
	for (size_t i = 0; i < b->object_count; i++) {
		if (!has_embedded_object(&b->objects[i]))
			continue;
		if (embedded_object_read(&b->objects[b->object_count], &b->objects[i], &b->arena,
					 &err)) {
			b->object_count++;
			return;
		}
		warn(&b->warnings, "%s", err.message);
	}
}

static bool add_file(struct builder *b, struct bytes file, struct error *err)
{
	if (unspool_file_type(file).kind == FILE_BREAKPAD) {
		struct sym_member member = { 0 };
		return sym_file_open(&member.file, file, &b->arena, err) &&
		       (vector_push(&b->breakpad.members, member) || error_no_memory(err));
	}
	struct object object;
	if (!object_read(&object, file, &b->arena, err))
		return false;
	if (form_is_companion(form_of_object(&object)))
		b->companions[b->companion_count++] = object;
	else
		b->objects[b->object_count++] = object;
	return true;
}

static bool read_files(struct builder *b, const struct bytes *files, size_t count,
		       struct error *err)
{
	b->objects = arena_array(&b->arena, count + 1, sizeof *b->objects);
	b->companions = arena_array(&b->arena, count + 1, sizeof *b->companions);
	if (!b->objects || !b->companions)
		return error_no_memory(err);
	error_set(err, ERR_INVALID, "there are no files to index");
	bool is_any_unread = false;
	for (size_t i = 0; i < count; i++) {
		// Of several causes, the one that is told must not depend on the order of the
		// files.
		struct error cause;
		if (add_file(b, files[i], &cause))
			continue;
		if (!is_any_unread || strcmp(cause.message, err->message) < 0)
			*err = cause;
		is_any_unread = true;
	}
	if (b->object_count + b->breakpad.members.count == 0)
		return false;
	if (is_any_unread)
		warn(&b->warnings, "a file was left out, as %s", err->message);
	return true;
}

static void settle_objects(struct builder *b)
{
	qsort(b->objects, b->object_count, sizeof *b->objects, by_usefulness);

	for (size_t i = 0; i < b->object_count; i++)
		if (b->objects[i].truncated && !has_whole_copy(b, &b->objects[i]))
			warn(&b->warnings,
			     "a file is cut short at %zu bytes; check that it was copied whole",
			     b->objects[i].file.size);
	if (!b->objects->arch)
		warn(&b->warnings, "unwind tables are read for %s only, and this is ELF machine %u",
		     arch_names, b->objects->machine);
	b->arch = b->objects->arch;
	b->code = code_range_of(b->objects);
	if (b->options.is_hurried)
		object_drop_packed_sections(b->objects);
	else
		add_embedded_object(b);
}

static void describe_elf_module(struct builder *b)
{
	settle_objects(b);
	const struct object *object = b->objects;
	struct identity identity = identity_of_object(object, &b->arena);
	sym_set_settle(&b->breakpad, identity.debug_id, &b->warnings);
	struct dynamic dynamic = dynamic_of(object);
	struct index_header *header = &b->draft.header;
	*header = (struct index_header){
		.machine = (uint16_t)object->machine,
		.elf_flags = object->flags,
		.word_size = (uint8_t)object->word_size,
		.big_endian = object->big_endian,
		.base = object->base,
		.span = object->end - object->base,
		.entry = object->entry > object->base ? object->entry - object->base : 0,
		.dynamic = dynamic.address ? dynamic.address - object->base : 0,
		.code_start = (uint32_t)(b->code.start - object->base),
		.code_end = (uint32_t)(b->code.end - object->base),
		.is_fixed = object->type == ET_EXEC,
	};
	header->code_id = draft_text(&b->draft, identity.code_id);
	header->debug_id = draft_text(&b->draft, identity.debug_id);
	header->soname = draft_text(&b->draft, dynamic.soname);
	header->interpreter = draft_text(&b->draft, dynamic.interpreter);

	// A debug file keeps its segments' addresses, but not their places in the binary.
	size_t count = holds_code(object) ? object->segment_count : 0;
	for (size_t i = 0; i < count; i++) {
		const struct segment *s = &object->segments[i];
		struct index_segment entry = { s->address - object->base, s->memory_size, s->offset,
					       s->file_size, (s->flags & PF_X) != 0 };
		if (s->type == PT_LOAD)
			buffer_append(&b->draft.parts[PART_SEGMENTS], &entry, sizeof entry);
	}
}

static void describe_breakpad_module(struct builder *b)
{
	sym_set_settle(&b->breakpad, NULL, &b->warnings);
	const struct sym_file *richest = &b->breakpad.members.items->file;
	// Any other code id says no more than the debug id, and tools spell them in many ways.
	const char *code_id = NULL;
	vector_each(member, &b->breakpad.members) {
		b->arch = b->arch ?: member->file.arch;
		if (!code_id && member->file.has_whole_build_id)
			code_id = member->file.identity.code_id;
	}
	b->code = (struct code_range){ .end = UINT32_MAX };
	struct index_header *header = &b->draft.header;
	*header = (struct index_header){ .word_size = 8, .lacks_layout = true };
	if (b->arch) {
		header->machine = b->arch->elf_machine;
		header->word_size = b->arch->word_size;
		header->big_endian = b->arch->big_endian;
	} else {
		warn(&b->warnings, "unwind tables are read for %s only, and this is another CPU",
		     arch_names);
	}
	header->code_id = draft_text(&b->draft, code_id);
	header->debug_id = draft_text(&b->draft, richest->identity.debug_id);
}

static void widen_code(struct index_header *header, uint32_t start, uint32_t end)
{
	header->code_start =
		header->code_end ? (uint32_t)min_u64(header->code_start, start) : start;
	header->span = header->code_end = (uint32_t)max_u64(header->code_end, end);
}

// Breakpad files show where the code lies only by what they describe.
static void estimate_layout(struct builder *b, const span_list *rows)
{
	vector_each(name, &b->all_names)
		widen_code(&b->draft.header, name->start,
			   name->sized ? name->end : name->start + 1);
	vector_each(row, rows)
		widen_code(&b->draft.header, row->start, row->end);
}

static const elf_symbol_list *names_of(const struct builder *b)
{
	return b->breakpad.members.count > 0 ? &b->all_names : &b->symbols;
}

static bool compile_tables(struct builder *b, struct rule_table *table)
{
	unsigned sources = b->options.sources, weakest = 1u << SOURCE_EXIDX;
	bool ok = tables_compile(table, b->objects, b->object_count, sources & ~weakest);
	if (sources >> SOURCE_BREAKPAD & 1)
		sym_set_compile(&b->breakpad, &b->all_names, table);
	ok &= tables_compile(table, b->objects, b->object_count, sources & weakest);
	rule_table_settle(table);
	return ok && !table->rules.failed;
}

static void read_code(struct builder *b, struct rule_table *table, landmark_list *landmarks)
{
	struct module_code *code = &b->unwinding.code;
	call_list *calls = &b->unwinding.calls;
	if (b->object_count > 0) {
		module_code_init(code, b->objects, b->code, &b->symbols);
		code_find_calls(code, calls);
	} else {
		code->has_named_entry = b->breakpad.members.items->file.origin == SYM_FROM_ELF;
	}
	// A Breakpad file's names are no guide to tracing, as they do not give the mode.
	struct module_code named = *code;
	named.symbols = names_of(b);
	code_find_landmarks(&named, calls, table, landmarks);
	if (b->options.read_code && b->object_count > 0)
		code_derive_rules(code, calls, b->options.is_hurried ? HURRIED_TRACING : UINT64_MAX,
				  table);
}

static void add_rules(struct builder *b)
{
	struct unwinding *u = &b->unwinding;
	u->warnings.arena = &u->arena;
	u->code = (struct module_code){ .arch = b->arch, .range = b->code };
	struct rule_table table = { .arch = b->arch, .code = b->code, .warnings = &u->warnings };
	landmark_list landmarks = { 0 };
	bool ok = compile_tables(b, &table);
	if (ok && b->arch)
		read_code(b, &table, &landmarks);
	if (ok && !u->code.pieces.failed && !table.rows.failed && !table.rules.failed)
		draft_rules(&b->draft, &table);
	else
		b->draft.lacked_memory = true;
	if (b->draft.header.lacks_layout)
		estimate_layout(b, &table.rows);
	draft_landmarks(&b->draft, &landmarks);
	vector_deinit(&landmarks);
	rule_table_deinit(&table);
}

// This needs both the rules and the functions.
static void finish_unwinding(struct builder *b)
{
	struct unwinding *u = &b->unwinding;
	draft_returns(&b->draft, &u->code, &u->calls);
	draft_arguments(&b->draft, &b->breakpad.arguments);
	for (size_t i = 0; i < u->warnings.count; i++)
		warn(&b->warnings, "%s", u->warnings.items[i]);
	b->draft.lacked_memory |= u->arena.failed;
	vector_deinit(&u->calls);
	module_code_deinit(&u->code);
	arena_deinit(&u->arena);
}

// DWARF comes before what was made from it, unless it lacks the inlined calls that this has, as a
// skeleton does without its .dwo.
static void add_locations(struct builder *b, const struct elf_sources *sources)
{
	VECTOR(struct source_map) maps = { 0 }; // borrowed
	bool dwarf_has_calls = false;
	for (size_t i = 0; i < sources->map_count; i++) {
		dwarf_has_calls |= sources->maps[i].calls.count > 0;
		vector_push(&maps, sources->maps[i]);
	}
	uint32_t demerit = 0, dwarf_demerit = 0;
	vector_each(member, &b->breakpad.members) {
		member->map.demerit = demerit += 2;
		if (!dwarf_has_calls && member->map.calls.count > 0)
			dwarf_demerit = demerit + 1;
	}
	vector_each(map, &maps)
		map->demerit = dwarf_demerit;
	vector_each(member, &b->breakpad.members)
		vector_push(&maps, member->map);
	draft_locations(&b->draft, maps.items, maps.count);
	b->draft.lacked_memory |= maps.failed;
	vector_deinit(&maps);
}

static void add_sources(struct builder *b)
{
	struct elf_sources sources = { 0 };
	struct module_objects module = { b->objects, b->object_count, b->companions,
					 b->companion_count, &b->symbols };
	if (b->options.skip_lines || b->object_count == 0 ||
	    elf_sources_read(&sources, &module, b->code, b->options.threads, &b->warnings)) {
		sym_set_read(&b->breakpad, b->code, b->options.skip_lines);
		if (b->breakpad.members.count > 0)
			sym_set_list_names(&b->breakpad, &b->symbols, sources.maps,
					   sources.map_count, b->code, &b->all_names);
		draft_functions(&b->draft, names_of(b), sources.maps, sources.map_count);
		add_locations(b, &sources);
	} else {
		b->draft.lacked_memory = true;
	}
	elf_sources_deinit(&sources);
}

static void add_half(void *builder, size_t half, unsigned worker)
{
	(void)worker;
	(half == 0 ? add_sources : add_rules)(builder);
}

// Much of reading DWARF is one thread's work, such as inflating the entries, so the rules are
// compiled meanwhile. Only a Breakpad file's rules have to wait, for its names.
static void add_sources_and_rules(struct builder *b)
{
	parallel_for(2, b->breakpad.members.count > 0 ? 1 : b->options.threads, add_half, b);
	finish_unwinding(b);
}

static void add_warnings(struct builder *b)
{
	if (b->draft.lacks_names)
		warn(&b->warnings, "the names expand beyond reason, and some were left out");
	struct index_header *header = &b->draft.header;
	header->first_warning = (uint32_t)interned_count(&b->draft.strings) + 1;
	for (size_t i = 0; i < b->warnings.count; i++)
		draft_text(&b->draft, b->warnings.items[i]);
	header->warning_count =
		(uint32_t)interned_count(&b->draft.strings) + 1 - header->first_warning;
}

bool index_build(const struct bytes *files, size_t file_count, struct build_options options,
		 struct buffer *out, struct error *err)
{
	struct builder b = { .options = options, .warnings.arena = &b.arena };
	bool ok = read_files(&b, files, file_count, err);
	if (ok) {
		if (b.object_count > 0) {
			describe_elf_module(&b);
			elf_symbols_read(&b.symbols, b.objects, b.object_count, b.code);
		} else {
			describe_breakpad_module(&b);
		}
		b.draft.header.has_breakpad_file = b.breakpad.members.count > 0;
		for (size_t i = 0; i < file_count; i++)
			b.draft.source_size += files[i].size;
		add_sources_and_rules(&b);
		draft_constants(&b.draft, b.objects, b.object_count);
		b.draft.lacked_memory |= !sym_set_finish(&b.breakpad, &b.warnings);
		add_warnings(&b);
		draft_strings(&b.draft, options.threads);
		b.draft.lacked_memory |= b.arena.failed || b.symbols.failed || b.all_names.failed;
		ok = draft_assemble(&b.draft, out, err);
	}
	draft_deinit(&b.draft);
	vector_deinit(&b.symbols);
	vector_deinit(&b.all_names);
	sym_set_deinit(&b.breakpad);
	arena_deinit(&b.arena);
	return ok;
}

bool unspool_build_index(const struct bytes *files, size_t file_count, unsigned threads,
			 struct buffer *out, struct error *err)
{
	struct build_options everything = { .threads = threads,
					    .sources = ALL_SOURCES,
					    .read_code = true };
	return index_build(files, file_count, everything, out, err);
}
