#include "unwind/symbols/dwarf_split.h"

#include "base/parallel.h"
#include "unwind/objects/companion.h"
#include "unwind/symbols/dwarf_fit.h"
#include "unwind/symbols/dwarf_survey.h"

struct split_file {
	const struct object *object;
	struct dwarf dwarf;
	bool is_package, lacked_memory;
	size_t share; // how many of the module's units it has
};

struct offer {
	uint32_t need; // the number of its id
	const struct split_file *file;
	const struct dwarf_unit *unit;
};

struct joiner {
	struct split_files *files;
	struct dwarf *own;
	const elf_symbol_list *symbols;
	unsigned threads_each;
	struct interner needs;	     // the skeletons' ids
	VECTOR(struct offer) offers; // by need, and then the soundest first
	VECTOR(size_t) starts;	     // of each need's offers, and then their end
	bool lacked_memory;
};

static void open_file(void *context, size_t number, unsigned worker)
{
	(void)worker;
	const struct joiner *j = context;
	struct split_file *file = &j->files->items[number];
	file->lacked_memory =
		!dwarf_open(&file->dwarf, file->object, NULL, j->own->code, j->threads_each);
}

static bool open_files(struct joiner *j, const struct object *companions, size_t count,
		       unsigned threads)
{
	struct split_files *files = j->files;
	if (!(files->items = calloc(count + 1, sizeof *files->items)))
		return false;
	for (const struct object *o = companions; o < companions + count; o++) {
		enum symbol_form form = form_of_object(o);
		if (form != FORM_DWZ)
			files->items[files->count++] =
				(struct split_file){ .object = o, .is_package = form == FORM_DWP };
	}
	j->threads_each = files->count == 1 ? threads : 1;
	parallel_for(files->count, threads, open_file, j);
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].lacked_memory)
			return false;
	return true;
}

static int by_need_then_preference(const void *left, const void *right)
{
	const struct offer *a = left, *b = right;
	return COMPARE(a->need, b->need) ?: COMPARE(dwarf_is_damaged(&a->file->dwarf), dwarf_is_damaged(&b->file->dwarf)) ?:
		companions_by_soundness(a->file->object, b->file->object) ?: COMPARE(a->unit->start, b->unit->start);
}

static bool list_offers(struct joiner *j)
{
	size_t need_count = interned_count(&j->needs);
	for (struct split_file *file = j->files->items; file < j->files->items + j->files->count;
	     file++) {
		vector_each(unit, &file->dwarf.units) {
			uint32_t need = intern_u64(&j->needs, unit->split_id);
			if (unit->describes_code && need < need_count)
				file->share +=
					vector_push(&j->offers, (struct offer){ need, file, unit });
		}
	}
	vector_sort(&j->offers, by_need_then_preference);
	for (size_t need = 0, at = 0; need <= need_count; need++) {
		while (at < j->offers.count && j->offers.items[at].need < need)
			at++;
		vector_push(&j->starts, at);
	}
	return !j->needs.failed && !j->offers.failed && !j->starts.failed;
}

// The unit is copied, as one source file that is linked in twice has two skeletons with one id.
static struct dwarf_unit joined(const struct dwarf_unit *skeleton, const struct dwarf_unit *offered)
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
	return split;
}

// A .dwp that has fewer of the module's units than another is some other release's.
static bool is_contender(const struct offer *offer, size_t largest_share)
{
	return !offer->file->is_package || offer->file->share == largest_share;
}

static const struct dwarf_unit *best_fit(struct joiner *j, const struct dwarf_unit *skeleton,
					 const struct offer *first, const struct offer *end,
					 size_t largest_share)
{
	struct ruler ruler;
	ruler_init(&ruler, skeleton, j->symbols);
	const struct dwarf_unit *best = NULL;
	int64_t most = FIT_OF_DAMAGE;
	for (const struct offer *offer = first; offer < end; offer++) {
		const struct dwarf_unit *unit = offer->unit;
		if (!is_contender(offer, largest_share))
			continue;
		struct dwarf_unit split = joined(skeleton, unit);
		int64_t fit = dwarf_spend(unit->dwarf, unit->end - unit->start)
				      ? ruler_fit(&ruler, &split)
				      : FIT_OF_DAMAGE;
		if (!best || fit > most) {
			best = unit;
			most = fit;
		}
	}
	j->lacked_memory |= ruler.lacked_memory;
	ruler_deinit(&ruler);
	return best;
}

static const struct dwarf_unit *choose(struct joiner *j, const struct dwarf_unit *skeleton)
{
	const size_t *start = &j->starts.items[intern_u64(&j->needs, skeleton->split_id)];
	if (start[0] == start[1] || !dwarf_spend(j->own, start[1] - start[0]))
		return NULL;
	const struct offer *first = j->offers.items + start[0], *end = j->offers.items + start[1],
			   *only = NULL;
	size_t largest_share = 0;
	for (const struct offer *offer = first; offer < end; offer++)
		if (offer->file->is_package)
			largest_share = max_u64(largest_share, offer->file->share);
	for (const struct offer *offer = first; offer < end; offer++) {
		if (!is_contender(offer, largest_share))
			continue;
		if (only)
			return best_fit(j, skeleton, first, end, largest_share);
		only = offer;
	}
	return only ? only->unit : NULL;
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

static bool join_skeletons(struct joiner *j, struct warnings *warnings)
{
	struct dwarf *own = j->own;
	const struct dwarf_unit *first_missing = NULL;
	size_t missing = 0;
	vector_each(skeleton, &own->units) {
		if (!skeleton->is_skeleton)
			continue;
		const struct dwarf_unit *offered = choose(j, skeleton);
		if (!offered) {
			first_missing = first_missing ?: skeleton;
			missing++;
			continue;
		}
		if (offered->dwarf->payer != own) {
			dwarf_warn_of_damage(offered->dwarf, "in a .dwo or .dwp, ", warnings);
			dwarf_pool_budget(own, offered->dwarf);
		}
		struct dwarf_unit split = joined(skeleton, offered);
		if (dwarf_spend(own, offered->end - offered->start))
			skeleton->split = arena_copy(&own->arena, &split, sizeof split);
	}
	if (first_missing)
		warn_of_missing(first_missing, missing, warnings);
	return !j->lacked_memory && !own->arena.failed;
}

bool split_files_join(struct split_files *files, struct dwarf *own,
		      const struct module_objects *objects, unsigned threads,
		      struct warnings *warnings)
{
	struct joiner j = { .files = files, .own = own, .symbols = objects->symbols };
	vector_each(unit, &own->units)
		if (unit->is_skeleton)
			intern_u64(&j.needs, unit->split_id);
	bool ok = !j.needs.failed &&
		  (interned_count(&j.needs) == 0 ||
		   (open_files(&j, objects->companions, objects->companion_count, threads) &&
		    list_offers(&j) && join_skeletons(&j, warnings)));
	interner_deinit(&j.needs);
	vector_deinit(&j.offers);
	vector_deinit(&j.starts);
	return ok;
}

void split_files_close(struct split_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		dwarf_close(&files->items[i].dwarf);
	free(files->items);
}
