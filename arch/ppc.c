#include "arch/families.h"

#include <elf.h>

// clang-format off
#define NAMED(n, alias) { "r" #n, n, { n, 3 + (n), n }, alias }
#define R(n) NAMED(n, NULL)

const struct register_info ppc_registers[] = {
	R(0),  NAMED(1, "sp"), R(2), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10),
	R(11), R(12), R(13), R(14), R(15), R(16), R(17), R(18), R(19), R(20),
	R(21), R(22), R(23), R(24), R(25), R(26), R(27), R(28), R(29), R(30), NAMED(31, "fp"),
	{ "srr0", NO_DWARF_NUMBER, { 32,  1, 32 }, "pc" },
	{ "lr",   65, { 36, 37, 36 }, NULL },
	{ "ctr",  66, { 35, 38, 35 }, NULL },
};
// clang-format on

// li r0, SYS_sigreturn or SYS_rt_sigreturn; sc. Past a frame for the handler comes a sigcontext,
// or else siginfo and a ucontext.
static const struct trampoline trampolines[] = {
	{ CODE(4, 0x38000077, 0x44000002), .registers_at = 64 + 28, .by_pointer = true },
	{ CODE(4, 0x380000ac, 0x44000002), .registers_at = 80 + 128 + 48, .by_pointer = true },
	// mr. r3, r31; beq exit; bl setcontext; bl exit
	{ CODE(4, 0x7fe3fb79, 0x41820008, 0x48000001, 0x48000001), .code.branches = 2,
	  .starts_stack = true },
	// bctrl; li r0, SYS_exit; sc
	{ CODE(4, 0x4e800421, 0x38000001, 0x44000002), .starts_stack = true },
};

// clang-format off
enum opcode {
	PREFIX = 1, MULLI = 7, SUBFIC, ADDIC = 12, ADDIC_RECORD, ADDI, ADDIS, BC, B = 18, BC_REGISTER,
	RLWIMI, ORI = 24, ROTATE_64 = 30, EXTENDED, LWZ, LWZU, LBZ, LBZU, STW, STWU,
	LHZ = 40, LHAU = 43, LMW = 46, STMW, LD = 58, STD = 62,
};
enum extended {
	BCLR = 16, SUBF = 40, STDUX = 181, STWUX = 183, ADD = 266, MFSPR = 339, OR = 444, MTSPR = 467,
	BCCTR = 528,
};
// clang-format on

#define TRAP 0x7fe00008

static bool is_conditional(uint32_t i)
{
	return (field(i, 25, 21) & 0x14) != 0x14;
}

static bool branches_to_register(uint32_t i)
{
	return field(i, 31, 26) == BC_REGISTER &&
	       (field(i, 10, 1) == BCLR || field(i, 10, 1) == BCCTR);
}

// Compilers use bcl only to ask where they are.
bool ppc_read_call(struct cursor *code, uint64_t address, uint64_t *target)
{
	uint32_t i = cursor_u32(code);
	bool is_direct = field(i, 31, 26) == B && !bit(i, 1);
	*target = is_direct ? address + 4 * (uint64_t)signed_field(i, 25, 2) : INDIRECT_CALL;
	return bit(i, 0) && (is_direct ? *target != address + 4 : branches_to_register(i));
}

static void trace_extended(struct tracer *t, uint32_t i)
{
	unsigned rt = field(i, 25, 21), ra = field(i, 20, 16), rb = field(i, 15, 11);
	unsigned function = field(i, 10, 1), spr = rb << 5 | ra;
	unsigned special = spr == 8 ? PPC_LR : spr == 9 ? PPC_CTR : NO_REGISTER;
	if (function == OR && rt == rb) {
		trace_add(t, ra, rt, 0);
	} else if (function == ADD || function == SUBF) {
		trace_add_register(t, rt, rb, ra, function == ADD ? 1 : -1);
	} else if (function == MFSPR && special != NO_REGISTER) {
		trace_add(t, rt, special, 0);
	} else if (function == MTSPR) {
		trace_add(t, special, rt, 0);
	} else if (function == STWUX || function == STDUX) {
		trace_add_register(t, ra, ra, rb, 1);
	} else if (i == TRAP) {
		t->transfer = TRANSFER_TRAP;
	} else {
		trace_doubt(t, rt);
		trace_doubt(t, ra ?: rt);
	}
}

