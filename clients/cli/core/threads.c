#include "clients/cli/core/threads.h"

static void copy(uint8_t *into, size_t size, struct bytes from)
{
	if (from.size > 0)
		memcpy(into, from.data, min_u64(size, from.size));
}

static void read_more_registers(struct capture_thread *thread, const struct capture_cpu *cpu,
				const struct note *note)
{
	const struct register_set *floating = &cpu->layout->floating;
	if (note->type == floating->note_type && note->contents.size >= floating->size) {
		copy(thread->registers.floating, floating->size, note->contents);
		thread->registers.has_floating = true;
	} else if (note->type == NT_ARM_TLS) {
		thread->thread_pointer =
			cpu_number_at(cpu, note->contents, 0, cpu->layout->word_size);
	}
}

// A thread's other notes follow its status.
struct capture_thread *threads_read(const struct core *core, const struct capture_cpu *cpu,
				    struct bytes notes)
{
	const struct snapshot *s = core->snapshot;
	struct capture_thread *threads = arena_array(s->arena, s->threads.count, sizeof *threads);
	size_t count = 0;
	struct cursor c = cpu_cursor(cpu, notes);
	for (struct note note; threads && note_next(&c, 4, &note);) {
		bool is_common = note_is_from(&note, "CORE");
		if (is_common && note.type == NT_PRSTATUS) {
			if (count == s->threads.count)
				break;
			struct capture_thread *thread = &threads[count];
			thread->id = s->threads.items[count++].id;
			copy(thread->registers.general, cpu->layout->general.size,
			     core_status_registers(core, note.contents));
			if (thread->id == s->pid && core->command)
				copy((uint8_t *)thread->name, sizeof thread->name,
				     bytes_of_string(core->command));
		} else if (count > 0 && (is_common || note_is_from(&note, "LINUX"))) {
			read_more_registers(&threads[count - 1], cpu, &note);
		}
	}
	return threads;
}
