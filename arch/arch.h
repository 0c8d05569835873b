// An architecture is data. Readers and the walker consult a descriptor, never a CPU's name or the
// host's headers, so any host reads any target. Descriptors are constant.
//
// A register is known everywhere by its slot: its position in the descriptor's table.
#pragma once

#include "base/bytes.h"

#define MAX_REGISTERS 40
#define NO_REGISTER 0xff

struct registers {
	uint64_t known; // a bit per slot
	uint64_t value[MAX_REGISTERS];
};

// The places where a whole set of registers is laid out, as an array of equal cells.
enum register_layout {
	LAYOUT_CORE,	 // pr_reg in NT_PRSTATUS
	LAYOUT_MINIDUMP, // a thread context
	LAYOUT_SIGNAL,	 // the saved registers in the kernel's signal frame
	LAYOUT_COUNT,
};

#define ABSENT 0xff
#define NO_DWARF_NUMBER 0xffff

struct register_info {
	const char *name;
	uint16_t dwarf;
	uint8_t cell[LAYOUT_COUNT]; // which cell of each layout holds it, or ABSENT
	const char *alias;
};

struct minidump_context {
	uint16_t processor; // as the system information stream names it
	uint16_t size;	    // without extended state
	uint32_t flag;	    // that marks it as this CPU's
	uint8_t flags_at;
	bool has_wide_flags;
	uint8_t pc_cell; // 0 unless it differs from the table's
};

// What a frame pointer points at, as byte offsets from it.
struct frame_record {
	uint8_t fp; // the slot
	int8_t saved_fp, return_address, end;
	int8_t saved_sp;    // if not 0, the caller's sp is there too, which tells this layout apart
	bool ends_frame;    // if not, the caller's sp is somewhere at or above `end`
	bool may_be_copied; // made anew, lower down, by a function that realigns the stack
};

// Instructions as numbers, so that one pattern serves both byte orders.
struct code_pattern {
	const uint32_t *units;
	uint8_t unit_size, count;
	uint8_t branches; // how many of the last units only the top six bits are compared in
};

#define CODE(size, ...)                                                            \
	.code.units = (const uint32_t[]){ __VA_ARGS__ }, .code.unit_size = (size), \
	.code.count = sizeof((const uint32_t[]){ __VA_ARGS__ }) / sizeof(uint32_t)

// Code that a walk knows by sight, as there is no ordinary caller beyond it.
struct trampoline {
	struct code_pattern code;
	bool starts_stack;     // it begins a thread or a context, and is no signal's return
	uint16_t registers_at; // how far above sp the kernel saved them
	bool by_pointer;       // what lies there is only their address
	uint8_t pops;	       // how far its first instruction raises sp
};

struct cursor;
struct tracer;

#define INDIRECT_CALL UINT64_MAX

struct arch {
	const char *name;	    // as reports give it; ABIs of one CPU share it
	const char *const *aliases; // what else a snapshot may call it; ends with NULL
	uint16_t elf_machine;
	uint32_t elf_flags;    // that a file must have
	uint8_t word_size;     // of an address
	uint8_t register_size; // and of its place on the stack; x32 and n32 have more than a word
	bool big_endian;       // unless a file or a snapshot shows otherwise
	bool has_either_order;
	bool code_is_little_endian; // whatever the order of data

	const struct register_info *registers;
	uint8_t register_count;
	uint8_t pc, sp, fp;
	uint8_t link;	    // where a call leaves the return address; NO_REGISTER if it is pushed
	uint64_t preserved; // a bit for each slot, besides sp, that a call leaves as it was
	struct {
		uint16_t dwarf;
		uint8_t slot;
	} dwarf_aliases[2]; // where .debug_frame and .eh_frame disagree; unused entries are zero

	uint8_t call_step;    // how far a return address is moved back to land in its call
	uint8_t mode_bit;     // 1 if the lowest bit of a code address picks the instruction set
	uint8_t cfa_above_sp; // how far the canonical frame address lies above the caller's sp
	bool signs_return_addresses;

	uint8_t code_alignment;
	// Whether the instruction is a call. If so, the cursor is left where that returns to, and
	// `target` is its address or INDIRECT_CALL. Addresses carry the mode bit.
	bool (*read_call)(struct cursor *code, uint64_t address, uint64_t *target);
	// Runs one instruction on paper: see tracer.h.
	void (*trace)(struct tracer *tracer);
	// Steps over one piece of what assemblers and linkers put between functions, if that is
	// next.
	bool (*skip_padding)(struct cursor *code);
	// The mode that code seems to be in, where nothing says. May be NULL.
	unsigned (*likely_mode)(struct cursor *code, uint64_t address);

