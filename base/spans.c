#include "base/spans.h"

#include "base/sort.h"

static bool beats(const struct span *a, const struct span *b)
{
	uint64_t ours = (uint64_t)a->rank << 32 | a->start,
		 theirs = (uint64_t)b->rank << 32 | b->start;
	return ours > theirs || (ours == theirs && a->value < b->value);
}

static void heap_push(span_list *heap, struct span span)
{
	if (!vector_push(heap, span))
		return;
	size_t at = heap->count - 1;
	for (; at > 0 && beats(&span, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = span;
}

static void heap_pop(span_list *heap)
{
	struct span sinking = heap->items[--heap->count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		if (child + 1 < heap->count && beats(&heap->items[child + 1], &heap->items[child]))
			child++;
		if (!beats(&heap->items[child], &sinking))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = sinking;
}

static void append_or_join(span_list *flat, struct span piece)
{
	struct span *last = flat->count ? vector_last(flat) : NULL;
	if (last && last->end == piece.start && last->value == piece.value &&
	    last->rank == piece.rank)
		last->end = piece.end;
	else
		vector_push(flat, piece);
}

static bool overlap_nowhere(const span_list *sorted)
{
	for (size_t i = 1; i < sorted->count; i++)
		if (sorted->items[i].start < sorted->items[i - 1].end)
			return false;
	return true;
}

static void join_neighbours(span_list *disjoint)
{
	size_t count = disjoint->count;
	disjoint->count = 0; // it is refilled no faster than it is read
	for (size_t i = 0; i < count; i++)
		if (disjoint->items[i].start < disjoint->items[i].end)
			append_or_join(disjoint, disjoint->items[i]);
}

// A sweep from left to right, with the spans that have begun in a heap, the winner on top.
static void cut_overlaps(span_list *spans)
{
	span_list flat = { 0 }, begun = { 0 };
	uint32_t at = 0;
	for (size_t next = 0; next < spans->count || begun.count > 0;) {
		if (begun.count == 0)
			at = spans->items[next].start;
		// Or those that have ended would pile up under later ones that outrank them.
		while (begun.count > 0 && begun.items[0].end <= at)
			heap_pop(&begun);
		while (next < spans->count && spans->items[next].start == at)
			heap_push(&begun, spans->items[next++]);
		while (begun.count > 0 && begun.items[0].end <= at)
			heap_pop(&begun);
		if (begun.count == 0)
			continue;

		struct span piece = begun.items[0];
		piece.start = at;
		if (next < spans->count && spans->items[next].start < piece.end)
			piece.end = spans->items[next].start;
		append_or_join(&flat, piece);
		at = piece.end;
	}
	flat.failed |= begun.failed;
	vector_deinit(&begun);
	vector_deinit(spans);
	*spans = flat;
}

void spans_flatten(span_list *spans)
{
	vector_sort_by(spans, start);
	if (spans->failed)
		spans->count = 0;
	else if (overlap_nowhere(spans))
		join_neighbours(spans);
	else
		cut_overlaps(spans);
}

static int offset_against_span(const void *key, const void *item)
{
	uint32_t offset = *(const uint32_t *)key;
	const struct span *span = item;
	return (offset >= span->end) - (offset < span->start);
}

struct span *span_at(const span_list *spans, uint32_t offset)
{
	if (spans->count == 0)
		return NULL;
	return bsearch(&offset, spans->items, spans->count, sizeof *spans->items,
		       offset_against_span);
}