static void trace_memory(struct tracer *t, uint32_t i)
{
	unsigned opcode = field(i, 31, 26), rt = field(i, 25, 21), base = field(i, 20, 16);
	bool is_wide = opcode == LD || opcode == STD;
	bool is_load = opcode != STW && opcode != STWU && opcode != STD;
	bool is_whole = t->arch->register_size == 8 ? is_wide && !bit(i, 1)
						    : opcode / 2 == LWZ / 2 || !is_load;
	int64_t offset = signed_field(i, 15, 0) & (is_wide ? ~3 : ~0);
	if (is_whole && is_load && base == PPC_SP && offset == 0) // the back chain, wherever sp is
		trace_entry_sp(t, rt);
	else if (is_whole)
		trace_move(t, is_load, rt, base ?: NO_REGISTER, offset);
	else if (is_load)
		trace_clobber(t, rt);
	if (is_wide ? field(i, 1, 0) == 1 : bit(opcode, 0))
		trace_add(t, base, base, offset);
}

void ppc_trace(struct tracer *t)
{
	if (trace_call(t))
		return;
	uint32_t i = cursor_u32(&t->code);
	unsigned opcode = field(i, 31, 26), rt = field(i, 25, 21), ra = field(i, 20, 16);
	int64_t immediate = signed_field(i, 15, 0);
	switch (opcode) {
	case 0:
		trace_oddity(t, ABSURD);
		break;
	case PREFIX:
		trace_doubt(t, field(cursor_u32(&t->code), 25, 21));
		break;
	case ADDI:
	case ADDIS:
		trace_add(t, rt, ra ?: NO_REGISTER, opcode == ADDI ? immediate : immediate * 65536);
		break;
	case B:
	case BC:
		if (bit(i, 0))
			trace_clobber(t, PPC_LR);
		trace_jump(t, 4 * signed_field(i, opcode == B ? 25 : 15, 2),
			   opcode == BC && is_conditional(i));
		break;
	case BC_REGISTER:
		if (branches_to_register(i))
			trace_jump_through(t, field(i, 10, 1) == BCLR ? PPC_LR : PPC_CTR,
					   is_conditional(i));
		break;
	case ORI:
		if (immediate != 0 || ra != rt) // not a nop
			trace_insert(t, ra, rt, 0, UINT64_MAX, field(i, 15, 0));
		break;
	case RLWIMI ... ORI - 1:
	case ORI + 1 ... ROTATE_64:
		trace_clobber(t, ra);
		break;
	case MULLI ... SUBFIC:
	case ADDIC ... ADDIC_RECORD:
		trace_clobber(t, rt);
		break;
	case EXTENDED:
		trace_extended(t, i);
		break;
	case LWZ ... STWU:
	case LHZ ... LHAU:
	case LD:
	case STD:
		trace_memory(t, i);
		break;
	case LMW:
	case STMW:
		for (unsigned slot = rt; slot < 32; slot++)
			trace_move(t, opcode == LMW, slot, ra,
				   immediate + 4 * (int64_t)(slot - rt));
		break;
	default:
		break;
	}
}

bool ppc_skip_padding(struct cursor *code)
{
	// Long padding starts with a jump over itself.
	uint32_t over_the_rest = B << 26 | (uint32_t)cursor_left(code);
	return skip_instruction(code, 4, ORI << 26, 0x00630000) ||
	       skip_instruction(code, 4, 0, 0) ||
	       (cursor_left(code) > 4 && skip_instruction(code, 4, over_the_rest, 0));
}

const struct arch arch_ppc = {
	PPC_FAMILY,
	.name = "ppc",
	.aliases = NAMES("powerpc"),
	.elf_machine = EM_PPC,
	.relocations = { { R_PPC_ADDR32 }, { R_PPC_REL32 } },
	.word_size = 4,
	.register_size = 4,
	.big_endian = true,
	.skip_padding = ppc_skip_padding,
	.back_chain_link = 4,
	.cell_size = { 4, 4, 4 },
	.minidump = { { .processor = 3, .size = 1004, .flag = 0x20000000 } },
};
