#include "unwind/breakpad/sym_source.h"

#include "base/interner.h"
#include "base/text.h"
#include "unwind/include/engine.h"

#include <ctype.h>

#define MAX_INLINE_DEPTH 256
#define CALLS_PER_RANGE 4 // that may be made, where one range lies across several parents
#define RUST_HASH "::h0123456789abcdef"

struct line_range {
	uint32_t start, end, file, line;
};

struct inline_range {
	uint32_t start, end, depth;
	uint32_t name, file, line;
};

// Records may use any numbers, and use them before they are defined. The map counts from 1.
struct numbering {
	struct interner seen;
	uint32_t last_given, last_mapped;
};

struct source_reader {
	struct code_range code;
	struct source_map *map;
	struct numbering files, origins;
	VECTOR(struct line_range) lines;
	VECTOR(struct inline_range) inlines;
};

static uint32_t renumber(struct numbering *n, uint32_t given)
{
	if (n->last_mapped == 0 || given != n->last_given)
		n->last_mapped = intern_u64(&n->seen, given) + 1;
	n->last_given = given;
	return n->last_mapped;
}

// These give 0 for want of memory.
static uint32_t file_number(struct source_reader *r, uint32_t given)
{
	uint32_t number = renumber(&r->files, given);
	if (number > r->map->files.count)
		vector_push(&r->map->files, NULL);
	return number <= r->map->files.count ? number : 0;
}

static uint32_t origin_number(struct source_reader *r, uint32_t given)
{
	uint32_t number = renumber(&r->origins, given);
	if (number > r->map->names.count)
		vector_push(&r->map->names, NULL);
	return number <= r->map->names.count ? number : 0;
}

static const char *copy_text(struct source_reader *r, struct bytes text)
{
	return text.size ? arena_string(&r->map->arena, utf8_prefix(text, UNSPOOL_MAX_NAME_SIZE))
			 : NULL;
}

// Such as "<name omitted>", "<unknown in app.pdb>" and "<.plt ELF section in app>".
static bool is_made_up(struct bytes name)
{
	return bytes_start_with(name, "<name omitted>") || bytes_start_with(name, "<unknown>") ||
	       bytes_start_with(name, "<unknown in ") || bytes_start_with(name, "<.");
}

// A tool that takes Rust's names for C++ leaves in a hash that changes with every build.
static struct bytes without_rust_hash(struct bytes name)
{
	size_t kept = name.size - min_u64(strlen(RUST_HASH), name.size);
	if (kept == 0 || !bytes_start_with(bytes_from(name, kept), "::h"))
		return name;
	for (size_t i = kept + strlen("::h"); i < name.size; i++)
		if (!isxdigit(name.data[i]))
			return name;
	return bytes_clip(name, 0, kept);
}

static const char *copy_name(struct source_reader *r, struct bytes name)
{
	return is_made_up(name) ? NULL : copy_text(r, without_rust_hash(name));
}

static bool span_of(const struct source_reader *r, uint64_t address, uint64_t size,
		    struct span *span)
{
	return code_span(&r->code, address, add_saturating(address, size), span);
}

static void add_inline(struct source_reader *r, const struct sym_record *record)
{
	struct inline_range range = { .depth = record->depth, .line = record->line };
	range.name = origin_number(r, record->origin);
	range.file = record->has_file ? file_number(r, record->file) : 0;
	struct span span;
	uint64_t address, size;
	for (struct bytes ranges = record->text; sym_take_range(&ranges, &address, &size);) {
		if (!range.name || range.depth >= MAX_INLINE_DEPTH ||
		    !span_of(r, address, size, &span))
			continue;
		range.start = span.start;
		range.end = span.end;
		vector_push(&r->inlines, range);
	}
}

static void add_record(struct source_reader *r, const struct sym_record *record,
		       sym_name_list *names)
{
	struct span span;
	uint32_t number;
	switch (record->kind) {
	case SYM_FILE:
		if ((number = file_number(r, record->file)))
			r->map->files.items[number - 1] = copy_text(r, record->text);
		break;
	case SYM_INLINE_ORIGIN:
		if ((number = origin_number(r, record->origin)))
			r->map->names.items[number - 1] = copy_name(r, record->text);
		break;
	case SYM_INLINE:
		add_inline(r, record);
		break;
	case SYM_LINE:
		if (span_of(r, record->address, record->size, &span))
			vector_push(&r->lines, (struct line_range){ span.start, span.end,
								    file_number(r, record->file),
								    record->line });
		break;
	default:
		if (span_of(r, record->address, max_u64(record->size, 1), &span))
			vector_push(names, (struct sym_name){ span.start,
							      record->size ? span.end : span.start,
							      copy_name(r, record->text),
							      record->arguments_size });
	}
}

