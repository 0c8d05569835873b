// Annotations that were sent in pieces: KEY__1, KEY__2 and so on.
#include "unwind/include/engine.h"

#include <stdlib.h>

#define MAX_NUMBER_DIGITS 4

struct piece {
	struct annotation *annotation;
	struct bytes stem;
	size_t number;
};

static bool read_piece(struct annotation *annotation, struct piece *piece)
{
	const char *key = annotation->key, *digits = strrchr(key, '_');
	if (!digits || digits - key < 2 || digits[-1] != '_' || digits[1] == '0')
		return false;
	size_t count = strspn(++digits, "0123456789");
	*piece = (struct piece){
		.annotation = annotation,
		.stem = { (const uint8_t *)key, (size_t)(digits - key) - strlen("__") },
		.number = strtoul(digits, NULL, 10),
	};
	return count > 0 && count <= MAX_NUMBER_DIGITS && !digits[count];
}

static int by_stem_then_number(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	return COMPARE(a->stem.size, b->stem.size)
		       ?: memcmp(a->stem.data, b->stem.data, a->stem.size)
		       ?: COMPARE(a->number, b->number) ?: COMPARE(a->annotation, b->annotation);
}

// How many pieces count up from 1, at the start of these.
static size_t run_length(const struct piece *pieces, size_t count)
{
	size_t length = 0;
	while (length < count && pieces[length].number == length + 1 &&
	       bytes_equal(pieces[length].stem, pieces[0].stem))
		length++;
	return length;
}

// The whole takes the place of the first piece, and the others lose their keys.
static void join(const struct piece *pieces, size_t count, struct arena *arena)
{
	struct buffer whole = { 0 };
	for (size_t i = 0; i < count; i++) {
		const char *value = pieces[i].annotation->value;
		buffer_append(&whole, value,
			      strnlen(value, UNSPOOL_MAX_ANNOTATION_SIZE + 1 - whole.size));
		pieces[i].annotation->key = NULL;
	}
	*pieces[0].annotation = (struct annotation){ arena_string(arena, pieces[0].stem),
						     arena_string(arena, buffer_bytes(&whole)) };
	arena->failed |= whole.failed;
	buffer_deinit(&whole);
}

size_t unspool_join_annotations(struct annotation *annotations, size_t count, struct arena *arena)
{
	struct piece *pieces = count > 1 ? arena_array(arena, count, sizeof *pieces) : NULL;
	if (!pieces)
		return count;
	size_t piece_count = 0, kept = 0;
	for (size_t i = 0; i < count; i++)
		piece_count += read_piece(&annotations[i], &pieces[piece_count]);
	qsort(pieces, piece_count, sizeof *pieces, by_stem_then_number);
	for (size_t i = 0, length; i < piece_count; i += max_u64(length, 1)) {
		length = run_length(&pieces[i], piece_count - i);
		if (length > 1)
			join(&pieces[i], length, arena);
	}
	for (size_t i = 0; i < count; i++)
		if (annotations[i].key)
			annotations[kept++] = annotations[i];
	return kept;
}
