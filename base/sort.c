#include "base/sort.h"

#include "base/shortage.h"

#define DIGIT_BITS 8
#define DIGITS (32 / DIGIT_BITS)
#define RADIX (1u << DIGIT_BITS)
#define FEW_ITEMS 32

// So that items of the usual sizes are moved without a call.
#define SPECIALISED __attribute__((always_inline)) static inline

struct shape {
	size_t size, key_offset;
};

SPECIALISED uint32_t key_of(const uint8_t *item, struct shape shape)
{
	uint32_t key;
	memcpy(&key, item + shape.key_offset, sizeof key);
	return key;
}

static unsigned digit_of(uint32_t key, unsigned place)
{
	return key >> DIGIT_BITS * place & (RADIX - 1);
}

// These two sort `extent` bytes with the help of as many spare, and return where the result is.

SPECIALISED uint8_t *insertion_sort(const uint8_t *from, uint8_t *to, size_t extent,
				    struct shape shape)
{
	for (size_t done = 0; done < extent; done += shape.size) {
		uint8_t *hole = to + done;
		uint32_t key = key_of(from + done, shape);
		for (; hole > to && key_of(hole - shape.size, shape) > key; hole -= shape.size)
			memcpy(hole, hole - shape.size, shape.size);
		memcpy(hole, from + done, shape.size);
	}
	return to;
}

SPECIALISED uint8_t *radix_sort(uint8_t *from, uint8_t *to, size_t extent, struct shape shape)
{
	size_t shares[DIGITS][RADIX] = { 0 }; // in bytes
	for (const uint8_t *item = from; item < from + extent; item += shape.size)
		for (unsigned place = 0; place < DIGITS; place++)
			shares[place][digit_of(key_of(item, shape), place)] += shape.size;

	for (unsigned place = 0; place < DIGITS; place++) {
		if (shares[place][digit_of(key_of(from, shape), place)] == extent)
			continue;
		uint8_t *next[RADIX], *start = to;
		for (unsigned digit = 0; digit < RADIX; start += shares[place][digit++])
			next[digit] = start;
		for (const uint8_t *item = from; item < from + extent; item += shape.size) {
			uint8_t **slot = &next[digit_of(key_of(item, shape), place)];
			memcpy(*slot, item, shape.size);
			*slot += shape.size;
		}
		uint8_t *emptied = from;
		from = to;
		to = emptied;
	}
	return from;
}

SPECIALISED size_t count_strays(const uint8_t *items, size_t count, struct shape shape)
{
	size_t strays = 0;
	uint32_t highest = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t key = key_of(items + i * shape.size, shape);
		strays += key < highest;
		highest = key < highest ? highest : key;
	}
	return strays;
}

// Addresses mostly come in order. So the strays, which are below some earlier item, are taken out,
// sorted, and merged back in from the end.
SPECIALISED bool sort(uint8_t *items, size_t count, struct shape shape)
{
	size_t size = shape.size, extent = count_strays(items, count, shape) * size;
	uint8_t *strays = extent ? shortage_watch(reallocarray(NULL, 2, extent)) : NULL;
	if (!strays)
		return extent == 0;
	uint8_t *end = items + count * size, *kept = items, *stray = strays;
	for (const uint8_t *item = items; item < end; item += size) {
		bool is_stray = kept > items && key_of(item, shape) < key_of(kept - size, shape);
		memmove(is_stray ? stray : kept, item, size);
		*(is_stray ? &stray : &kept) += size;
	}

	const uint8_t *sorted = extent <= FEW_ITEMS * size
					? insertion_sort(strays, strays + extent, extent, shape)
					: radix_sort(strays, strays + extent, extent, shape);
	for (const uint8_t *last = sorted + extent; last > sorted; last -= size) {
		for (; kept > items && key_of(kept - size, shape) > key_of(last - size, shape);
		     kept -= size)
			memcpy(end -= size, kept - size, size);
		memcpy(end -= size, last - size, size);
	}
	free(strays);
	return true;
}

bool sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
	if (item_size == 4)
		return sort(items, count, (struct shape){ 4, 0 });
	if (item_size == 16)
		return sort(items, count, (struct shape){ 16, key_offset });
	return sort(items, count, (struct shape){ item_size, key_offset });
}