// These orders are total, so that the result does not depend on how qsort treats equals.
static int by_line_start(const void *left, const void *right)
{
	const struct line_range *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: COMPARE(b->file, a->file) ?: COMPARE(b->line, a->line);
}

static int by_inline_start(const void *left, const void *right)
{
	const struct inline_range *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: COMPARE(a->depth, b->depth) ?: COMPARE(b->name, a->name) ?: COMPARE(b->file, a->file) ?: COMPARE(b->line, a->line);
}

// Most files are in order already.
static void put_in_order(void *items, size_t count, size_t size,
			 int (*compare)(const void *, const void *))
{
	const uint8_t *item = items;
	for (size_t i = 1; i < count; i++, item += size) {
		if (compare(item, item + size) > 0) {
			qsort(items, count, size, compare);
			return;
		}
	}
}

// An INLINE record names no parent. That is whichever record of the depth above covers the address,
// and may change within one range.
struct nesting {
	struct {
		const struct inline_range *range;
		uint32_t call; // the map's, for this range under its latest parent; or 0
	} levels[MAX_INLINE_DEPTH];
	size_t calls_left;
};

// Returns the innermost call at an offset, and lowers `*until` to where that may change.
static uint32_t call_at(struct nesting *n, struct source_map *map, uint32_t at, uint32_t *until)
{
	uint32_t parent = 0;
	for (size_t depth = 0; depth < MAX_INLINE_DEPTH; depth++) {
		const struct inline_range *range = n->levels[depth].range;
		uint32_t *call = &n->levels[depth].call;
		if (!range || range->end <= at)
			break;
		if (*call == 0 || map->calls.items[*call - 1].parent != parent) {
			struct inlined_call made = { range->name, range->file, range->line,
						     parent };
			if (n->calls_left == 0 || !vector_push(&map->calls, made))
				break;
			n->calls_left--;
			*call = (uint32_t)map->calls.count;
		}
		parent = *call;
		*until = (uint32_t)min_u64(*until, range->end);
	}
	return parent;
}

static void add_location(struct source_map *map, struct location here, uint32_t until)
{
	if (map->located.count == 0 || vector_last(&map->located)->end != here.offset) {
		if (vector_push(&map->locations, here))
			vector_push(&map->located, (struct span){ here.offset, .end = until });
		return;
	}
	const struct location *last = vector_last(&map->locations);
	if (here.file != last->file || here.line != last->line || here.call != last->call)
		vector_push(&map->locations, here);
	vector_last(&map->located)->end = until;
}

// Sweeps over the lines and the inlined ranges together, cutting wherever either changes.
static void locate(struct source_reader *r)
{
	struct nesting nesting = { .calls_left = CALLS_PER_RANGE * r->inlines.count + KIB };
	const struct line_range *line = NULL;
	size_t lines_begun = 0, inlines_begun = 0;
	for (uint32_t at = 0, until; at < UINT32_MAX; at = until) {
		until = UINT32_MAX;
		for (; lines_begun < r->lines.count; lines_begun++) {
			const struct line_range *next = &r->lines.items[lines_begun];
			if (next->start > at) {
				until = next->start;
				break;
			}
			line = next;
		}
		for (; inlines_begun < r->inlines.count; inlines_begun++) {
			const struct inline_range *next = &r->inlines.items[inlines_begun];
			if (next->start > at) {
				until = (uint32_t)min_u64(until, next->start);
				break;
			}
			nesting.levels[next->depth].range = next;
			nesting.levels[next->depth].call = 0;
		}
		struct location here = { at, .call = call_at(&nesting, r->map, at, &until) };
		bool has_line = line && at < line->end;
		if (has_line) {
			here.file = line->file;
			here.line = line->line;
			until = (uint32_t)min_u64(until, line->end);
		}
		if (has_line || here.call)
			add_location(r->map, here, until);
	}
}

void sym_read_source(const struct sym_file *file, struct code_range code, bool skip_lines,
		     sym_name_list *names, struct source_map *map, struct sym_damage *damage)
{
	struct source_reader r = { .code = code, .map = map };
	struct sym_reader reader = sym_reader_over(file, damage);
	unsigned kinds = skip_lines ? SYM_NAMES | SYM_UNKNOWN : ~(unsigned)SYM_STACK;
	for (struct sym_record record; sym_next(&reader, kinds, &record);)
		add_record(&r, &record, names);
	put_in_order(r.lines.items, r.lines.count, sizeof *r.lines.items, by_line_start);
	put_in_order(r.inlines.items, r.inlines.count, sizeof *r.inlines.items, by_inline_start);
	locate(&r);

	map->arena.failed |=
		r.files.seen.failed || r.origins.seen.failed || r.lines.failed || r.inlines.failed;
	interner_deinit(&r.files.seen);
	interner_deinit(&r.origins.seen);
	vector_deinit(&r.lines);
	vector_deinit(&r.inlines);
}
