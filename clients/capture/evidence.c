#include "clients/capture/evidence.h"

#include "unwind/probe/last_words.h"

#define CALLER_REACH 16 // words of the stack

struct viewer {
	const struct capture_memory *memory;
	struct evidence_room *room;
};

static struct memory_range view_process(const void *context, uint64_t address, size_t size)
{
	const struct viewer *viewer = context;
	struct evidence_room *room = viewer->room;
	uint8_t *place = room->bytes + room->used;
	size = viewer->memory->read(viewer->memory->context, address, place,
				    min_u64(size, sizeof room->bytes - room->used));
	room->used += size;
	return (struct memory_range){ address, { place, size } };
}

// The file whose code aborted. On x86 the vDSO makes system calls, and returns to that file.
static const struct mapping *running_file(const struct address_space *space,
					  const struct probe *probe, uint64_t pc, uint64_t sp)
{
	const struct mapping *code = mapping_at(space, pc);
	if (!code || code->range.start != space->vdso)
		return code;
	struct cursor stack = probe_cursor(probe, sp, CALLER_REACH * (size_t)probe->word_size);
	while (cursor_more(&stack)) {
		code = mapping_at(space, cursor_uint(&stack, probe->word_size));
		if (code && code->executable && code->range.start != space->vdso)
			return code;
	}
	return NULL;
}

static uint64_t end_of_file(const struct address_space *space, const struct mapping *last)
{
	while (last + 1 < space->mappings + space->mapping_count && last[1].inode == last->inode)
		last++;
	return last->range.end;
}

static void want(struct memory_list *list, struct last_words words)
{
	for (size_t i = 0; i < words.evidence_count; i++)
		memory_list_want(list,
				 (struct range){ words.evidence[i].start, words.evidence[i].end });
}

void evidence_want(struct memory_list *list, const struct address_space *space,
		   const struct capture_registers *registers, struct evidence_room *room)
{
	const struct capture_cpu *cpu = space->cpu;
	struct viewer viewer = { &space->memory, room };
	struct probe probe = { view_process, &viewer, cpu->layout->word_size, cpu->big_endian };
	uint64_t sp = capture_sp(cpu, registers);
	want(list, find_exception(&probe, sp));
	want(list, find_panic_message(&probe, sp));
	const struct mapping *libc = running_file(space, &probe, capture_pc(cpu, registers), sp);
	if (libc)
		want(list, find_abort_message(&probe, end_of_file(space, libc)));
}
