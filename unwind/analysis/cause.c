#include "unwind/analysis/cause.h"

// clang-format off
static const struct {
	const char *name, *summary;
} causes[CAUSE_COUNT] = {
	[CAUSE_UNKNOWN] = { "unknown", "The snapshot does not show the cause" },
	[CAUSE_NULL_DEREFERENCE] = { "null_dereference", "A null pointer was dereferenced" },
	[CAUSE_STACK_OVERFLOW] = { "stack_overflow", "The stack overflowed" },
	[CAUSE_BAD_JUMP] = { "bad_jump", "The program jumped to where there is no code" },
	[CAUSE_BAD_ACCESS] = { "bad_access", "The program used an invalid pointer" },
	[CAUSE_READ_ONLY_WRITE] = { "read_only_write", "The program wrote to read-only memory" },
	[CAUSE_BUS_ERROR] = { "bus_error",
		"Mapped memory could not be paged in, as when its file is cut short or the disk is full" },
	[CAUSE_MISALIGNED_ACCESS] = { "misaligned_access", "The program used a misaligned pointer" },
	[CAUSE_DIVISION_BY_ZERO] = { "division_by_zero",
		"An integer was divided by zero, or the lowest one by -1" },
	[CAUSE_ARITHMETIC_ERROR] = { "arithmetic_error", "An arithmetic instruction trapped" },
	[CAUSE_ILLEGAL_INSTRUCTION] = { "illegal_instruction",
		"The CPU refused an instruction: one that it lacks, or a trap placed by the compiler" },
	[CAUSE_TRAP] = { "trap", "The program ran into a trap or a breakpoint" },
	[CAUSE_BAD_SYSTEM_CALL] = { "bad_system_call", "The program made a forbidden system call" },
	[CAUSE_ASSERTION] = { "assertion", "An assertion failed" },
	[CAUSE_UNCAUGHT_EXCEPTION] = { "uncaught_exception", "An exception was thrown and not caught" },
	[CAUSE_PURE_VIRTUAL_CALL] = { "pure_virtual_call",
		"A pure virtual function was called, as on an object that is half built or destroyed" },
	[CAUSE_TERMINATE] = { "terminate", "The program called std::terminate" },
	[CAUSE_PANIC] = { "panic", "The program panicked" },
	[CAUSE_HEAP_CORRUPTION] = { "heap_corruption",
		"The allocator found the heap corrupt or was given a bad pointer; the damage may be older" },
	[CAUSE_STACK_SMASHING] = { "stack_smashing",
		"The stack protector found that a buffer on the stack was overrun" },
	[CAUSE_BUFFER_OVERFLOW] = { "buffer_overflow",
		"A fortified library call refused to overrun its buffer" },
	[CAUSE_OUT_OF_MEMORY] = { "out_of_memory", "An allocation failed" },
	[CAUSE_SANITIZER] = { "sanitizer", "A sanitizer found an error" },
	[CAUSE_ABORT] = { "abort", "The program was aborted" },
	[CAUSE_SIGNAL] = { "signal", "A signal was sent to the program; no instruction faulted" },
	[CAUSE_REQUESTED] = { "requested", "The dump was asked for; the program did not crash" },
};
// clang-format on

const char *cause_name(enum cause cause)
{
	return causes[cause].name;
}

const char *cause_summary(enum cause cause)
{
	return causes[cause].summary;
}
