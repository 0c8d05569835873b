#include "clients/cli/supervisor/evidence.h"

#include "base/arena.h"
#include "unwind/probe/last_words.h"

struct viewer {
	const struct capture_memory *memory;
	struct arena *arena;
};

static struct memory_range view_process(const void *context, uint64_t address, size_t size)
{
	const struct viewer *viewer = context;
	uint8_t *room = arena_array(viewer->arena, size, 1);
	size = room ? viewer->memory->read(viewer->memory->context, address, room, size) : 0;
	return (struct memory_range){ address, { room, size } };
}

static void add_extras(struct capture_process *process, struct last_words words)
{
	for (size_t i = 0; i < words.evidence_count && process->extra_count < CAPTURE_MAX_EXTRAS;
	     i++)
		process->extras[process->extra_count++] =
			(struct capture_extra){ words.evidence[i].start,
						words.evidence[i].end - words.evidence[i].start };
}

void evidence_gather(struct capture_process *process, uint64_t libc_end)
{
	struct arena arena = { .budget = 16 * MIB };
	struct viewer viewer = { &process->memory, &arena };
	struct probe probe = { view_process, &viewer, sizeof(void *), HOST_BIG_ENDIAN };
	uint64_t sp = process->threads[process->crashing_thread].context.sp;
	add_extras(process, find_abort_message(&probe, libc_end));
	add_extras(process, find_exception(&probe, sp));
	add_extras(process, find_panic_message(&probe, sp));
	arena_deinit(&arena);
}
