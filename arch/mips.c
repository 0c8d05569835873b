#include "arch/families.h"

#include <elf.h>

// clang-format off
#define R(n, name) { name, n, { 6 + (n), 1 + (n), 2 + (n) }, "r" #n }

static const struct register_info registers[] = {
	R(0, "zero"), R(1, "at"),  R(2, "v0"),  R(3, "v1"),
	R(4, "a0"),   R(5, "a1"),  R(6, "a2"),  R(7, "a3"),
	R(8, "t0"),   R(9, "t1"),  R(10, "t2"), R(11, "t3"),
	R(12, "t4"),  R(13, "t5"), R(14, "t6"), R(15, "t7"),
	R(16, "s0"),  R(17, "s1"), R(18, "s2"), R(19, "s3"),
	R(20, "s4"),  R(21, "s5"), R(22, "s6"), R(23, "s7"),
	R(24, "t8"),  R(25, "t9"), R(26, "k0"), R(27, "k1"),
	R(28, "gp"),  R(29, "sp"), R(30, "fp"), R(31, "ra"),
	{ "pc", NO_DWARF_NUMBER, { 40, 39, 1 }, "epc" },
};

// SIGEMT, at 7, is MIPS's alone.
const uint8_t mips_common_signals[32] = {
	0,  1,  2,  3,  4,  5,  6,  0,  8,  9,  7,  11, 31, 13, 14, 15,
	10, 12, 17, 30, 28, 23, 29, 19, 20, 18, 21, 22, 26, 27, 24, 25,
};
// clang-format on

// li v0, SYS_sigreturn or SYS_rt_sigreturn; syscall. A frame starts with room for arguments.
static const struct trampoline trampolines[] = {
	{ CODE(4, 0x24020000 + 4119, 0x0000000c), .registers_at = 24 },
	{ CODE(4, 0x24020000 + 4193, 0x0000000c), .registers_at = 24 + 128 + 24 },
	{ MIPS_CONTEXT_START(7), .starts_stack = true },
};

// clang-format off
enum opcode {
	SPECIAL, REGIMM, J, JAL, BEQ, BGTZ = 7, ADDI, ADDIU, ORI = 13, LUI = 15, COP1 = 17,
	BEQL = 20, BGTZL = 23, DADDI, DADDIU, LDL, LDR, SPECIAL2, SPECIAL3 = 31,
	LB, LW = 35, LWU = 39, SW = 43, LL = 48, LLD = 52, LD = 55, SC, SCD = 60, SD = 63,
};
enum special {
	JR = 8, JALR, SYSCALL = 12, BREAK, ADDU = 33, SUBU = 35, OR = 37, DADDU = 45, DSUBU = 47,
	TGE, TEQ = 52, TNE = 54,
};
// clang-format on

#define BRANCH_ON_CONDITION 8 // in a coprocessor's rs field

static unsigned gpr(uint32_t i, unsigned low_bit)
{
	return field(i, low_bit + 4, low_bit) ?: NO_REGISTER;
}

static int64_t branch_distance(uint32_t i)
{
	return 4 + 4 * signed_field(i, 15, 0);
}

static uint64_t jump_target(uint32_t i, uint64_t address)
{
	return ((address + 4) & ~UINT64_C(0x0fffffff)) | field(i, 25, 0) << 2;
}

static bool branches_and_links(uint32_t i)
{
	return field(i, 31, 26) == REGIMM && field(i, 20, 18) == 4;
}

// microMIPS and MIPS16, which have the mode bit set, are not read.
bool mips_read_call(struct cursor *code, uint64_t address, uint64_t *target)
{
	uint32_t i = cursor_u32(code);
	cursor_skip(code, 4);
	*target = field(i, 31, 26) == JAL ? jump_target(i, address)
		  : branches_and_links(i) ? address + (uint64_t)branch_distance(i)
					  : INDIRECT_CALL;
	// One that is never taken only asks where it is.
	bool goes = field(i, 31, 16) != (REGIMM << 10 | 16);
	return !bit(address, 0) && goes &&
	       (*target != INDIRECT_CALL || (i & 0xfc1ff83f) == (MIPS_RA << 11 | JALR));
}

static void trace_special(struct tracer *t, uint32_t i)
{
	unsigned rs = gpr(i, 21), rt = gpr(i, 16), rd = gpr(i, 11), function = field(i, 5, 0);
	if (function == ADDU || function == DADDU ||
	    (function == OR && (rs == NO_REGISTER || rt == NO_REGISTER)))
		trace_add_register(t, rd, rs, rt, 1);
	else if (function == SUBU || function == DSUBU)
		trace_add_register(t, rd, rs, rt, -1);
	else if (function == TEQ && rs == rt)
		t->transfer = TRANSFER_TRAP;
	else if (function != SYSCALL && function != BREAK && (function < TGE || function > TNE))
		trace_clobber(t, rd);
}

