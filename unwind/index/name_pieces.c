#include "unwind/index/name_pieces.h"

#include "unwind/include/engine.h"

#include <stdlib.h>

#define SIZE_BITS 12
#define MAX_PIECE_SIZE (1u << SIZE_BITS)
// Leaves room for the name's own text, which comes between a piece and the list.
#define MAX_REACH ((1u << (32 - SIZE_BITS)) - UNSPOOL_MAX_NAME_SIZE - 1)
_Static_assert(UNSPOOL_MAX_NAME_SIZE <= MAX_PIECE_SIZE, "a whole name must fit in a piece");

// These trade the size of an index against the time that it takes to spell a name.
#define MIN_PIECED_NAME 256
#define MIN_AVERAGE_PIECE 96
#define MAX_PIECES (UNSPOOL_MAX_NAME_SIZE / MIN_AVERAGE_PIECE)

#define KEY_SIZE 32 // and so the shortest repeat that is found
#define BUCKET_BITS 14
#define BUCKET_SIZE 4

// The latest places in the output of the keys with one hash.
struct bucket {
	uint32_t places[BUCKET_SIZE];
};

struct piece_of_text {
	uint32_t start, size;
	bool is_new; // then it starts in the name, and otherwise in the output
};

struct plan {
	struct piece_of_text pieces[MAX_PIECES];
	size_t count;
};

void name_packer_deinit(struct name_packer *packer)
{
	free(packer->buckets);
}

static uint64_t word_at(const uint8_t *text)
{
	uint64_t word;
	memcpy(&word, text, sizeof word);
	return word;
}

// The hash has no seed, as it decides the index's bytes. Collisions can only cost space.
static uint32_t *bucket_of(struct name_packer *packer, const uint8_t *key)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < KEY_SIZE; i += sizeof hash)
		hash = (hash + word_at(key + i)) * UINT64_C(0x9e3779b97f4a7c15);
	return packer->buckets[hash >> (64 - BUCKET_BITS)].places;
}

static uint32_t common_prefix(struct bytes a, struct bytes b)
{
	uint32_t size = 0, most = (uint32_t)min_u64(a.size, b.size);
	while (most - size >= 8 && word_at(a.data + size) == word_at(b.data + size))
		size += 8;
	while (size < most && a.data[size] == b.data[size])
		size++;
	return size;
}

static struct piece_of_text longest_repeat(struct name_packer *packer, struct bytes text,
					   struct bytes out)
{
	struct piece_of_text best = { 0 };
	const uint32_t *places = text.size >= KEY_SIZE ? bucket_of(packer, text.data) : NULL;
	for (size_t i = 0; places && i < BUCKET_SIZE; i++) {
		uint32_t size = common_prefix(text, bytes_from(out, places[i]));
		if (size > best.size && out.size - places[i] <= MAX_REACH)
			best = (struct piece_of_text){ places[i], size, false };
	}
	return best;
}

// Returns false if it would take too many pieces, or none would be a repeat.
static bool plan_pieces(struct name_packer *packer, struct bytes name, struct bytes out,
			struct plan *plan)
{
	size_t most = name.size / MIN_AVERAGE_PIECE;
	struct piece_of_text *last = NULL;
	plan->count = 0;
	for (uint32_t at = 0; at < name.size;) {
		struct piece_of_text next = longest_repeat(packer, bytes_from(name, at), out);
		if (next.size < KEY_SIZE)
			next = (struct piece_of_text){ at, 1, true };
		at += next.size;
		if (next.is_new && last && last->is_new)
			last->size++;
		else if (plan->count < most)
			*(last = &plan->pieces[plan->count++]) = next;
		else
			return false;
	}
	return last && (plan->count > 1 || !last->is_new);
}

static void append_text(struct name_packer *packer, struct bytes text, struct buffer *out)
{
	size_t start = out->size;
	buffer_append(out, text.data, text.size);
	for (size_t at = 0; at + KEY_SIZE <= text.size; at++) {
		uint32_t *places = bucket_of(packer, text.data + at);
		memmove(places + 1, places, (BUCKET_SIZE - 1) * sizeof *places);
		places[0] = (uint32_t)(start + at);
	}
}

static void append_pieces(struct name_packer *packer, struct bytes name, struct plan *plan,
			  struct buffer *out)
{
	const struct piece_of_text *end = plan->pieces + plan->count;
	for (struct piece_of_text *piece = plan->pieces; piece < end; piece++) {
		if (!piece->is_new)
			continue;
		struct bytes text = bytes_clip(name, piece->start, piece->size);
		piece->start = (uint32_t)out->size;
		append_text(packer, text, out);
	}
	uint32_t list = (uint32_t)out->size;
	for (struct piece_of_text *piece = plan->pieces; piece < end; piece++) {
		uint32_t packed = (list - piece->start) << SIZE_BITS | (piece->size - 1);
		buffer_append(out, &packed, sizeof packed);
	}
	buffer_byte(out, (uint8_t)plan->count);
}

void name_pack(struct name_packer *packer, struct bytes name, struct buffer *out)
{
	bool is_long = name.size >= MIN_PIECED_NAME && name.size <= UNSPOOL_MAX_NAME_SIZE;
	if (is_long && !packer->buckets)
		out->failed |= !(packer->buckets = calloc(1 << BUCKET_BITS, sizeof(struct bucket)));
	struct plan plan;
	if (!is_long || !packer->buckets) {
		buffer_append(out, name.data, name.size);
		buffer_byte(out, 0);
	} else if (plan_pieces(packer, name, buffer_bytes(out), &plan)) {
		append_pieces(packer, name, &plan, out);
	} else {
		append_text(packer, name, out);
		buffer_byte(out, 0);
	}
}

struct stored_piece {
	uint32_t distance, size;
};

static struct stored_piece piece_at(const uint8_t *list, size_t number)
{
	uint32_t packed;
	memcpy(&packed, list + number * sizeof packed, sizeof packed);
	return (struct stored_piece){ packed >> SIZE_BITS, packed % MAX_PIECE_SIZE + 1 };
}

struct bytes name_spell(struct bytes strings, size_t end, struct arena *arena)
{
	if (end == 0 || bytes_from(strings, end).size < PIECE_STRIDE)
		return (struct bytes){ 0 };
	size_t count = strings.data[end - 1], size = 0;
	if (count * sizeof(uint32_t) >= end)
		return (struct bytes){ 0 };
	size_t before_list = end - 1 - count * sizeof(uint32_t);
	const uint8_t *list = strings.data + before_list;
	bool is_damaged = false;
	for (size_t i = 0; i < count; i++) {
		struct stored_piece piece = piece_at(list, i);
		is_damaged |= (piece.distance > before_list) | (piece.size > piece.distance);
		size += piece.size;
	}
	if (is_damaged || size > UNSPOOL_MAX_NAME_SIZE)
		return (struct bytes){ 0 };

	uint8_t *name = arena_array(arena, size + PIECE_STRIDE, 1), *to = name;
	if (!name)
		return (struct bytes){ 0 };
	for (size_t i = 0; i < count; i++) {
		struct stored_piece piece = piece_at(list, i);
		for (size_t done = 0; done < piece.size; done += PIECE_STRIDE)
			memcpy(to + done, list - piece.distance + done, PIECE_STRIDE);
		to += piece.size;
	}
	*to = '\0';
	return (struct bytes){ name, size };
}
