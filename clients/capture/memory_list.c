#include "clients/capture/memory_list.h"

static void want(struct memory_list *list, struct wanted_memory wanted)
{
	if (wanted.range.start < wanted.range.end && list->wanted_count < list->capacity)
		list->wanted[list->wanted_count++] = wanted;
}

void memory_list_want(struct memory_list *list, struct range range)
{
	want(list, (struct wanted_memory){ range, .is_stack = false });
}

void memory_list_want_stack(struct memory_list *list, struct range range)
{
	want(list, (struct wanted_memory){ range, .is_stack = true });
}

// A Shell sort, because qsort may call malloc.
static void sort_ranges(struct wanted_memory *ranges, size_t count)
{
	for (size_t gap = count; gap > 1;) {
		gap = gap < 5 ? 1 : gap * 5 / 11;
		for (size_t i = gap; i < count; i++) {
			struct wanted_memory moving = ranges[i];
			size_t hole = i;
			for (; hole >= gap && ranges[hole - gap].range.start > moving.range.start;
			     hole -= gap)
				ranges[hole] = ranges[hole - gap];
			ranges[hole] = moving;
		}
	}
}

// Copies until the range ends or a read fails, and returns the address reached.
static uint64_t write_readable(struct memory_list *list, const struct capture_memory *memory,
			       struct range range, bool is_stack, struct output *out)
{
	uint32_t offset = output_begin(out);
	uint64_t at = range.start;
	for (size_t size = 1; size > 0 && at < range.end && !out->error; at += size) {
		size = memory->read(
			memory->context, at, list->chunk,
			min_u64(sizeof list->chunk - at % REDACTION_LANE, range.end - at));
		if (is_stack)
			redact(&list->redactor, at, list->chunk, size);
		output_append(out, list->chunk, size);
	}
	if (at > range.start)
		list->written[list->written_count++] =
			(struct md_memory){ range.start, output_since(out, offset) };
	return at;
}

static void write_range(struct memory_list *list, const struct address_space *space,
			struct wanted_memory wanted, struct output *out)
{
	struct range range = wanted.range;
	if (range.start < space->secrets.end && range.end > space->secrets.start)
		range.end = space->secrets.start;
	while (range.start < range.end && list->written_count < list->capacity && !out->error) {
		uint64_t reached =
			write_readable(list, &space->memory, range, wanted.is_stack, out);
		range.start = add_saturating(reached | (space->page_size - 1), 1);
	}
}

static void merge_wanted(struct memory_list *list)
{
	sort_ranges(list->wanted, list->wanted_count);
	size_t count = 0;
	for (size_t i = 0; i < list->wanted_count;) {
		struct wanted_memory merged = list->wanted[i++];
		for (; i < list->wanted_count && list->wanted[i].range.start < merged.range.end;
		     i++) {
			merged.range.end = max_u64(merged.range.end, list->wanted[i].range.end);
			merged.is_stack |= list->wanted[i].is_stack;
		}
		list->wanted[count++] = merged;
	}
	list->wanted_count = count;
}

struct md_location memory_list_write(struct memory_list *list, const struct address_space *space,
				     uint64_t foremost, struct output *out)
{
	merge_wanted(list);
	list->capacity = min_u64(list->capacity, list->wanted_count + MEMORY_LIST_SPARE);
	struct md_location room = output_reserve_list(out, list->capacity, MD_MEMORY_SHAPE);
	size_t first = 0;
	while (first < list->wanted_count && list->wanted[first].range.end <= foremost)
		first++;
	for (size_t i = first; i < list->wanted_count; i++)
		write_range(list, space, list->wanted[i], out);
	list->lowest = list->written_count;
	for (size_t i = 0; i < first; i++)
		write_range(list, space, list->wanted[i], out);
	return output_fill_list(out, room, list->written, list->written_count, MD_MEMORY_SHAPE);
}

static const struct md_memory *nth_lowest(const struct memory_list *list, size_t n)
{
	return &list->written[(list->lowest + n) % list->written_count];
}

static uint64_t end_of(const struct md_memory *part)
{
	return part->address + part->location.size;
}

struct md_memory memory_list_find(const struct memory_list *list, struct range range)
{
	size_t low = 0, high = list->written_count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (end_of(nth_lowest(list, middle)) <= range.start)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == list->written_count || nth_lowest(list, low)->address >= range.end)
		return (struct md_memory){ .address = range.start };
	const struct md_memory *part = nth_lowest(list, low);
	uint64_t start = max_u64(range.start, part->address);
	struct md_location location = {
		.size = (uint32_t)(min_u64(range.end, end_of(part)) - start),
		.offset = part->location.offset + (uint32_t)(start - part->address),
	};
	return (struct md_memory){ start, location };
}