static void trace_plain(struct tracer *t, uint32_t i)
{
	unsigned opcode = field(i, 31, 26), rs = gpr(i, 21), rt = gpr(i, 16);
	int64_t immediate = signed_field(i, 15, 0);
	bool is_wide = t->arch->register_size == 8;
	if (opcode == SPECIAL)
		trace_special(t, i);
	else if (opcode == ADDIU || opcode == DADDIU)
		trace_add(t, rt, rs, immediate);
	else if (opcode == LUI)
		trace_set(t, rt, immediate * 65536);
	else if (opcode == ORI)
		trace_insert(t, rt, rs, 0, UINT64_MAX, field(i, 15, 0));
	else if (opcode == (is_wide ? LD : LW))
		trace_load(t, rt, rs, immediate);
	else if (opcode == (is_wide ? SD : SW))
		trace_store(t, rt, rs, immediate);
	else if ((opcode >= ADDI && opcode < LUI) || (opcode >= DADDI && opcode <= LDR) ||
		 (opcode >= LB && opcode <= LWU) || opcode == LL || opcode == LLD || opcode == SC ||
		 opcode == SCD || (opcode == COP1 && field(i, 25, 23) == 0))
		trace_clobber(t, rt);
	else if (opcode == SPECIAL2 || opcode == SPECIAL3)
		for (unsigned low_bit = 11; low_bit <= 16; low_bit += 5) // some write rd, some rt
			trace_doubt(t, field(i, low_bit + 4, low_bit));
}

static bool trace_branch(struct tracer *t, uint32_t i)
{
	unsigned opcode = field(i, 31, 26), rs = field(i, 25, 21), rt = field(i, 20, 16);
	if (opcode == SPECIAL && (field(i, 5, 0) == JR || field(i, 5, 0) == JALR)) {
		trace_jump_through(t, gpr(i, 21), false);
	} else if (opcode == J) {
		trace_jump(t, (int64_t)(jump_target(i, t->address) - t->address), false);
	} else if (branches_and_links(i)) {
		trace_clobber(t, MIPS_RA);
	} else if ((opcode >= BEQ && opcode <= BGTZ) || (opcode >= BEQL && opcode <= BGTZL)) {
		trace_jump(t, branch_distance(i), opcode != BEQ || rs != rt);
		t->may_be_skipped = opcode >= BEQL;
	} else if ((opcode == REGIMM && rt < 4) || (opcode == COP1 && rs == BRANCH_ON_CONDITION)) {
		trace_jump(t, branch_distance(i), opcode == COP1 || rs != 0 || rt != 1);
		t->may_be_skipped = bit(rt, 1);
	} else {
		return false;
	}
	return true;
}

// A branch and its delay slot are one instruction here, as a fault in either is blamed on the
// first.
void mips_trace(struct tracer *t)
{
	struct cursor pair = t->code;
	uint32_t i = cursor_u32(&pair);
	// A call that goes nowhere only asks where it is, unless the next function starts there.
	bool asks =
		branches_and_links(i) && branch_distance(i) == 8 && !bit(t->sketch.saved, MIPS_RA);
	if (bit(t->address, 0)) {
		trace_oddity(t, ABSURD);
	} else if ((!asks && trace_call(t)) || trace_branch(t, i)) {
		trace_plain(t, cursor_u32(&pair));
	} else {
		trace_plain(t, i);
	}
	t->code = pair;
	// A stub links only to tell the resolver which one it is.
	if (t->transfer == TRANSFER_CALL && term_is(t->sketch.value[MIPS_SP], TERM_STACK, 0) &&
	    term_is(t->sketch.value[MIPS_STUB_LINK], TERM_ENTRY, MIPS_RA))
		t->transfer = TRANSFER_INDIRECT;
}

// nop, and move at, at
bool mips_skip_padding(struct cursor *code)
{
	return skip_instruction(code, 4, 0, 0) || skip_instruction(code, 4, 0x00200825, 0);
}

const struct arch arch_mips = {
	MIPS_FAMILY,
	.name = "mips",
	.aliases = NAMES("mipsel"),
	.word_size = 4,
	.register_size = 4,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 4, 8, 8 },
	.minidump = { { .processor = 1, .size = 600, .flag = 0x40000 } },
};
