#include "clients/capture/evidence.h"

#include "unwind/probe/last_words.h"

#define VDSO_SAVED_WORDS 3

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

static void want(struct memory_list *list, struct last_words words)
{
	for (size_t i = 0; i < words.evidence_count; i++)
		memory_list_want(list,
				 (struct range){ words.evidence[i].start, words.evidence[i].end });
}

void evidence_want(struct memory_list *list, const struct address_space *space,
		   const struct module_list *modules, const struct capture_registers *registers,
		   struct evidence_room *room)
{
	const struct capture_cpu *cpu = space->cpu;
	struct viewer viewer = { &space->memory, room };
	struct probe probe = { view_process, &viewer, cpu->layout->word_size, cpu->big_endian };
	uint64_t sp = capture_sp(cpu, registers);
	want(list, find_exception(&probe, sp));
	struct last_words panic = find_panic_message(&probe, sp);
	want(list, panic);
	list->redactor.spared = (struct range){ panic.evidence->start, panic.evidence->end };
	const struct md_module *running = module_list_find(modules, capture_pc(cpu, registers));
	if (running && running->base == space->vdso) {
		// On x86 it makes glibc's system calls, and saves three registers to do so.
		struct cursor c = probe_cursor(
			&probe, sp + VDSO_SAVED_WORDS * (uint64_t)probe.word_size, probe.word_size);
		running = module_list_find(modules, cpu_word(cpu, &c));
	}
	if (running)
		want(list, find_abort_message(&probe, running->base + running->size));
}
