#include "unwind/symbols/dwarf_module.h"

#include "base/text.h"
#include "unwind/objects/companion.h"
#include "unwind/symbols/dwarf_tree.h"

// Opening reads only the roots. This reads the rest, and so is for when there is a choice.
static bool is_sound_throughout(const struct dwarf *dwarf)
{
	vector_each(unit, &dwarf->units) {
		scope_list scopes = { 0 };
		bool is_sound = dwarf_tree_scan(unit, &scopes, NULL, NULL);
		vector_deinit(&scopes);
		if (!is_sound)
			return false;
	}
	return !dwarf_is_damaged(dwarf);
}

// The soundest copy that comes after `previous`, which may be NULL.
static const struct object *next_supplement(const struct object *previous, struct bytes id,
					    const struct object *companions, size_t count,
					    struct arena *arena)
{
	const struct object *best = NULL;
	for (const struct object *o = companions; o < companions + count; o++)
		if (form_of_object(o) == FORM_DWZ && bytes_equal(supplement_id(o, arena), id) &&
		    (!previous || companions_by_soundness(previous, o) < 0) &&
		    (!best || companions_by_soundness(o, best) < 0))
			best = o;
	return best;
}

// Opens the first copy that shows no damage, or else the last that is tried.
static bool open_supplement(struct dwarf *supplement, const struct object *copy, struct bytes id,
			    const struct object *companions, size_t count, unsigned threads,
			    struct arena *arena)
{
	for (unsigned tried = 1;; tried++) {
		if (!dwarf_open(supplement, copy, NULL, (struct code_range){ 0 }, threads))
			return false;
		copy = next_supplement(copy, id, companions, count, arena);
		if (!copy || tried == MAX_COPIES_TRIED || is_sound_throughout(supplement))
			return true;
		dwarf_close(supplement);
	}
}

static bool open_with_supplement(struct dwarf_module *module, const struct object *own,
				 const struct object *companions, size_t count,
				 struct code_range code, unsigned threads,
				 struct warnings *warnings)
{
	struct arena scratch = { 0 };
	struct supplement_link link = supplement_needed_by(own, &scratch);
	const struct object *found =
		link.id.size ? next_supplement(NULL, link.id, companions, count, &scratch) : NULL;
	if (link.id.size && !found)
		warn(warnings,
		     "some names of inlined functions are in a dwz common file; upload %.512s "
		     "(id %s)",
		     link.path, text_hex(&scratch, link.id));
	bool ok = !scratch.failed &&
		  (!found || open_supplement(&module->supplement, found, link.id, companions, count,
					     threads, &scratch)) &&
		  dwarf_open(&module->own, own, found ? &module->supplement : NULL, code, threads);
	arena_deinit(&scratch);
	dwarf_warn_of_damage(&module->own, "", warnings);
	if (ok && found) {
		dwarf_warn_of_damage(&module->supplement, "in its dwz common file, ", warnings);
		dwarf_pool_budget(&module->own, &module->supplement);
	}
	return ok;
}

bool dwarf_module_open(struct dwarf_module *module, const struct object *own,
		       const struct module_objects *objects, struct code_range code,
		       unsigned threads, struct warnings *warnings)
{
	return open_with_supplement(module, own, objects->companions, objects->companion_count,
				    code, threads, warnings) &&
	       split_files_join(&module->split, &module->own, objects, threads, warnings);
}

void dwarf_module_close(struct dwarf_module *module)
{
	split_files_close(&module->split);
	dwarf_close(&module->own);
	dwarf_close(&module->supplement);
}
