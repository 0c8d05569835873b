#include "unwind/symbols/dwarf_module.h"

#include "base/parallel.h"
#include "base/text.h"
#include "unwind/objects/companion.h"
#include "unwind/symbols/dwarf_survey.h"
#include "unwind/symbols/dwarf_tree.h"

struct split_file {
	const struct object *object;
	struct dwarf dwarf;
	bool lacked_memory;
};

struct offer {
	const struct dwarf_unit *unit;
	bool is_checked;
};

// The split units at hand: for each id, the soundest.
struct offers {
	struct interner ids;
	VECTOR(struct offer) units; // in the same order
};

struct opener {
	struct dwarf_module *module;
	unsigned threads_each;
};

// Of two files that offer the same, one may be a broken copy. Only their contents may decide.
static int by_soundness(const struct object *a, const struct object *b)
{
	if (a == b)
		return 0;
	return COMPARE(a->truncated, b->truncated) ?: COMPARE(b->file.size, a->file.size) ?:
		memcmp(a->file.data, b->file.data, a->file.size);
}

// Opening reads only the roots. This reads the rest, and so is for when there is a choice.
static bool has_sound_entries(const struct dwarf_unit *unit)
{
	scope_list scopes = { 0 };
	bool is_sound = dwarf_tree_scan(unit, &scopes, NULL, NULL);
	vector_deinit(&scopes);
	return is_sound;
}

static bool is_sound_throughout(const struct dwarf *dwarf)
{
	vector_each(unit, &dwarf->units)
		if (!has_sound_entries(unit))
			return false;
	return !dwarf_is_damaged(dwarf);
}

static void pool_budget(struct dwarf *own, struct dwarf *companion)
{
	own->budget += companion->budget > 0 ? companion->budget : 0;
	companion->payer = own;
}

// The soundest copy that comes after `previous`, which may be NULL.
static const struct object *next_supplement(const struct object *previous, struct bytes id,
					    const struct object *companions, size_t count,
					    struct arena *arena)
{
	const struct object *best = NULL;
	for (const struct object *o = companions; o < companions + count; o++)
		if (form_of_object(o) == FORM_DWZ && bytes_equal(supplement_id(o, arena), id) &&
		    (!previous || by_soundness(previous, o) < 0) &&
		    (!best || by_soundness(o, best) < 0))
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
		pool_budget(&module->own, &module->supplement);
	}
	return ok;
}

static void open_split_file(void *context, size_t number, unsigned worker)
{
	(void)worker;
	const struct opener *opener = context;
	struct split_file *file = &opener->module->split_files[number];
	file->lacked_memory = !dwarf_open(&file->dwarf, file->object, NULL,
					  opener->module->own.code, opener->threads_each);
}

static bool open_split_files(struct dwarf_module *module, const struct object *companions,
			     size_t count, unsigned threads)
{
	if (!(module->split_files = calloc(count + 1, sizeof *module->split_files)))
		return false;
	for (size_t i = 0; i < count; i++)
		if (form_of_object(&companions[i]) != FORM_DWZ)
			module->split_files[module->split_file_count++].object = &companions[i];
	struct opener opener = { module, module->split_file_count == 1 ? threads : 1 };
	parallel_for(module->split_file_count, threads, open_split_file, &opener);
	for (size_t i = 0; i < module->split_file_count; i++)
		if (module->split_files[i].lacked_memory)
			return false;
	return true;
}

static int by_preference(const void *left, const void *right)
{
	const struct split_file *a = *(const struct split_file *const *)left,
				*b = *(const struct split_file *const *)right;
	return COMPARE(dwarf_is_damaged(&a->dwarf), dwarf_is_damaged(&b->dwarf))
		       ?: by_soundness(a->object, b->object);
}

static void add_offer(struct offers *offers, const struct dwarf_unit *unit)
{
	uint32_t number = intern_u64(&offers->ids, unit->split_id);
	if (number >= offers->units.count) {
		vector_push(&offers->units, (struct offer){ .unit = unit });
		return;
	}
	struct offer *held = &offers->units.items[number];
	held->is_checked = held->is_checked || has_sound_entries(held->unit);
	if (!held->is_checked)
		held->unit = unit;
}

