#include "arch/tracer.h"

#include <elf.h>

enum {
	FP = 29,
	LR = 30,
	SP = 31,
	PC = 32,
	VG
};

// Every layout runs from x0 to pc in order; a minidump's starts with a word of flags.
// clang-format off
#define NAMED(name, n, alias) { name, n, { n, (n) + 1, n }, alias }
#define X(n) NAMED("x" #n, n, NULL)

static const struct register_info registers[] = {
	X(0),  X(1),  X(2),  X(3),  X(4),  X(5),  X(6),  X(7),  X(8),  X(9),
	X(10), X(11), X(12), X(13), X(14), X(15), X(16), X(17), X(18), X(19),
	X(20), X(21), X(22), X(23), X(24), X(25), X(26), X(27), X(28),
	NAMED("fp", FP, "x29"), NAMED("lr", LR, "x30"), NAMED("sp", SP, NULL), NAMED("pc", PC, NULL),
	{ "vg", 46, { ABSENT, ABSENT, ABSENT }, NULL }, // sizes a frame that holds scalable vectors
};
// clang-format on

// gcc puts the record below the locals.
static const struct frame_record frame_record = { FP, .return_address = 8, .end = 16 };

static const struct trampoline trampolines[] = {
	// mov x8, #SYS_rt_sigreturn; svc #0. Then come siginfo, ucontext's head, the fault address.
	{ CODE(4, 0xd2801168, 0xd4000001), .registers_at = 128 + 176 + 8 },
	// nop or bti c; mov x0, x19; cbnz x0, setcontext; b exit
	{ CODE(4, 0xd503201f, 0xaa1303e0, 0xb5000000, 0x14000000), .code.branches = 2,
	  .starts_stack = true },
	{ CODE(4, 0xd503245f, 0xaa1303e0, 0xb5000000, 0x14000000), .code.branches = 2,
	  .starts_stack = true },
	// blr x10 in glibc, x1 in musl; mov x8, #SYS_exit; svc #0
	{ CODE(4, 0xd63f0140, 0xd2800ba8, 0xd4000001), .starts_stack = true },
	{ CODE(4, 0xd63f0020, 0xd2800ba8, 0xd4000001), .starts_stack = true },
};

static bool read_call(struct cursor *code, uint64_t address, uint64_t *target)
{
	uint32_t i = cursor_u32(code);
	bool is_direct = field(i, 31, 26) == 0x25; // bl
	*target = is_direct ? address + 4 * (uint64_t)signed_field(i, 25, 0) : INDIRECT_CALL;
	return is_direct || (i & 0xfefff000) == 0xd63f0000; // blr, perhaps authenticating
}

// For the places where register 31 is zero rather than sp.
static unsigned general(unsigned number)
{
	return number == 31 ? NO_REGISTER : number;
}

static void trace_immediate(struct tracer *t, uint32_t i)
{
	unsigned rd = field(i, 4, 0), rn = field(i, 9, 5), group = field(i, 25, 23);
	unsigned shift = 16 * field(i, 22, 21), op = field(i, 30, 29);
	int64_t amount = (int64_t)field(i, 21, 10) << 12 * bit(i, 22);
	uint64_t piece = (uint64_t)field(i, 20, 5) << shift;
	bool may_be_sp = (group == 2 && !bit(i, 29)) || (group == 4 && op != 3);
	rd = may_be_sp ? rd : general(rd);
	if (group == 2 && bit(i, 31)) // add, sub
		trace_add(t, rd, rn, bit(i, 30) ? -amount : amount);
	else if (group == 5 && op == 2) // movz
		trace_set(t, rd, (int64_t)piece);
	else if (group == 5 && op == 3) // movk
		trace_insert(t, rd, rd, 0, ~(UINT64_C(0xffff) << shift), piece);
	else
		trace_clobber(t, rd);
}

static void trace_control(struct tracer *t, uint32_t i)
{
	if (field(i, 31, 26) == 0x05) // b
		trace_jump(t, 4 * signed_field(i, 25, 0), false);
	else if (field(i, 31, 24) == 0x54 || field(i, 30, 25) == 0x1a) // b.cond, cbz
		trace_jump(t, 4 * signed_field(i, 23, 5), true);
	else if (field(i, 30, 25) == 0x1b) // tbz
		trace_jump(t, 4 * signed_field(i, 18, 5), true);
	else if (field(i, 31, 25) == 0x6b) // br, ret; retaa names no register
		trace_jump_through(t, field(i, 9, 5) == 31 ? LR : field(i, 9, 5), false);
	else if (field(i, 31, 21) == 0x6a1) // brk
		t->transfer = TRANSFER_TRAP;
	else if (field(i, 31, 21) == 0x6a9) // mrs
		trace_clobber(t, general(field(i, 4, 0)));
}

