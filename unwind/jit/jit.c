#include "unwind/jit/jit.h"

#include "unwind/index/index.h"
#include "unwind/jit/workshop.h"
#include "unwind/probe/jit_list.h"

// What one crash may spend. Descriptions may share their bytes, so it is tied to the input's size.
#define BYTES_ALLOWED_ANYWAY (32 * MIB)
#define BYTES_PER_BYTE 32
#define MAX_BYTES (512 * MIB)
#define PIECE_COST (2 * KIB)
#define MAX_CLAIMS_LOOKED_AT (256 * MIB)
#define LOOKUP_COST 64 // in claims
#define MAX_RIVALS 8
#define MAX_DEPTH 4

// What is compiled at one time: an image, a procedure, or a function of a table or of a file.
struct piece {
	const struct claim *claim;
	bool is_from_file;
	struct dyn_entry entry;
	struct dyn_function function;
};

static struct memory_range view_with_constants(const void *context, uint64_t address, size_t size)
{
	const struct jit *jit = context;
	struct bytes held = probe_peek(&jit->survey.probe, address, size);
	const struct module *module = held.size == 0 ? jit->binary_at(jit->context, address) : NULL;
	if (module && module->index)
		held = bytes_clip(index_constants(module->index, address - module->base), 0, size);
	return (struct memory_range){ address, held };
}

static void start(struct jit *jit)
{
	jit->is_surveyed = true;
	survey_make(&jit->survey, jit->snapshot, jit->input);
	jit->probe = jit->survey.probe;
	jit->probe.view = view_with_constants;
	jit->probe.context = jit;
	uint64_t size = jit->snapshot->size;
	vector_each(file, &jit->survey.files)
		size += file->contents.size;
	jit->bytes_left = min_u64(BYTES_ALLOWED_ANYWAY + BYTES_PER_BYTE * size, MAX_BYTES);
	jit->claims_left = MAX_CLAIMS_LOOKED_AT;
}

static const struct claim *newest(struct jit *jit, const struct atlas *atlas, uint64_t address,
				  uint64_t age)
{
	const struct claim *claim = atlas_find(atlas, address, age, &jit->claims_left);
	jit->is_over_budget |= jit->claims_left == 0;
	return claim;
}

// A jitdump says more, but is buffered. Where the two disagree, it has lost the newer code.
static const struct claim *claim_in_files(struct jit *jit, uint64_t address)
{
	const struct claim *dumped = newest(jit, &jit->survey.dumped, address, 0);
	const struct claim *mapped = newest(jit, &jit->survey.mapped, address, 0);
	bool agree = dumped && mapped && dumped->code.start == mapped->code.start &&
		     dumped->code.end == mapped->code.end;
	return agree || !mapped ? dumped : mapped;
}

// Any number of claims may lead to one long record, so reading it is paid for.
static struct perf_function read_record(struct jit *jit, const struct claim *claim)
{
	struct perf_function function = survey_function(&jit->survey, claim);
	jit->bytes_left -= min_u64(function.record.size, jit->bytes_left);
	return function;
}

static struct module *module_of(struct workshop *w)
{
	struct arena *arena = w->jit->snapshot->arena;
	struct bytes kept = { arena_copy(arena, w->index.data, w->index.size), w->index.size };
	struct index *opened = kept.data ? unspool_open_index(kept, &(struct error){ 0 }) : NULL;
	struct module module = { .start = w->base,
				 .end = w->base + (w->table.code.end - w->table.code.base),
				 .path = JIT_MODULE_NAME,
				 .is_generated = true,
				 .looked_up = true,
				 .index = opened ? arena_copy(arena, opened, sizeof *opened) : NULL,
				 .base = w->base };
	unspool_close_index(opened);
	return module.index ? arena_copy(arena, &module, sizeof module) : NULL;
}

// A table has one name for all its functions, so a file's is the better.
static void compile_dyn_entry(struct workshop *w, const struct piece *piece)
{
	const struct dyn_entry *entry = &piece->entry;
	bool is_function = piece->function.fde.contents.size > 0;
	struct address_range code = is_function ? piece->function.code : entry->code;
	const struct claim *named =
		is_function || entry->name.size == 0 ? claim_in_files(w->jit, code.start) : NULL;
	workshop_place(w, code, entry->bias);
	workshop_name(w, named ? read_record(w->jit, named).name : entry->name);
	if (!entry->is_sound)
		warn(&w->warnings, "an entry of libunwind's list is damaged, or leads nowhere");
	else if (is_function)
		compile_dyn_function(w, entry, &piece->function);
	else if (entry->format == DYN_REGIONS)
		compile_regions(w, entry);
	workshop_finish(w, (struct bytes){ 0 });
}

