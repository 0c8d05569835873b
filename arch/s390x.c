#include "arch/tracer.h"

#include <elf.h>

enum {
	FP = 11,
	LINK = 14,
	SP,
	F0,
	PC = F0 + 16
};

// Floating-point registers are here because leaf functions save the others in them.
// clang-format off
#define NAMED(n, alias) { "r" #n, n, { 2 + (n), ABSENT, 2 + (n) }, alias }
#define R(n) NAMED(n, NULL)
#define F(n, dwarf) { "f" #n, dwarf, { ABSENT, ABSENT, 27 + (n) }, NULL }

static const struct register_info registers[] = {
	R(0), R(1), R(2), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10),
	NAMED(11, "fp"), R(12), R(13), NAMED(14, "lr"), NAMED(15, "sp"),
	F(0, 16), F(1, 20), F(2, 17),  F(3, 21),  F(4, 18),  F(5, 22),  F(6, 19),  F(7, 23),
	F(8, 24), F(9, 28), F(10, 25), F(11, 29), F(12, 26), F(13, 30), F(14, 27), F(15, 31),
	{ "pc", 65, { 1, ABSENT, 1 }, "pswa" },
};
// clang-format on

// svc SYS_sigreturn or SYS_rt_sigreturn. Past a frame for the handler comes a sigcontext, or else
// room for this code, siginfo and a ucontext.
static const struct trampoline trampolines[] = {
	{ CODE(2, 0x0a77), .registers_at = 160 + 8, .by_pointer = true },
	{ CODE(2, 0x0aad), .registers_at = 160 + 8 + 128 + 40 },
	// basr %r14, %r7; ltgr %r8, %r8; je exit; lgr %r2, %r8; br %r9
	{ CODE(2, 0x0de7, 0xb902, 0x0088, 0xa784, 0x0005, 0xb904, 0x0028, 0x07f9),
	  .starts_stack = true },
	// basr %r14, %r1; svc SYS_exit
	{ CODE(2, 0x0de1, 0x0a01), .starts_stack = true },
};

// An opcode is an instruction's first byte, and for many a second part from elsewhere in it.
// clang-format off
enum opcode {
	BCR = 0x07, BASR = 0x0d, LA = 0x41, BC = 0x47, BRXH = 0x84, BRXLE,
	NILL = 0xa507, BRC = 0xa704, BRAS, BRCT, BRCTG, AGHI = 0xa70b,
	LDGR = 0xb3c1, LGDR = 0xb3cd, LGR = 0xb904, AGR = 0xb908, SGR, NGR = 0xb980,
	AGRK = 0xb9e8, SGRK, BRCL = 0xc004, BRASL, AGFI = 0xc208,
	LG = 0xe304, STG = 0xe324, LAY = 0xe371, LMG = 0xeb04, STMG = 0xeb24,
	BRXHG = 0xec44, BRXLG, CGRJ = 0xec64, CLGRJ, CRJ = 0xec76, CLRJ, CGIJ = 0xec7c, CLIJ = 0xec7f,
	AGHIK = 0xecd9,
};
// clang-format on

#define ALWAYS 15

// Whatever its length, an instruction is returned with its first byte in bits 47 to 40.
static uint64_t fetch(struct cursor *code)
{
	uint64_t first = cursor_u16(code);
	size_t more = first < 0x4000 ? 0 : first < 0xc000 ? 2 : 4;
	return first << 32 | (more ? cursor_uint(code, more) << (32 - 8 * more) : 0);
}

static unsigned opcode_of(uint64_t i)
{
	unsigned first = field(i, 47, 40);
	if (first == 0xa5 || first == 0xa7 || first == 0xc0 || first == 0xc2)
		return first << 8 | field(i, 35, 32);
	if (first == 0xb3 || first == 0xb9)
		return field(i, 47, 32);
	return first >= 0xe3 && first <= 0xed ? first << 8 | field(i, 7, 0) : first;
}

static int64_t relative_distance(uint64_t i)
{
	return 2 * signed_field(i, 31, field(i, 47, 40) == 0xc0 ? 0 : 16);
}

static bool read_call(struct cursor *code, uint64_t address, uint64_t *target)
{
	uint64_t i = fetch(code);
	unsigned opcode = opcode_of(i);
	*target = opcode == BASR ? INDIRECT_CALL : address + (uint64_t)relative_distance(i);
	return field(i, 39, 36) == LINK &&
	       (opcode == BRAS || opcode == BRASL || (opcode == BASR && field(i, 35, 32) != 0));
}

