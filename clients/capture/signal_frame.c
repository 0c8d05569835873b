#include "clients/capture/signal_frame.h"

#define MAX_HANDLER_DEPTH MIB
#define STEP (4 * KIB) // small, since the caller may itself be on an alternate stack

// How every ucontext starts, in words.
enum {
	UCONTEXT_LINK = 1,
	UCONTEXT_STACK,
};

static bool bears_marks(const struct capture_cpu *cpu, const struct signal_layout *layout,
			struct bytes bytes)
{
	for (const struct signal_mark *m = layout->marks;
	     m < layout->marks + COUNT_OF(layout->marks); m++)
		if ((cpu_number_at(cpu, bytes, m->at, sizeof m->value) & m->mask) != m->value)
			return false;
	return bytes.size >= layout->size;
}

static bool parse(const struct capture_cpu *cpu, const struct signal_layout *layout,
		  struct bytes bytes, uint64_t address, struct signal_frame *frame)
{
	size_t word = cpu->layout->word_size;
	if (layout->size == 0 || !bears_marks(cpu, layout, bytes) ||
	    (layout->trailer_at &&
	     cpu_number_at(cpu, bytes, layout->trailer_at, word) - address >= KIB))
		return false;
	uint64_t mask = UINT64_MAX >> (64 - 8 * word);
	*frame = (struct signal_frame){
		.address = address,
		.interrupted.pc =
			cpu_number_at(cpu, bytes, layout->pc_at, layout->register_size) & mask,
		.interrupted.sp =
			cpu_number_at(cpu, bytes, layout->sp_at, layout->register_size) & mask,
		.names_stack = layout->stack_size_at != 0,
	};
	if (!frame->names_stack)
		return true;
	uint64_t base = cpu_number_at(cpu, bytes, UCONTEXT_STACK * word, word);
	uint64_t size = cpu_number_at(cpu, bytes, layout->stack_size_at, word);
	frame->alternate_stack = (struct range){ base, add_saturating(base, size) };
	if (cpu_number_at(cpu, bytes, UCONTEXT_LINK * word, word) != 0)
		return false;
	return layout->marks[0].mask || (cpu_number_at(cpu, bytes, 0, word) == 0 && size < base &&
					 range_holds(frame->alternate_stack, address));
}

bool signal_frame_find(const struct capture_cpu *cpu, const struct capture_memory *memory,
		       struct range range, struct signal_frame *frame)
{
	const struct signal_layout *layouts = cpu->layout->signal_frames;
	uint64_t word = cpu->layout->word_size;
	uint64_t end = min_u64(range.end, add_saturating(range.start, MAX_HANDLER_DEPTH));
	for (uint64_t at = add_saturating(range.start, word - 1) & -word; at < end;
	     at = add_saturating(at, STEP)) {
		uint8_t room[STEP + CPU_MAX_SIGNAL_FRAME_HEAD];
		struct bytes window = { room, memory->read(memory->context, at, room,
							   min_u64(sizeof room, end - at)) };
		for (size_t i = 0; i < min_u64(STEP, window.size); i += word)
			for (size_t j = 0; j < COUNT_OF(cpu->layout->signal_frames); j++)
				if (parse(cpu, &layouts[j], bytes_from(window, i), at + i, frame))
					return true;
	}
	return false;
}
