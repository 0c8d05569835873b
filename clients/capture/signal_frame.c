#include "clients/capture/signal_frame.h"

#define MAX_HANDLER_DEPTH MIB
#define MAX_ALTERNATE_STACK (64 * MIB)
#define STACK_IN_USE_FLAGS 0x80000001 // SS_ONSTACK and SS_AUTODISARM
#define STEP (4 * KIB)		      // small, since the caller may itself be on an alternate stack

// How every ucontext starts, in words.
enum {
	UCONTEXT_FLAGS,
	UCONTEXT_LINK,
	UCONTEXT_STACK,
	UCONTEXT_STACK_FLAGS, // mips has these two the other way round
	UCONTEXT_STACK_SIZE,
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

// A frame without marks has to describe a likely alternate stack, and lie on it.
static bool names_own_stack(const struct capture_cpu *cpu, const struct signal_layout *layout,
			    struct bytes bytes, const struct signal_frame *frame)
{
	size_t word = cpu->layout->word_size;
	size_t flags_at =
		(UCONTEXT_STACK_FLAGS + UCONTEXT_STACK_SIZE) * word - layout->stack_size_at;
	struct range stack = frame->alternate_stack;
	return range_holds(stack, frame->address) &&
	       stack.end - stack.start <= MAX_ALTERNATE_STACK &&
	       cpu_number_at(cpu, bytes, UCONTEXT_FLAGS * word, word) == 0 &&
	       (cpu_number_at(cpu, bytes, flags_at, sizeof(int)) & ~STACK_IN_USE_FLAGS) == 0 &&
	       frame->interrupted.sp != 0;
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
	return cpu_number_at(cpu, bytes, UCONTEXT_LINK * word, word) == 0 &&
	       (layout->marks[0].mask || names_own_stack(cpu, layout, bytes, frame));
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
