#include "unwind/tables/tables.h"

#include "unwind/tables/cfi.h"
#include "unwind/tables/exidx.h"
#include "unwind/tables/go_rules.h"
#include "unwind/tables/locate.h"
#include "unwind/tables/sframe.h"

// A row takes two bytes of a table at the least, and sixteen of the budget.
#define BUDGET_PER_BYTE 64
#define TERMINATOR_SIZE 4

// The order of trust, after Go's own table. An extract is a file of one table, made from a module's
// others: it can say no more than they did, so it yields to them wherever they are exact at every
// instruction.
static const struct {
	enum rule_source source;
	bool from_extracts;
} passes[] = {
	{ SOURCE_DEBUG_FRAME, false }, { SOURCE_EH_FRAME, false }, { SOURCE_DEBUG_FRAME, true },
	{ SOURCE_EH_FRAME, true },     { SOURCE_SFRAME, false },   { SOURCE_SFRAME, true },
	{ SOURCE_EXIDX, false },       { SOURCE_EXIDX, true },
};

struct compiler {
	struct rule_table *table;
	struct arena scratch;
	VECTOR(struct table_bytes) done;
};

static bool holds_a_table(const struct table_place *place, unsigned word_size)
{
	if (place->needs_search)
		return cfi_is_in_segment(&place->loaded, word_size);
	return (place->section ? place->section->stored : place->loaded.contents).size >
	       TERMINATOR_SIZE;
}

bool has_unwind_tables(const struct object *object)
{
	struct table_places places;
	for (unsigned source = 0; source < SOURCE_COUNT; source++) {
		locate_tables(object, source, &places);
		for (size_t i = 0; i < places.count; i++)
			if (holds_a_table(&places.items[i], object->word_size))
				return true;
	}
	struct arena scratch = { 0 };
	bool has_go_table =
		object->arch && go_table_find(&(struct go_table){ 0 }, object, &scratch);
	arena_deinit(&scratch);
	return has_go_table;
}

static bool is_extract(const struct object *object)
{
	size_t substantial = 0;
	for (size_t i = 0; i < object->section_count; i++) {
		const struct section *section = &object->sections[i];
		substantial += section->stored.size > 0 && section->type != SHT_NOTE &&
			       section->type != SHT_STRTAB && section->type != SHT_SYMTAB;
	}
	return substantial == 1 && !object->is_embedded;
}

// A binary and its stripped copy hold the same tables, and a file cut short holds their start.
static bool is_repeat(const struct compiler *c, const struct table_bytes *bytes)
{
	vector_each(earlier, &c->done)
		if (earlier->address == bytes->address &&
		    bytes_equal(bytes_clip(earlier->contents, 0, bytes->contents.size),
				bytes->contents))
			return true;
	return false;
}

static void compile_place(struct compiler *c, const struct object *object, enum rule_source source,
			  const struct table_place *place)
{
	struct rule_table *table = c->table;
	struct table_bytes bytes = place->loaded;
	struct error err;
	if (place->section) {
		bytes = (struct table_bytes){ .address = place->section->address,
					      .big_endian = object->big_endian,
					      .object = object };
		if (!section_contents(object, place->section, &c->scratch, &bytes.contents, &err))
			warn(table->warnings, "%s", err.message);
	}
	if (bytes.contents.size == 0 || is_repeat(c, &bytes))
		return;
	vector_push(&c->done, bytes);

	// The file's size counts too, as a few bytes of SFrame rightly cover a long PLT.
	table->budget = BUDGET_PER_BYTE * (bytes.contents.size + 16 * KIB) + 4 * object->file.size;
	if (place->needs_search)
		cfi_compile_segment(table, &bytes);
	else if (source == SOURCE_SFRAME)
		sframe_compile(table, &bytes);
	else if (source == SOURCE_EXIDX)
		exidx_compile(table, &bytes);
	else
		cfi_compile(table, &bytes, source);
}

static void compile_go_table(struct compiler *c, const struct object *objects, size_t count)
{
	struct go_table go;
	if (!c->table->arch || !go_table_find_soundest(&go, objects, count, &c->scratch))
		return;
	c->table->budget = BUDGET_PER_BYTE * (go.size + 16 * KIB);
	go_rules_compile(c->table, &go);
	c->table->layer++;
}

static void compile_object(struct compiler *c, const struct object *object, enum rule_source source)
{
	struct table_places places;
	locate_tables(object, source, &places);
	for (size_t i = 0; i < places.count; i++)
		compile_place(c, object, source, &places.items[i]);
	c->table->layer++;
}

bool tables_compile(struct rule_table *table, const struct object *objects, size_t object_count,
		    unsigned sources)
{
	struct compiler c = { .table = table };
	if (sources >> SOURCE_GO & 1)
		compile_go_table(&c, objects, object_count);
	for (size_t pass = 0; pass < COUNT_OF(passes); pass++)
		for (const struct object *o = objects; o < objects + object_count; o++)
			if ((sources >> passes[pass].source & 1) && o->arch == table->arch &&
			    o->big_endian == objects->big_endian &&
			    is_extract(o) == passes[pass].from_extracts)
				compile_object(&c, o, passes[pass].source);
	bool ok = !c.scratch.failed && !table->rows.failed && !table->rules.failed;
	arena_deinit(&c.scratch);
	vector_deinit(&c.done);
	return ok;
}
