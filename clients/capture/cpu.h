// A CPU is data: where Linux keeps its registers, and where a minidump wants them. The rest of the
// writer names none and includes no header of the host's, so any host can dump any process.
// Descriptors are constant.
#pragma once

#include "base/cursor.h"

#define CPU_MAX_CONTEXT_SIZE 1232
#define CPU_MAX_SIGNAL_FRAME_HEAD 640

// A thread's registers as Linux lays them out, for PTRACE_GETREGSET and in a core's notes alike,
// and in the process's byte order. The CPU's `general` and `floating` give each set's type and
// size.
struct capture_registers {
	_Alignas(16) uint8_t general[384];
	uint8_t floating[528];
	bool has_floating;
};

// Copies `count` adjacent registers from a set into a context. Places are in bytes.
struct register_run {
	uint16_t from, to;
	uint8_t count, from_size, to_size;
};

struct register_set {
	uint32_t note_type;
	uint16_t size;
	uint32_t context_flags;	      // that say a context has them
	struct register_run runs[24]; // unused ones are zero
};

// The masked 32-bit number at this place in a signal frame is always the same.
struct signal_mark {
	uint16_t at;
	uint32_t mask, value;
};

// What the kernel pushes to call a handler. Places are in bytes.
struct signal_layout {
	uint16_t size; // of as much as is described here
	uint16_t pc_at, sp_at;
	uint8_t register_size;
	// The alternate stack's size. If this is 0, the frame is no ucontext and does not have it.
	uint8_t stack_size_at;
	uint16_t trailer_at;	     // if not 0, a pointer to what follows the frame closely
	struct signal_mark marks[3]; // with none, it is known only by lying on the stack it names
};

struct cpu_layout {
	uint16_t elf_machine;
	uint8_t word_size;
	uint8_t kernel_stubs; // pages of code, besides the vDSO, that Linux puts among a process's
			      // own
	uint16_t red_zone; // how far below sp a function may keep data

	struct register_set general, floating;
	uint16_t pc_at, sp_at;	    // in the general set
	uint16_t thread_pointer_at; // likewise, or 0

	uint16_t architecture; // as a minidump numbers it
	uint16_t context_size;
	uint8_t flags_at, flags_size;

	struct signal_layout signal_frames[2]; // unused ones are zero
};

struct capture_cpu {
	const char *name; // as `uname -m` gives it
	const struct cpu_layout *layout;
	bool big_endian;
};

extern const struct cpu_layout cpu_amd64, cpu_x86, cpu_arm64, cpu_arm, cpu_mips, cpu_mips64,
	cpu_ppc, cpu_ppc64, cpu_riscv64;

// These return NULL for a CPU or an ABI that minidumps have no context for.
const struct capture_cpu *capture_cpu_of_host(void);
const struct capture_cpu *capture_cpu_by_elf(unsigned machine, unsigned word_size, bool big_endian);

uint64_t capture_pc(const struct capture_cpu *cpu, const struct capture_registers *registers);
uint64_t capture_sp(const struct capture_cpu *cpu, const struct capture_registers *registers);
// 0 where that is none of the general registers.
uint64_t capture_thread_pointer(const struct capture_cpu *cpu,
				const struct capture_registers *registers);

// The registers as a minidump's context, which is made in `room`.
struct bytes cpu_context(const struct capture_cpu *cpu, const struct capture_registers *registers,
			 uint8_t room[CPU_MAX_CONTEXT_SIZE]);

static inline struct cursor cpu_cursor(const struct capture_cpu *cpu, struct bytes bytes)
{
	return cursor_over(bytes, cpu->big_endian);
}

static inline uint64_t cpu_word(const struct capture_cpu *cpu, struct cursor *c)
{
	return cursor_uint(c, cpu->layout->word_size);
}

// 0 if the bytes end too soon.
static inline uint64_t cpu_number_at(const struct capture_cpu *cpu, struct bytes bytes, size_t at,
				     size_t size)
{
	struct cursor c = cursor_at(bytes, at, cpu->big_endian);
	return cursor_uint(&c, size);
}