static void list_offers(const struct dwarf_module *module, struct offers *offers)
{
	VECTOR(const struct split_file *) files = { 0 };
	for (size_t i = 0; i < module->split_file_count; i++)
		vector_push(&files, &module->split_files[i]);
	vector_sort(&files, by_preference);
	vector_each(file, &files)
		vector_each(unit, &(*file)->dwarf.units)
			if (unit->describes_code)
				add_offer(offers, unit);
	offers->units.failed |= files.failed;
	vector_deinit(&files);
}

// The unit is copied, as one source file that is linked in twice has two skeletons with one id.
static void join(struct dwarf_unit *skeleton, const struct dwarf_unit *offered)
{
	struct dwarf_unit split = *offered;
	split.addresses = skeleton->addresses;
	split.base_address = skeleton->base_address;
	if (split.format.version < 5) {
		split.range_lists = bytes_from(skeleton->range_lists, skeleton->ranges_base);
	} else if (split.dwarf->sections[DEBUG_RNGLISTS].size == 0) { // as gcc had it before 11
		split.range_lists = skeleton->range_lists;
		split.ranges_base = skeleton->ranges_base;
	}
	skeleton->split = arena_copy(&skeleton->dwarf->arena, &split, sizeof split);
}

static void warn_of_missing(const struct dwarf_unit *first, size_t count, struct warnings *warnings)
{
	const char *path = skeleton_split_path(first, warnings->arena) ?: "the .dwo";
	const char *others =
		count > 1 ? arena_printf(warnings->arena, " and %zu more", count - 1) : "";
	warn(warnings,
	     "some inlined calls are in .dwo files, so a line may be that of an inlined function; "
	     "upload %.512s%s from the same build, or the .dwp",
	     path, others);
}

static bool join_skeletons(struct dwarf_module *module, struct warnings *warnings)
{
	struct offers offers = { 0 };
	list_offers(module, &offers);
	struct dwarf *own = &module->own;
	const struct dwarf_unit *first_missing = NULL;
	size_t missing = 0;
	vector_each(skeleton, &own->units) {
		if (!skeleton->is_skeleton)
			continue;
		uint32_t number = intern_u64(&offers.ids, skeleton->split_id);
		if (number >= offers.units.count) {
			first_missing = first_missing ?: skeleton;
			missing++;
			continue;
		}
		const struct dwarf_unit *offered = offers.units.items[number].unit;
		if (offered->dwarf->payer != own) {
			dwarf_warn_of_damage(offered->dwarf, "in a .dwo or .dwp, ", warnings);
			pool_budget(own, offered->dwarf);
		}
		if (dwarf_spend(own, offered->end - offered->start))
			join(skeleton, offered);
	}
	if (first_missing)
		warn_of_missing(first_missing, missing, warnings);
	bool ok = !offers.ids.failed && !offers.units.failed && !own->arena.failed;
	interner_deinit(&offers.ids);
	vector_deinit(&offers.units);
	return ok;
}

static bool has_skeletons(const struct dwarf *dwarf)
{
	vector_each(unit, &dwarf->units)
		if (unit->is_skeleton)
			return true;
	return false;
}

bool dwarf_module_open(struct dwarf_module *module, const struct object *own,
		       const struct object *companions, size_t companion_count,
		       struct code_range code, unsigned threads, struct warnings *warnings)
{
	if (!open_with_supplement(module, own, companions, companion_count, code, threads,
				  warnings))
		return false;
	return !has_skeletons(&module->own) ||
	       (open_split_files(module, companions, companion_count, threads) &&
		join_skeletons(module, warnings));
}

void dwarf_module_close(struct dwarf_module *module)
{
	for (size_t i = 0; i < module->split_file_count; i++)
		dwarf_close(&module->split_files[i].dwarf);
	free(module->split_files);
	dwarf_close(&module->own);
	dwarf_close(&module->supplement);
}
