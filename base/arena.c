#include "base/arena.h"

#include "base/shortage.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_KEPT MIB
#define LARGEST_SHARED_BLOCK MIB

// AddressSanitizer sees only blocks, so it has to be told which of their bytes are in use.
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined __SANITIZE_ADDRESS__ || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define GAP alignof(max_align_t)
#else
#define GAP 0
#define ASAN_POISON_MEMORY_REGION(start, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(start, size) (void)0
#endif

struct arena_block {
	struct arena_block *previous;
	size_t size;
	alignas(max_align_t) uint8_t data[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->previous;
		free(block);
	}
	*arena = (struct arena){ .budget = arena->budget };
}

// A gap follows each allocation, and is no larger. Gaps go uncounted, so that budgets run out at
// the same point in every build.
static size_t with_gaps(size_t block_size)
{
	return block_size + (GAP > 0 ? min_u64(block_size, LARGEST_SHARED_BLOCK) : 0);
}

static bool grow(struct arena *arena, size_t needed)
{
	size_t allowed = (arena->budget ? arena->budget : SIZE_MAX / 2) - arena->held;
	size_t usual = min_u64(max_u64(arena->held, 8 * KIB), LARGEST_SHARED_BLOCK);
	if (needed > allowed)
		return false;
	size_t size = max_u64(needed, min_u64(usual, allowed));
	struct arena_block *block = shortage_malloc(add_saturating(sizeof *block, with_gaps(size)));
	if (!block)
		return false;
	*block = (struct arena_block){ arena->blocks, size };
	ASAN_POISON_MEMORY_REGION(block->data, with_gaps(size));
	arena->blocks = block;
	arena->next = block->data;
	arena->room = size;
	arena->held += size;
	return true;
}

void arena_reset(struct arena *arena)
{
	struct arena_block *block = arena->blocks;
	if (block && !block->previous && block->size <= MOST_KEPT) {
		ASAN_POISON_MEMORY_REGION(block->data, with_gaps(block->size));
		*arena = (struct arena){ .blocks = block,
					 .next = block->data,
					 .room = block->size,
					 .held = block->size,
					 .budget = arena->budget };
		return;
	}
	size_t held = arena->held;
	arena_deinit(arena);
	if (held > 0)
		grow(arena, min_u64(held, MOST_KEPT));
}

static void *take(struct arena *arena, size_t size)
{
	size_t padded = add_saturating(max_u64(size, 1), alignof(max_align_t) - 1) &
			~(alignof(max_align_t) - 1);
	if (padded > arena->room && !grow(arena, padded)) {
		arena->failed = true;
		return NULL;
	}
	void *memory = arena->next;
	ASAN_UNPOISON_MEMORY_REGION(memory, size);
	arena->next += padded + GAP;
	arena->room -= padded;
	arena->used += padded;
	return memory;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
	size_t total;
	if (__builtin_mul_overflow(count, size, &total))
		total = SIZE_MAX;
	void *memory = take(arena, total);
	return memory ? memset(memory, 0, total) : NULL;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *memory = take(arena, size);
	return memory && size ? memcpy(memory, data, size) : memory;
}

const char *arena_string(struct arena *arena, struct bytes text)
{
	char *copy = text.size ? take(arena, text.size + 1) : NULL;
	if (!copy)
		return "";
	memcpy(copy, text.data, text.size);
	copy[text.size] = '\0';
	return copy;
}

const char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
	va_list again;
	va_copy(again, args);
	int length = vsnprintf(NULL, 0, format, again);
	va_end(again);
	char *text = length > 0 ? take(arena, (size_t)length + 1) : NULL;
	if (!text)
		return "";
	vsnprintf(text, (size_t)length + 1, format, args);
	return text;
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	const char *text = arena_vprintf(arena, format, args);
	va_end(args);
	return text;
}
