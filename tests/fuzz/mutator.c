// Binary formats are full of offsets, so a byte that is inserted or removed spoils all that
// follows. Most mutations are therefore made inside one piece of one member, and leave the rest in
// place.
#include "base/cursor.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/index/format.h"
#include "unwind/objects/object.h"

#include <fnmatch.h>
#include <stdlib.h>

#define MOST_GROWTH 512
#define DIRECTORY_ENTRY_SIZE 12

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

// Picks evenly among all the pieces that it is offered.
struct lottery {
	unsigned state, offers;
	struct bytes winner;
};

static size_t draw(struct lottery *lottery, size_t limit)
{
	return (size_t)rand_r(&lottery->state) % limit;
}

static void offer(struct lottery *lottery, struct bytes piece)
{
	if (piece.size > 0 && draw(lottery, ++lottery->offers) == 0)
		lottery->winner = piece;
}

static void offer_elf(struct lottery *lottery, struct bytes file)
{
	struct arena arena = { 0 };
	struct object elf = { 0 };
	object_read(&elf, file, &arena, &(struct error){ 0 });
	const char *wanted = draw(lottery, 8) > 0 ? chosen_target->sections : NULL;
	for (size_t i = 0; i < elf.section_count; i++)
		if (fnmatch(wanted ?: "*", elf.sections[i].name, FNM_EXTMATCH) == 0)
			offer(lottery, elf.sections[i].stored);
	bool lacks_sections = lottery->offers == 0;
	for (size_t i = 0; i < elf.segment_count && lacks_sections; i++)
		offer(lottery, bytes_clip(file, elf.segments[i].offset, elf.segments[i].file_size));
	if (lacks_sections || !wanted)
		offer(lottery, bytes_clip(file, elf.segments_offset,
					  elf.segments_end - elf.segments_offset));
	arena_deinit(&arena);
}

static void offer_streams(struct lottery *lottery, struct bytes file)
{
	struct cursor c = cursor_at(file, 8, bytes_start_with(file, "PMDM"));
	uint64_t count = cursor_u32(&c);
	cursor_seek(&c, cursor_u32(&c));
	for (c = cursor_part(&c, count * DIRECTORY_ENTRY_SIZE); cursor_more(&c);) {
		cursor_skip(&c, 4);
		uint32_t size = cursor_u32(&c);
		offer(lottery, bytes_clip(file, cursor_u32(&c), size));
	}
}

static void offer_parts(struct lottery *lottery, struct bytes file)
{
	struct index_header header = { 0 };
	memcpy(&header, file.data, min_u64(file.size, sizeof header));
	offer(lottery, bytes_clip(file, 0, sizeof header));
	for (size_t i = 0; i < PART_COUNT; i++)
		offer(lottery, bytes_clip(file, header.parts[i].offset, header.parts[i].size));
}

// Empty for a file that is not laid out by offsets.
static struct bytes choose_piece(struct lottery *lottery, struct bytes file)
{
	if (bytes_start_with(file, ELFMAG))
		offer_elf(lottery, file);
	else if (unspool_file_type(file).kind == FILE_MINIDUMP)
		offer_streams(lottery, file); // what they point to lies outside them
	else if (bytes_start_with(file, INDEX_MAGIC))
		offer_parts(lottery, file);
	else
		return (struct bytes){ 0 };
	unsigned odds = unspool_file_type(file).kind == FILE_MINIDUMP ? 2 : 8;
	struct bytes piece =
		lottery->offers > 0 && draw(lottery, odds) > 0 ? lottery->winner : file;
	return draw(lottery, 2) ? piece
				: bytes_clip(piece, draw(lottery, piece.size) & ~(size_t)7,
					     8u << draw(lottery, 6));
}

// libFuzzer knows nothing of alignment, so it seldom makes a whole field extreme, or equal to
// another.
static void change_field(struct lottery *lottery, uint8_t *piece, size_t size)
{
	size_t width = min_u64(size, 2u << draw(lottery, 3));
	uint8_t *field = piece + draw(lottery, size / width) * width;
	uint64_t sign = UINT64_C(1) << (8 * width - 1), other = 0;
	memcpy(&other, piece + draw(lottery, size / width) * width, width);
	const uint64_t values[] = { 0, sign, 2 * sign, sign >> draw(lottery, 8 * width), other };
	uint64_t value = values[draw(lottery, COUNT_OF(values))];
	value -= draw(lottery, 2) ? 0 : 1u << draw(lottery, 5);
	if (draw(lottery, 4) == 0)
		value = __builtin_bswap64(value) >> (64 - 8 * width);
	memcpy(field, &value, width);
}

static struct bytes mutant_of(struct bytes original, size_t growth)
{
	uint8_t *mutant = malloc(original.size + growth);
	require(mutant);
	memcpy(mutant, original.data, original.size);
	return (struct bytes){ mutant,
			       LLVMFuzzerMutate(mutant, original.size, original.size + growth) };
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	if (size > max_size) // a finding is being made smaller
		return LLVMFuzzerMutate(data, size, max_size);
	struct lottery lottery = { .state = seed };
	struct input input;
	input_split(&input, (struct bytes){ data, size });
	struct bytes file = input.members[draw(&lottery, input.count)].contents;
	size_t growth = min_u64(max_size - size, MOST_GROWTH);
	if (file.size == 0 || draw(&lottery, 64) == 0)
		return LLVMFuzzerMutate(data, size, size + growth);

	struct bytes piece = choose_piece(&lottery, file);
	if (piece.size > 0 && draw(&lottery, 4) == 0) {
		change_field(&lottery, data + (piece.data - data), piece.size);
		return size;
	}
	bool keeps_size = piece.size > 0 && draw(&lottery, 32) > 0;
	piece = keeps_size ? piece : file;
	struct bytes mutant = mutant_of(piece, keeps_size ? 8 : growth);
	size_t start = (size_t)(piece.data - data), end = start + piece.size;
	if (keeps_size) {
		mutant.size = min_u64(mutant.size, piece.size);
	} else {
		memmove(data + start + mutant.size, data + end, size - end);
		size = size - piece.size + mutant.size;
	}
	memcpy(data + start, mutant.data, mutant.size);
	free_copy(mutant);
	return size;
}
