#include "unwind/symbols/dwarf_source.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "unwind/symbols/dwarf_lines.h"
#include "unwind/symbols/dwarf_names.h"
#include "unwind/symbols/dwarf_ranges.h"

// What one thread keeps from unit to unit.
struct worker {
	struct namer namer;
	// Most units are small, so its maps share an arena, which belongs to the latest.
	struct source_map *latest;
};

struct job {
	struct dwarf *dwarf;
	struct source_map *maps;
	struct worker workers[MAX_PARALLEL_THREADS];
};

struct unit_reader {
	const struct dwarf_unit *unit;
	struct source_map *map;
	struct line_table lines;
	scope_list scopes;
	span_list call_spans; // a child outranks its parent, since it is numbered above it
	// The entries whose names are wanted, numbered as the map's names will be. They are named
	// after the scan, because a name's scope may lie further on.
	struct interner named;
	VECTOR(struct die_place) places;
};

static uint32_t name_of(struct unit_reader *r, const struct die *die, uint64_t offset)
{
	struct die_place place = { r->unit->dwarf, offset };
	// Every inlined copy of a function points at one origin, so that is named just once.
	if (die_has(die, AT_ORIGIN) && !die_has(die, AT_NAME) && !die_has(die, AT_LINKAGE_NAME))
		place = attribute_reference(r->unit, die->attributes[AT_ORIGIN]);
	uint32_t number =
		intern_u64(&r->named, place.offset << 1 | (place.dwarf != r->unit->dwarf));
	if (number == r->places.count)
		vector_push(&r->places, place);
	return number + 1;
}

static bool add_ranges(struct unit_reader *r, const struct die *die, size_t number,
		       span_list *spans)
{
	size_t before = spans->count;
	if (dwarf_is_spent(r->unit->dwarf) ||
	    !die_append_ranges(r->unit, die, (uint32_t)number, spans))
		r->map->damaged = true;
	return spans->count > before;
}

// Mono gives a method that has no source the lines of its own listing, under another's file name.
static void drop_lines(struct unit_reader *r, uint32_t offset)
{
	struct span *lines = span_at(&r->lines.spans, offset);
	if (lines)
		lines->end = lines->start;
}

// Returns false for one whose code the linker dropped, or folded into that of an earlier one.
static bool add_function(struct unit_reader *r, const struct die *die, uint64_t offset)
{
	struct source_map *map = r->map;
	size_t first = map->function_spans.count;
	if (!add_ranges(r, die, map->functions.count + 1, &map->function_spans))
		return false;
	// Of a function in parts, compilers list the one with the entry point first.
	struct source_function function = { .entry = map->function_spans.items[first].start };
	struct span *lines = span_at(&r->lines.spans, function.entry);
	function.is_folded =
		lines && lines->start == function.entry && line_table_is_folded(&r->lines, lines);
	// gold leaves a dropped function at its offset in its section, which may pass for an
	// address.
	if ((!lines && r->lines.is_whole && !r->unit->dwarf->is_generated) ||
	    (function.is_folded &&
	     !line_table_claim(&r->lines, lines, declared_line(r->unit, offset)))) {
		map->function_spans.count = first;
		return false;
	}
	if (r->unit->dwarf->is_generated && die_has(die, AT_DECLARED_LINE) &&
	    die->attributes[AT_DECLARED_LINE].value == 0)
		drop_lines(r, vector_last(&map->function_spans)->end - 1);
	function.name = name_of(r, die, offset);
	vector_push(&map->functions, function);
	return true;
}

static uint32_t visit_code(void *visitor, const struct die *die, uint64_t offset, uint32_t caller)
{
	struct unit_reader *r = visitor;
	struct source_map *map = r->map;
	if (die->abbrev->role == ROLE_FUNCTION)
		return add_function(r, die, offset) ? 0 : CONTEXT_DEAD;
	// A call with no code of its own is still kept, as its children may have some.
	add_ranges(r, die, map->calls.count + 1, &r->call_spans);
	bool has_file = die_has(die, AT_CALL_FILE);
	vector_push(&map->calls,
		    (struct inlined_call){
			    .name = name_of(r, die, offset),
			    .file = has_file ? line_table_file(&r->lines,
							       die->attributes[AT_CALL_FILE].value)
					     : 0,
			    .line = (uint32_t)die->attributes[AT_CALL_LINE].value,
			    .parent = caller,
		    });
	return (uint32_t)map->calls.count;
}

static void resolve_names(struct unit_reader *r, struct namer *namer)
{
	namer->unit = r->unit;
	namer->unit_scopes = &r->scopes;
	vector_each(place, &r->places)
		vector_push(&r->map->names, namer_name(namer, *place, r->map));
	namer->unit_scopes = NULL;
}

