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

// The places where a whole set of registers is laid out.
enum register_layout {
	LAYOUT_CORE,	 // pr_reg in NT_PRSTATUS
	LAYOUT_MINIDUMP, // a thread context
	LAYOUT_SIGNAL,	 // the saved registers in the kernel's signal frame
	LAYOUT_COUNT,
};

struct register_info {
	const char *name;
	uint16_t dwarf;
	uint8_t word[LAYOUT_COUNT]; // which word of each layout holds it
	const char *alias;
};

struct minidump_context {
	uint16_t processor; // as the system information stream names it
	uint16_t size;	    // without extended state
};

struct arch {
	const char *name;
	uint16_t elf_machine;
	uint8_t word_size;

	const struct register_info *registers;
	uint8_t register_count;
	uint8_t pc, sp, fp;
	uint8_t link; // where a call leaves the return address; NO_REGISTER if it is pushed

	uint8_t call_step; // how far a return address is moved back to land in its call
	bool signs_return_addresses;

	// What the frame pointer points at, as byte offsets from it.
	struct {
		int8_t saved_fp, return_address, end;
		bool ends_frame;    // if not, the caller's sp is somewhere at or above `end`
		bool may_be_copied; // made anew, lower down, by a function that realigns the stack
	} frame_record;

	// The code that a signal handler returns to, and how far above sp the registers then lie.
	struct {
		const char *code;
		uint8_t code_size;
		uint16_t registers_offset;
	} sigreturn;

	struct minidump_context minidump[2]; // unused entries have size 0
	uint8_t sframe_abi[2];		     // little-endian, big-endian; 0 for none
};

extern const struct arch arch_amd64, arch_arm64;

// These return NULL for a CPU that has no descriptor.
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf(unsigned machine, unsigned word_size);
const struct arch *arch_by_minidump(unsigned processor);
const struct arch *arch_by_context_size(size_t size);
// For messages: "amd64 and arm64".
extern const char arch_names[];

// These return NO_REGISTER for one that the descriptor lacks.
unsigned arch_slot_by_dwarf(const struct arch *arch, uint64_t number);
unsigned arch_slot_by_name(const struct arch *arch, const char *name);

// Takes the registers that `saved` is long enough to hold, and returns whether pc and sp are known.
bool arch_read_registers(const struct arch *arch, enum register_layout layout, struct bytes saved,
			 bool big_endian, struct registers *out);

static inline bool register_is_known(const struct registers *r, unsigned slot)
{
	return slot < MAX_REGISTERS && (r->known >> slot & 1);
}

static inline void register_set(struct registers *r, unsigned slot, uint64_t value)
{
	r->value[slot] = value;
	r->known |= UINT64_C(1) << slot;
}

static inline void register_forget(struct registers *r, unsigned slot)
{
	r->known &= ~(UINT64_C(1) << slot);
}
