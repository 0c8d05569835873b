#include "clients/capture/signal_frame.h"

#define MAX_HANDLER_DEPTH MIB
#define STEP (4 * KIB) // small, since the caller may itself be on an alternate stack

static bool parse(const uint8_t *bytes, uint64_t address, struct signal_frame *frame)
{
	ucontext_t saved;
	memcpy(&saved, bytes, CPU_SIGNAL_FRAME_HEAD);
	if (saved.uc_link || !cpu_parse_signal_frame(&saved, address, &frame->interrupted))
		return false;
	uint64_t base = (uintptr_t)saved.uc_stack.ss_sp;
	frame->address = address;
	frame->alternate_stack =
		(struct range){ base, add_saturating(base, saved.uc_stack.ss_size) };
	return true;
}

bool signal_frame_find(const struct capture_memory *memory, struct range range,
		       struct signal_frame *frame)
{
	uint64_t end = min_u64(range.end, add_saturating(range.start, MAX_HANDLER_DEPTH));
	for (uint64_t at = add_saturating(range.start, 7) & ~UINT64_C(7); at < end;
	     at = add_saturating(at, STEP)) {
		uint8_t window[STEP + CPU_SIGNAL_FRAME_HEAD];
		size_t size =
			memory->read(memory->context, at, window, min_u64(sizeof window, end - at));
		for (size_t i = 0; i < STEP && i + CPU_SIGNAL_FRAME_HEAD <= size; i += 8)
			if (parse(window + i, at + i, frame))
				return true;
	}
	return false;
}