static void compile(struct workshop *w, const struct piece *piece)
{
	const struct survey *survey = &w->jit->survey;
	const struct claim *claim = piece->claim;
	struct gdb_entry image;
	if (piece->is_from_file) {
		struct perf_function function = read_record(w->jit, claim);
		compile_perf_function(w, &function, claim->code,
				      survey->files.items[claim->source].dump.is_from_v8);
	} else if (claim->source == JIT_LIBUNWIND) {
		compile_dyn_entry(w, piece);
	} else if (gdb_entry_read(w->probe, claim->where, &image)) {
		compile_image(w, &image);
	}
}

static struct module *make_module(struct jit *jit, const struct piece *piece)
{
	struct workshop w = { jit, &jit->probe, .warnings.arena = &w.scratch };
	if (jit->depth == MAX_DEPTH || !workshop_spend(&w, PIECE_COST))
		return NULL;
	jit->depth++;
	compile(&w, piece);
	jit->depth--;
	jit->bytes_left -= min_u64(w.index.size, jit->bytes_left);
	struct module *module = w.index.size > 0 && !w.scratch.failed ? module_of(&w) : NULL;
	for (size_t i = 0; i < w.warnings.count; i++)
		warn(jit->snapshot->warnings, "generated code: %s", w.warnings.items[i]);
	jit->snapshot->arena->failed |= w.scratch.failed;
	workshop_deinit(&w);
	return module;
}

static struct module *module_for(struct jit *jit, const struct piece *piece)
{
	// All the claims of an image are one piece, and each function of a table is another.
	uint64_t key[] = { piece->is_from_file,
			   piece->is_from_file ? (uintptr_t)piece->claim : piece->claim->where,
			   piece->function.code.start };
	uint32_t number = intern(&jit->pieces, (struct bytes){ (const uint8_t *)key, sizeof key });
	if (number == jit->modules.count && vector_push(&jit->modules, NULL)) {
		struct module *module = make_module(jit, piece);
		jit->modules.items[number] = module;
	}
	jit->snapshot->arena->failed |= jit->pieces.failed || jit->modules.failed;
	return number < jit->modules.count ? jit->modules.items[number] : NULL;
}

static struct module *registered_module(struct jit *jit, const struct claim *claim,
					uint64_t address)
{
	const struct probe *probe = &jit->probe;
	struct piece piece = { .claim = claim };
	struct dyn_entry *entry = &piece.entry;
	if (claim->source == JIT_LIBUNWIND && !dyn_entry_read(probe, claim->where, entry))
		return NULL;
	if (entry->is_sound && dyn_entry_has_functions(entry) &&
	    !dyn_function_at(probe, entry, address, &piece.function)) {
		entry->is_sound = false;
		piece.function = (struct dyn_function){ 0 };
	}
	return module_for(jit, &piece);
}

static bool describes(const struct module *module, uint64_t address)
{
	return module && (index_function(module->index, address - module->base) ||
			  index_rule(module->index, address - module->base));
}

// An image may claim a range and describe only some of it, as ART's do once it has packed them.
static struct module *look_up(struct jit *jit, uint64_t address)
{
	const struct atlas *registered = &jit->survey.registered;
	struct module *fallback = NULL;
	const struct claim *claim = newest(jit, registered, address, 0);
	for (unsigned rivals = 0; claim && rivals < MAX_RIVALS; rivals++) {
		struct module *module = registered_module(jit, claim, address);
		if (describes(module, address))
			return module;
		if (module && !fallback && address - module->start < module->end - module->start)
			fallback = module;
		claim = newest(jit, registered, address, claim->age + UINT64_C(1));
	}
	claim = claim_in_files(jit, address);
	return claim ? module_for(jit, &(struct piece){ claim, .is_from_file = true }) : fallback;
}

struct module *jit_module_at(struct jit *jit, uint64_t address)
{
	if (!jit->is_surveyed)
		start(jit);
	if (!jit_describes_anything(jit))
		return NULL;
	struct jit_answer *recent = &jit->recent[address % COUNT_OF(jit->recent)];
	if (recent->address != address) {
		jit->claims_left -= min_u64(LOOKUP_COST, jit->claims_left);
		struct module *module = look_up(jit, address);
		*recent = (struct jit_answer){ address, module };
	}
	if (jit->is_over_budget && !jit->has_told_of_budget)
		warn(jit->snapshot->warnings,
		     "generated code takes too much work to describe, and some was passed over");
	jit->has_told_of_budget = jit->is_over_budget;
	return recent->module;
}

void jit_deinit(struct jit *jit)
{
	survey_deinit(&jit->survey);
	interner_deinit(&jit->pieces);
	vector_deinit(&jit->modules);
}