static void trace_memory(struct tracer *t, uint64_t i, unsigned opcode)
{
	unsigned first = field(i, 39, 36), second = field(i, 35, 32);
	unsigned base = field(i, 31, 28) ?: NO_REGISTER;
	int64_t offset = field(i, 27, 16) + 4096 * signed_field(i, 15, 8);
	if (opcode == LMG || opcode == STMG) {
		// The address is worked out first, and the base may be among those loaded.
		unsigned count = (second - first) % 16 + 1, late = (base - first) % 16;
		for (unsigned n = 0; n < count; n++)
			if (n != late)
				trace_move(t, opcode == LMG, (first + n) % 16, base,
					   offset + 8L * n);
		if (late < count)
			trace_move(t, opcode == LMG, (first + late) % 16, base, offset + 8L * late);
	} else if (second != 0) { // an index
		trace_clobber(t, opcode == STG ? NO_REGISTER : first);
	} else if (opcode == LA || opcode == LAY) {
		trace_add(t, first, base, offset);
	} else {
		trace_move(t, opcode == LG, first, base, offset);
	}
}

static void trace(struct tracer *t)
{
	if (trace_call(t))
		return;
	uint64_t i = fetch(&t->code);
	unsigned opcode = opcode_of(i), first = field(i, 39, 36), second = field(i, 35, 32);
	unsigned left = field(i, 23, 20), right = field(i, 19, 16); // of a pair of registers
	// clang-format off
	switch (opcode) {
	case 0: trace_oddity(t, ABSURD); break;
	case LA: case LAY: case LG: case STG: case LMG: case STMG: trace_memory(t, i, opcode); break;
	case AGHI: trace_add(t, first, first, signed_field(i, 31, 16)); break;
	case AGFI: trace_add(t, first, first, signed_field(i, 31, 0)); break;
	case AGHIK: trace_add(t, first, second, signed_field(i, 31, 16)); break;
	case LGR: trace_add(t, left, right, 0); break;
	case LDGR: trace_add(t, F0 + left, right, 0); break;
	case LGDR: trace_add(t, left, F0 + right, 0); break;
	case AGR: case SGR: case NGR: case AGRK: case SGRK: trace_clobber(t, left); break;
	case NILL: trace_clobber(t, first); break;
	case BRAS: trace_jump(t, relative_distance(i), false); break; // over its constants
	case BRC: case BRCL:
		if (relative_distance(i) == 2) // into itself, which is how to trap
			t->transfer = first == ALWAYS ? TRANSFER_TRAP : TRANSFER_NONE;
		else if (first != 0)
			trace_jump(t, relative_distance(i), first != ALWAYS);
		break;
	case BRCT: case BRCTG: case BRXH: case BRXLE: case BRXHG: case BRXLG: case CGRJ: case CLGRJ:
	case CRJ: case CLRJ: case CGIJ ... CLIJ:
		trace_jump(t, relative_distance(i), true);
		break;
	case BCR: case BC:
		if (first != 0 && (opcode == BC || second != 0))
			trace_jump_through(t, opcode == BC ? NO_REGISTER : second, first != ALWAYS);
		break;
	default: trace_doubt(t, opcode >> 8 == 0xb9 || opcode >> 8 == 0xb3 ? left : first);
	}
	// clang-format on
}

static bool skip_padding(struct cursor *code)
{
	return skip_instruction(code, 2, BCR << 8, 0xf) || skip_instruction(code, 2, 0, 0);
}

const struct arch arch_s390x = {
	.name = "s390x",
	.elf_machine = EM_S390,
	.relocations = { { R_390_32, R_390_64 }, { R_390_PC32, R_390_PC64 } },
	.word_size = 8,
	.register_size = 8,
	.big_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LINK,
	.preserved = SLOTS(6, 13),
	.call_step = 2,
	.code_alignment = 2,
	.read_call = read_call,
	.trace = trace,
	.skip_padding = skip_padding,
	.cfa_above_sp = 160,
	.back_chain_link = 112,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 8, 8, 8 },
	.core_extra = { NT_FPREGSET, .first_cell = 1, .first_slot = F0, .count = 16,
			.cell_size = 8 },
	.sframe_abi = { 0, 4 },
};