// Gives each point of a span its line and its innermost call, cutting wherever either changes.
// `*next_call` is the first of the calls' spans that is not yet wholly behind.
static void locate_span(struct unit_reader *r, struct span span, size_t *next_call)
{
	const struct line_sequence *sequence = &r->lines.sequences.items[span.value];
	const struct location *rows = r->lines.rows.items + sequence->first_row;
	const struct location *rows_end = rows + sequence->row_count;
	const struct location *row = location_at(rows, sequence->row_count, span.start);
	const span_list *calls = &r->call_spans;
	struct location last = { 0 };
	for (uint32_t at = span.start, until; at < span.end; at = until) {
		if (row + 1 < rows_end && row[1].offset <= at)
			row++;
		while (*next_call < calls->count && calls->items[*next_call].end <= at)
			++*next_call;

		struct location here = { at, row->file, row->line, 0 };
		until = row + 1 < rows_end ? row[1].offset : span.end;
		if (*next_call < calls->count) {
			const struct span *call = &calls->items[*next_call];
			here.call = call->start <= at ? call->value : 0;
			until = (uint32_t)min_u64(until, here.call ? call->end : call->start);
		}
		if (at == span.start || here.file != last.file || here.line != last.line ||
		    here.call != last.call)
			vector_push(&r->map->locations, here);
		last = here;
	}
	vector_push(&r->map->located, span);
}

static void hand_on_arena(struct worker *worker, struct source_map *map)
{
	if (worker->latest) {
		map->arena = worker->latest->arena;
		worker->latest->arena = (struct arena){ 0 };
	}
	worker->latest = map;
}

static void read_unit(void *context, size_t number, unsigned worker)
{
	struct job *job = context;
	const struct dwarf_unit *unit = &job->dwarf->units.items[number];
	if (!unit->describes_code)
		return;
	struct unit_reader r = { .unit = unit->split ?: unit, .map = &job->maps[number] };
	hand_on_arena(&job->workers[worker], r.map);
	line_table_read(&r.lines, unit, r.map);
	if (!dwarf_tree_scan(r.unit, &r.scopes, visit_code, &r))
		r.map->damaged = true;
	resolve_names(&r, &job->workers[worker].namer);
	r.map->damaged |= dwarf_is_spent(job->dwarf);

	spans_flatten(&r.call_spans);
	size_t next_call = 0;
	vector_each(span, &r.lines.spans)
		if (span->start < span->end)
			locate_span(&r, *span, &next_call);

	r.map->arena.failed |=
		r.scopes.failed || r.call_spans.failed || r.named.failed || r.places.failed;
	line_table_deinit(&r.lines);
	vector_deinit(&r.scopes);
	vector_deinit(&r.call_spans);
	interner_deinit(&r.named);
	vector_deinit(&r.places);
}

// A function that was folded into another unit's leaves a line sequence that starts at its entry.
static void mark_folded_across_units(struct source_map *maps, size_t count)
{
	VECTOR(uint32_t) starts = { 0 };
	for (struct source_map *map = maps; map < maps + count; map++)
		vector_each(span, &map->located)
			vector_push(&starts, span->start);
	vector_sort_numbers(&starts);
	size_t repeated = 0;
	for (size_t i = 1; i < starts.count; i++)
		if (starts.items[i] == starts.items[i - 1])
			starts.items[repeated++] = starts.items[i];
	for (struct source_map *map = maps; map < maps + count && repeated > 0; map++)
		vector_each(function, &map->functions)
			function->is_folded |= bsearch(&function->entry, starts.items, repeated,
						       sizeof *starts.items, compare_u32) != NULL;
	maps->arena.failed |= starts.failed;
	vector_deinit(&starts);
}

static void read_units(struct dwarf *dwarf, unsigned threads, struct source_map *maps)
{
	struct job job = { .dwarf = dwarf, .maps = maps };
	parallel_for(dwarf->units.count, threads, read_unit, &job);
	for (size_t i = 0; i < COUNT_OF(job.workers); i++)
		namer_deinit(&job.workers[i].namer);
	mark_folded_across_units(maps, dwarf->units.count);
}

void dwarf_read_sources(struct dwarf *dwarf, unsigned threads, struct source_map *maps)
{
	int64_t budget = dwarf->budget;
	read_units(dwarf, threads, maps);
	if (threads <= 1 || !dwarf_is_spent(dwarf))
		return;
	// Which units went short was a matter of timing, and the result must not be.
	for (size_t i = 0; i < dwarf->units.count; i++) {
		source_map_deinit(&maps[i]);
		maps[i] = (struct source_map){ 0 };
	}
	dwarf->budget = budget;
	read_units(dwarf, 1, maps);
}