	// Where a stub leaves the return address for the resolver of lazy binding, if that is not
	// as a call would: at the top of what it pushed, or else in another register.
	struct {
		uint8_t pushed, link_in;
	} lazy_stub;

	const struct frame_record *frame_records; // the likeliest first
	uint8_t frame_record_count;
	// If not 0, the word at sp is the caller's sp, and the return address lies this far above
	// it.
	uint8_t back_chain_link;

	const struct trampoline *trampolines;
	uint8_t trampoline_count;

	uint8_t cell_size[LAYOUT_COUNT];
	// Registers that a core keeps in a note of their own: `count` cells, for as many slots.
	struct {
		uint32_t note_type;
		uint8_t first_cell, first_slot, count;
		uint8_t cell_size, shift; // a cell holds its register times 2 to that power
	} core_extra;
	struct minidump_context minidump[2]; // unused entries have size 0
	uint8_t sframe_abi[2];		     // little-endian, big-endian; 0 for none
	bool has_exidx;
	// The types that put an address in 32 bits and in 64, whole or counted from there; or 0.
	struct {
		uint16_t absolute[2], relative[2];
	} relocations;
	// DWARF's numbers for libunwind's first eight registers, if they differ.
	const uint8_t *libunwind_numbers;

	// Where Linux numbers signals in the CPU's own way: the common number for each below 32.
	const uint8_t *common_signals;
	bool signal_code_precedes_errno;
};

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define SLOT(slot) (UINT64_C(1) << (slot))
#define SLOTS(first, last) (SLOT((last) + 1) - SLOT(first))
#define each_slot(slot, mask)                                                               \
	for (uint64_t left_ = (mask), slot; left_ && (slot = __builtin_ctzll(left_), true); \
	     left_ &= left_ - 1)

extern const struct arch arch_amd64, arch_x32, arch_x86, arch_arm64, arch_arm, arch_mips,
	arch_mips64, arch_mips_n32, arch_ppc, arch_ppc64, arch_riscv64, arch_s390x;

// These return NULL for a CPU that has no descriptor.
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf(unsigned machine, unsigned word_size, uint32_t flags);
const struct arch *arch_by_minidump(unsigned processor);
// A core has no flags to tell ABIs apart, so the room that it gives a thread's registers must.
const struct arch *arch_by_core(unsigned machine, unsigned word_size, size_t registers_size);
// By its flags, and its size give or take extended state.
const struct arch *arch_by_context(struct bytes context, bool big_endian);
const struct arch *arch_by_context_size(size_t size);
// For messages: "amd64, x86, ... and s390x".
extern const char arch_names[];

// Whether two descriptors number their registers alike, as the ABIs of one CPU do.
bool arch_is_same_cpu(const struct arch *a, const struct arch *b);

// These return NO_REGISTER for one that the descriptor lacks.
unsigned arch_slot_by_dwarf(const struct arch *arch, uint64_t number);
unsigned arch_slot_by_name(const struct arch *arch, const char *name);

// Takes the registers that `saved` is long enough to hold, and returns whether pc and sp are known.
bool arch_read_registers(const struct arch *arch, enum register_layout layout, struct bytes saved,
			 bool big_endian, struct registers *out);

// Whether `code` starts with the pattern. The byte order is the data's.
bool arch_code_matches(const struct arch *arch, const struct code_pattern *pattern,
		       struct bytes code, bool big_endian);

static inline uint32_t code_pattern_size(const struct code_pattern *pattern)
{
	return (uint32_t)pattern->unit_size * pattern->count;
}

static inline bool arch_code_is_big_endian(const struct arch *arch, bool data_is_big_endian)
{
	return data_is_big_endian && !arch->code_is_little_endian;
}

static inline uint64_t arch_address_mask(const struct arch *arch)
{
	return UINT64_MAX >> (64 - 8 * arch->word_size);
}

static inline bool register_is_known(const struct registers *r, unsigned slot)
{
	return slot < MAX_REGISTERS && (r->known >> slot & 1);
}

static inline void register_set(struct registers *r, unsigned slot, uint64_t value)
{
	r->value[slot] = value;
	r->known |= SLOT(slot);
}

static inline void register_forget(struct registers *r, unsigned slot)
{
	r->known &= ~SLOT(slot);
}