static void trace_memory(struct tracer *t, uint32_t i)
{
	unsigned slots[] = { general(field(i, 4, 0)), general(field(i, 14, 10)) };
	unsigned base = field(i, 9, 5), size = field(i, 31, 30);
	bool is_vector = bit(i, 26), is_pair = field(i, 29, 27) == 5;
	bool is_load = is_pair ? bit(i, 22) : field(i, 23, 22) != 0, is_whole = size == 3;
	bool writes_back = false, is_post = false;
	int64_t offset = 0;
	if (is_pair) {
		offset = signed_field(i, 21, 15) * (4 << (is_vector ? size : size / 2));
		writes_back = bit(i, 23);
		is_post = field(i, 24, 23) == 1;
		is_whole = size == 2;
	} else if (field(i, 29, 27) == 7 && bit(i, 24)) {
		offset = (int64_t)field(i, 21, 10) << size;
	} else if (field(i, 29, 27) == 7 && !bit(i, 21)) {
		offset = signed_field(i, 20, 12);
		writes_back = bit(i, 10);
		is_post = field(i, 11, 10) == 1;
	} else { // indexed, literal, exclusive and atomic
		trace_doubt(t, field(i, 4, 0));
		return;
	}
	bool is_prefetch = !is_pair && size == 3 && bit(i, 23);
	for (int64_t n = 0; n <= is_pair && !is_vector && !is_prefetch; n++) {
		if (is_whole)
			trace_move(t, is_load, slots[n], base, (is_post ? 0 : offset) + 8 * n);
		else if (is_load)
			trace_clobber(t, slots[n]);
	}
	if (writes_back)
		trace_add(t, base, base, offset);
}

static void trace_arithmetic(struct tracer *t, uint32_t i)
{
	unsigned rd = field(i, 4, 0), rn = field(i, 9, 5), rm = general(field(i, 20, 16));
	if ((i & 0xffe0ffe0) == 0xaa0003e0) // mov
		trace_add(t, general(rd), rm, 0);
	else if ((i & 0xbfe0fc00) == 0x8b206000) // add, sub, in the form that can name sp
		trace_add_register(t, rd, rn, rm, bit(i, 30) ? -1 : 1);
	else if ((i & 0x3fe00000) == 0x0b200000)
		trace_clobber(t, rd);
	else if (field(i, 28, 21) != 0xd2 && field(i, 31, 16) != 0xdac1) // not ccmp, nor signing
		trace_clobber(t, general(rd));
}

static void trace(struct tracer *t)
{
	if (trace_call(t))
		return;
	uint32_t i = cursor_u32(&t->code);
	if (field(i, 28, 26) == 4)
		trace_immediate(t, i);
	else if (field(i, 28, 26) == 5)
		trace_control(t, i);
	else if (bit(i, 27) && !bit(i, 25))
		trace_memory(t, i);
	else if (field(i, 27, 25) == 5)
		trace_arithmetic(t, i);
	else if ((i & 0xffa0f800) == 0x04205000) // addvl, addpl
		trace_clobber(t, field(i, 4, 0));
	else if (field(i, 28, 25) == 0)
		trace_oddity(t, ABSURD);
	else
		trace_doubt(t, field(i, 4, 0));
}

static bool skip_padding(struct cursor *code)
{
	return skip_instruction(code, 4, 0xd503201f, 0) || skip_instruction(code, 4, 0, 0);
}

const struct arch arch_arm64 = {
	.name = "arm64",
	.aliases = NAMES("aarch64"),
	.elf_machine = EM_AARCH64,
	.relocations = { { R_AARCH64_ABS32, R_AARCH64_ABS64 },
			 { R_AARCH64_PREL32, R_AARCH64_PREL64 } },
	.word_size = 8,
	.register_size = 8,
	.has_either_order = true,
	.code_is_little_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.preserved = SLOTS(19, FP),
	.call_step = 4,
	.code_alignment = 4,
	.read_call = read_call,
	.trace = trace,
	.skip_padding = skip_padding,
	.lazy_stub.pushed = 16,
	.signs_return_addresses = true,
	.frame_records = &frame_record,
	.frame_record_count = 1,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 8, 8, 8 },
	// The note gives a vector's length in bytes.
	.core_extra = { NT_ARM_SVE, .first_cell = 4, .first_slot = VG, .count = 1, .cell_size = 2,
			.shift = 3 },
	// Breakpad's Linux client still writes the second, older form.
	.minidump = { { .processor = 12, .size = 912, .flag = 0x400000 },
		      { .processor = 0x8003,
			.size = 796,
			.flag = 0x80000000,
			.has_wide_flags = true } },
	.sframe_abi = { 2, 1 },
};
