#include "arch/tracer.h"

#include <elf.h>

enum {
	THUMB_FP = 7,
	FP = 11,
	SP = 13,
	LR,
	PC
};

// Every layout runs from r0 to cpsr in order; a minidump's starts with a word of flags.
// clang-format off
#define NAMED(name, n, alias) { name, n, { n, (n) + 1, n }, alias }
#define R(n) NAMED("r" #n, n, NULL)

static const struct register_info registers[] = {
	R(0), R(1), R(2), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10),
	NAMED("fp", FP, "r11"), R(12), NAMED("sp", SP, "r13"), NAMED("lr", LR, "r14"),
	NAMED("pc", PC, "r15"), { "cpsr", NO_DWARF_NUMBER, { 16, 17, 16 }, NULL },
};
// clang-format on

// No one layout was ever agreed on. gcc's Thumb code keeps none that can be followed.
static const struct frame_record frame_records[] = {
	{ FP, .saved_fp = -12, .saved_sp = -8, .return_address = -4, .end = 4 }, // the old APCS
	{ THUMB_FP, .return_address = 4, .end = 8 },	       // clang's Thumb, and iOS
	{ FP, .return_address = 4, .end = 8 },		       // clang
	{ FP, .saved_fp = -4, .return_address = 0, .end = 4 }, // gcc
};

enum {
	PLAIN_FRAME = 20 + 12, // ucontext's head, and sigcontext's
	RT_FRAME = 128 + PLAIN_FRAME
};

// mov r7, #SYS_sigreturn or #SYS_rt_sigreturn; svc #0
static const struct trampoline trampolines[] = {
	{ CODE(2, 0xf04f, 0x0777, 0xdf00), .registers_at = PLAIN_FRAME },
	{ CODE(2, 0xf04f, 0x07ad, 0xdf00), .registers_at = RT_FRAME },
	{ CODE(2, 0x2777, 0xdf00), .registers_at = PLAIN_FRAME },
	{ CODE(2, 0x27ad, 0xdf00), .registers_at = RT_FRAME },
	{ CODE(4, 0xe3a07077, 0xef000000), .registers_at = PLAIN_FRAME },
	{ CODE(4, 0xe3a070ad, 0xef000000), .registers_at = RT_FRAME },
	// The kernel's own name the call in the old ABI's way too.
	{ CODE(4, 0xe3a07077, 0xef900077), .registers_at = PLAIN_FRAME },
	{ CODE(4, 0xe3a070ad, 0xef9000ad), .registers_at = RT_FRAME },
	// movs r0, r4; bne setcontext; b exit
	{ CODE(4, 0xe1b00004, 0x1a000000, 0xea000000), .code.branches = 2, .starts_stack = true },
	// blx ip; mov r7, #SYS_exit; svc #0
	{ CODE(2, 0x47e0, 0xf04f, 0x0701, 0xdf00), .starts_stack = true },
};

// What both instruction sets share

#define ALWAYS 14
#define MAX_TABLE_SIZE 2048

static bool is_thumb(uint64_t address)
{
	return bit(address, 0);
}

// The first half of a wide Thumb instruction comes back on top.
static uint32_t fetch(struct cursor *code, uint64_t address)
{
	if (!is_thumb(address))
		return cursor_u32(code);
	uint32_t first = cursor_u16(code);
	return first >= 0xe800 ? first << 16 | cursor_u16(code) : first;
}

// Nearly every ARM instruction says "always" or is NEON, and few Thumb ones in a row look so.
static unsigned likely_mode(struct cursor *code, uint64_t address)
{
	unsigned score = 0;
	while (address % 4 == 0 && score < 4) {
		unsigned top = field(cursor_u32(code), 31, 24);
		if (top >> 4 != ALWAYS && (top < 0xf2 || top > 0xf5))
			break;
		score += top >> 4 == ALWAYS || top == 0xf5 ? 2 : 1;
	}
	return score < 4;
}

static int64_t thumb_branch_distance(uint32_t i)
{
	uint32_t sign = field(i, 26, 26);
	return 4 + sign_extend(sign << 24 | (bit(i, 13) == sign) << 23 |
				       (bit(i, 11) == sign) << 22 | field(i, 25, 16) << 12 |
				       field(i, 10, 0) << 1,
			       25);
}

static bool read_call(struct cursor *code, uint64_t address, uint64_t *target)
{
	uint32_t i = fetch(code, address);
	*target = INDIRECT_CALL;
	if (is_thumb(address) && (i & 0xf800c000) == 0xf000c000) { // bl, blx
		*target =
			(bit(i, 12) ? address : address & ~3) + (uint64_t)thumb_branch_distance(i);
		return true;
	}
	if (is_thumb(address))
		return (i & ~0x78) == 0x4780; // blx
	bool switches = field(i, 31, 25) == 0x7d;
	if (switches || field(i, 27, 24) == 0xb)
		*target = address + 8 + 4 * (uint64_t)signed_field(i, 23, 0) +
			  (switches ? 2 * bit(i, 24) + 1 : 0);
	else if (i == 0xe1a0e00f) // mov lr, pc, and then any jump: from before there was blx
		return field(fetch(code, address), 15, 12) == PC && address % 4 == 0;
	return address % 4 == 0 && (*target != INDIRECT_CALL || (i & 0x0ffffff0) == 0x012fff30);
}

static void after_writing(struct tracer *t, unsigned slot)
{
	if (slot != PC)
		return;
	trace_jump_through(t, PC, false);
	t->sketch.value[PC] = (struct term){ 0 };
}

// Constants lie among the code, and large frames are made with them.
static void trace_literal(struct tracer *t, unsigned target, int64_t offset, unsigned size)
{
	t->data = ((t->address + (is_thumb(t->address) ? 4 : 8)) & ~3) + (uint64_t)offset;
	t->data_size = size;
	struct cursor c = t->code;
	cursor_seek(&c, t->data - t->origin);
	int64_t constant = cursor_int(&c, 4);
	if (c.failed || size != 4)
		trace_clobber(t, target);
	else
		trace_set(t, target, constant);
}

struct addressing {
	unsigned base;
	int64_t offset;
	bool is_post, writes_back;
};

// The P, U and W bits lie alike in most loads and stores.
static struct addressing addressing_of(uint32_t i, uint32_t distance)
{
	return (struct addressing){ field(i, 19, 16), bit(i, 23) ? distance : -(int64_t)distance,
				    .is_post = !bit(i, 24),
				    .writes_back = bit(i, 21) || !bit(i, 24) };
}

// Moves `size` bytes: part of a register, all of it, or it and `second`.
static void trace_access(struct tracer *t, bool is_load, unsigned size, unsigned first,
			 unsigned second, struct addressing a)
{
	int64_t offset = a.is_post ? 0 : a.offset;
	if (is_load && a.base == PC)
		trace_literal(t, first, offset, size);
	else if (size >= 4)
		trace_move(t, is_load, first, a.base, offset);
	else if (is_load)
		trace_clobber(t, first);
	if (size == 8)
		trace_move(t, is_load, second, a.base, offset + 4);
	if (a.writes_back)
		trace_add(t, a.base, a.base, a.offset);
	if (is_load)
		after_writing(t, first);
}

static void trace_multiple(struct tracer *t, uint32_t i)
{
	unsigned base = field(i, 19, 16), list = field(i, 15, 0);
	bool is_load = bit(i, 20), rises = bit(i, 23);
	int64_t size = 4L * __builtin_popcount(list);
	int64_t offset = (rises ? 0 : -size) + (bit(i, 24) == rises ? 4 : 0), own_offset = 0;
	each_slot(slot, list) {
		if (slot == base) // last, since the others' addresses come from it
			own_offset = offset;
		else
			trace_move(t, is_load, slot, base, offset);
		offset += 4;
	}
	if (bit(list, base))
		trace_move(t, is_load, base, base, own_offset);
	else if (bit(i, 21))
		trace_add(t, base, base, rises ? size : -size);
	if (is_load && bit(list, PC)) {
		after_writing(t, PC);
		trace_oddity(t, t->transfer == TRANSFER_RETURN ? ORDINARY : ODD);
	}
}

static void trace_coprocessor(struct tracer *t, uint32_t i)
{
	struct addressing a = addressing_of(i, 4 * field(i, 7, 0));
	if (field(i, 27, 20) == 0xc5) // two registers out
		trace_doubt(t, a.base);
	if (field(i, 27, 20) == 0xc5 || (field(i, 27, 24) == 0xe && bit(i, 20) && bit(i, 4)))
		trace_doubt(t, field(i, 15, 12));
	else if (!bit(i, 25) && a.base == PC && !a.is_post)
		trace_literal(t, NO_REGISTER, a.offset, bit(i, 8) ? 8 : 4);
	else if (!bit(i, 25) && bit(i, 21)) // vpush, vpop
		trace_add(t, a.base, a.base, a.offset);
}

enum operation {
	MOVE,
	MOVE_INVERSE,
	ADD,
	SUBTRACT,
	OTHER
};

// The operand is a register or, with NO_REGISTER, the constant.
static void trace_operation(struct tracer *t, enum operation op, unsigned target, unsigned source,
			    unsigned operand, int32_t constant)
{
	unsigned left = op == MOVE ? NO_REGISTER : source;
	if (op == OTHER || (op == MOVE_INVERSE && operand != NO_REGISTER))
		trace_clobber(t, target);
	else if (op == MOVE_INVERSE)
		trace_set(t, target, ~constant);
	else if (operand != NO_REGISTER)
		trace_add_register(t, target, left, operand, op == SUBTRACT ? -1 : 1);
	else
		trace_add(t, target, left, op == SUBTRACT ? -(int64_t)constant : constant);
	after_writing(t, target);
}

static void trace_halfword(struct tracer *t, unsigned target, bool is_top, uint32_t half)
{
	if (is_top)
		trace_insert(t, target, target, 0, 0xffff, half << 16);
	else
		trace_set(t, target, half);
}

static uint32_t rotate_right(uint32_t value, unsigned count)
{
	return value >> count | value << (-count & 31);
}

// ARM

static void trace_arm_operation(struct tracer *t, uint32_t i)
{
	unsigned code = field(i, 24, 21), rd = field(i, 15, 12), rm = field(i, 3, 0);
	enum operation op = code == 2	 ? SUBTRACT
			    : code == 4	 ? ADD
			    : code == 13 ? MOVE
			    : code == 15 ? MOVE_INVERSE
					 : OTHER;
	bool compares = code / 4 == 2;
	if (compares && bit(i, 25) && !bit(i, 20) && !bit(i, 21)) // movw, movt
		trace_halfword(t, rd, bit(i, 22), field(i, 19, 16) << 12 | field(i, 11, 0));
	else if (field(i, 27, 4) == 0x12fff1) // bx
		trace_jump_through(t, rm, false);
	else if (compares)
		trace_doubt(t, rd);
	else if (bit(i, 25))
		trace_operation(t, op, rd, field(i, 19, 16), NO_REGISTER,
				(int32_t)rotate_right(field(i, 7, 0), 2 * field(i, 11, 8)));
	else
		trace_operation(t, field(i, 11, 4) ? OTHER : op, rd, field(i, 19, 16), rm, 0);
}

static void trace_arm(struct tracer *t, uint32_t i)
{
	unsigned group = field(i, 27, 25), rt = field(i, 15, 12), rn = field(i, 19, 16);
	bool is_extra = group == 0 && bit(i, 7) && bit(i, 4), is_double = !bit(i, 20) && bit(i, 6);
	if (i == 0 || t->address % 4 != 0) {
		trace_oddity(t, ABSURD);
	} else if (field(i, 31, 28) > ALWAYS) {
		// NEON, hints and barriers
	} else if (is_extra && field(i, 6, 5) != 0 && bit(i, 22)) {
		trace_access(t, is_double ? !bit(i, 5) : bit(i, 20), is_double ? 8 : 2, rt, rt | 1,
			     addressing_of(i, field(i, 11, 8) << 4 | field(i, 3, 0)));
	} else if ((i & 0x0ff000f0) == 0x07f000f0) {
		t->transfer = TRANSFER_TRAP;
	} else if ((i & 0x0fe00070) == 0x07c00010) { // bfc, with which clang aligns sp
		trace_clobber(t, rt);
	} else if (is_extra || (group == 3 && bit(i, 4))) { // multiplication, media and the like
		trace_doubt(t, rt);
		trace_doubt(t, rn);
	} else if (group <= 1) {
		trace_arm_operation(t, i);
	} else if (group == 2) {
		trace_access(t, bit(i, 20), bit(i, 22) ? 1 : 4, rt, 0,
			     addressing_of(i, field(i, 11, 0)));
	} else if (group == 3 && bit(i, 20)) {
		trace_operation(t, OTHER, rt, 0, 0, 0);
	} else if (group == 4) {
		trace_multiple(t, i);
	} else if (group == 5) {
		trace_jump(t, 8 + 4 * signed_field(i, 23, 0), false);
	} else if (group >= 6) {
		trace_coprocessor(t, i);
	}
}

// Thumb

static void trace_thumb_miscellaneous(struct tracer *t, uint32_t i)
{
	int64_t words = field(i, 6, 0);
	if (field(i, 11, 8) == 0)
		trace_add(t, SP, SP, bit(i, 7) ? -4 * words : 4 * words);
	else if (!bit(i, 10) && bit(i, 8)) // cbz
		trace_jump(t, 4 + (field(i, 9, 9) << 6 | field(i, 7, 3) << 1), true);
	else if (field(i, 10, 9) == 1)
		trace_clobber(t, field(i, 2, 0));
	else if (field(i, 11, 9) == 2) // push and pop, in their wide forms
		trace_multiple(t, 0xe92d0000 | field(i, 8, 8) << LR | field(i, 7, 0));
	else if (field(i, 11, 9) == 6)
		trace_multiple(t, 0xe8bd0000 | field(i, 8, 8) << PC | field(i, 7, 0));
}

// gcc follows a long switch's bx with a table of distances, each with the mode bit set.
static void trace_exchange(struct tracer *t, unsigned slot)
{
	trace_jump_through(t, slot, false);
	struct cursor c = t->code;
	t->data = t->origin + c.pos;
	cursor_skip(&c, t->data % 4);
	for (int64_t distance; t->transfer == TRANSFER_INDIRECT && t->data_size < MAX_TABLE_SIZE &&
			       bit((uint64_t)(distance = cursor_int(&c, 4)), 0) &&
			       distance == (int16_t)distance;)
		t->data_size = t->origin + c.pos - t->data;
	if (t->data_size > 0)
		t->oddity = ORDINARY; // even through lr
}

static void trace_thumb_narrow(struct tracer *t, uint32_t i)
{
	unsigned low = field(i, 2, 0), middle = field(i, 5, 3), high = field(i, 10, 8);
	unsigned any_rd = bit(i, 7) << 3 | low, any_rm = field(i, 6, 3), op = field(i, 9, 6);
	int32_t byte = (int32_t)field(i, 7, 0), third = (int32_t)field(i, 8, 6);
	// clang-format off
	switch (field(i, 15, 8)) {
	case 0x00 ... 0x07:
		if (i == 0)
			trace_oddity(t, ABSURD);
		else if (field(i, 10, 6) == 0)
			trace_add(t, low, middle, 0);
		else
			trace_insert(t, low, middle, field(i, 10, 6), UINT64_MAX, 0);
		break;
	case 0x18 ... 0x1f:
		trace_operation(t, bit(i, 9) ? SUBTRACT : ADD, low, middle,
				bit(i, 10) ? NO_REGISTER : (unsigned)third, third);
		break;
	case 0x20 ... 0x27: trace_set(t, high, byte); break;
	case 0x30 ... 0x3f: trace_add(t, high, high, bit(i, 11) ? -byte : byte); break;
	case 0x40 ... 0x43: trace_clobber(t, op == 8 || op / 2 == 5 ? NO_REGISTER : low); break;
	case 0x44: trace_operation(t, ADD, any_rd, any_rd, any_rm, 0); break;
	case 0x46: trace_operation(t, MOVE, any_rd, 0, any_rm, 0); break;
	case 0x47: trace_exchange(t, any_rm); break;
	case 0x48 ... 0x4f: trace_literal(t, high, 4L * byte, 4); break;
	case 0x08 ... 0x17: case 0x56 ... 0x5f: case 0x78 ... 0x7f: case 0x88 ... 0x8f:
		trace_clobber(t, low);
		break;
	case 0x60 ... 0x6f: trace_move(t, bit(i, 11), low, middle, 4L * field(i, 10, 6)); break;
	case 0x90 ... 0x9f: trace_move(t, bit(i, 11), high, SP, 4L * byte); break;
	case 0xa0 ... 0xaf: trace_add(t, high, bit(i, 11) ? SP : PC, 4L * byte); break;
	case 0xb0 ... 0xbe: trace_thumb_miscellaneous(t, i); break;
	case 0xc0 ... 0xcf: trace_multiple(t, 0xe8a00000 | field(i, 11, 11) << 20 | high << 16 | byte); break;
	case 0xd0 ... 0xdd: trace_jump(t, 4 + 2 * signed_field(i, 7, 0), true); break;
	case 0xde: t->transfer = TRANSFER_TRAP; break;
	case 0xe0 ... 0xe7: trace_jump(t, 4 + 2 * signed_field(i, 10, 0), false); break;
	default: break;
	}
	// clang-format on
}

// The table follows. A comparison shortly before may give its length, and it cannot reach past the
// nearest case that it lists.
static void trace_table_branch(struct tracer *t, unsigned index, size_t entry_size)
{
	uint64_t size = 0, end = MAX_TABLE_SIZE;
	for (size_t back = 12; back >= 8; back -= 2) {
		struct cursor before = t->code;
		cursor_seek(&before, before.pos - back);
		unsigned i = cursor_u16(&before);
		end = field(i, 15, 8) == 0x28 + index ? entry_size * (field(i, 7, 0) + 1) : end;
	}
	for (struct cursor c = t->code; size < end; size += entry_size)
		end = min_u64(end, 2 * cursor_uint(&c, entry_size));
	t->data = t->origin + t->code.pos;
	t->data_size = size;
	trace_jump_through(t, PC, false);
}

static void trace_thumb_operation(struct tracer *t, uint32_t i)
{
	unsigned code = field(i, 24, 21), rn = field(i, 19, 16), rd = field(i, 11, 8);
	uint32_t bits = field(i, 26, 26) << 11 | field(i, 14, 12) << 8 | field(i, 7, 0);
	static const uint32_t repeats[] = { 1, 0x00010001, 0x01000100, 0x01010101 };
	uint32_t constant = bits < 0x400 ? (bits & 0xff) * repeats[bits >> 8]
					 : rotate_right(0x80 | (bits & 0x7f), bits >> 7);
	enum operation op = code == 8		    ? ADD
			    : code == 13	    ? SUBTRACT
			    : code == 2 && rn == PC ? MOVE
			    : code == 3 && rn == PC ? MOVE_INVERSE
						    : OTHER;
	if (rd == PC) // a comparison
		return;
	if (!bit(i, 28))
		trace_operation(t, field(i, 14, 12) || field(i, 7, 4) ? OTHER : op, rd, rn,
				field(i, 3, 0), 0);
	else if (!bit(i, 25))
		trace_operation(t, op, rd, rn, NO_REGISTER, (int32_t)constant);
	else if (code == 2 || code == 6) // movw, movt
		trace_halfword(t, rd, code == 6, rn << 12 | bits);
	else // addw, subw
		trace_operation(t,
				code == 0   ? ADD
				: code == 5 ? SUBTRACT
					    : OTHER,
				rd, rn, NO_REGISTER, (int32_t)bits);
}

static void trace_thumb_access(struct tracer *t, uint32_t i)
{
	unsigned rt = field(i, 15, 12), size = 1 << field(i, 22, 21);
	struct addressing a = addressing_of(i, field(i, 11, 0));
	a.is_post = a.writes_back = false;
	if (bit(i, 24) && !bit(i, 20)) // NEON
		return trace_doubt(t, a.base);
	if (size < 4 && rt == PC) // a hint
		rt = NO_REGISTER;
	if (!bit(i, 23) && a.base != PC && !bit(i, 11)) // indexed
		return trace_operation(t, OTHER, bit(i, 20) ? rt : NO_REGISTER, 0, 0, 0);
	if (!bit(i, 23) && a.base != PC)
		a = (struct addressing){ a.base,
					 bit(i, 9) ? field(i, 7, 0) : -(int64_t)field(i, 7, 0),
					 .is_post = !bit(i, 10), .writes_back = bit(i, 8) };
	trace_access(t, bit(i, 20), size & 7, rt, 0, a);
}

static void trace_thumb_wide(struct tracer *t, uint32_t i)
{
	unsigned group = field(i, 28, 25), rt = field(i, 15, 12), rd = field(i, 11, 8);
	if (group == 4 && !bit(i, 22)) {
		trace_multiple(t, i);
	} else if ((i & 0xffffffe0) == 0xe8dff000) {
		trace_table_branch(t, field(i, 3, 0), 1 + bit(i, 4));
	} else if (group == 4 && (bit(i, 24) || bit(i, 21))) {
		trace_access(t, bit(i, 20), 8, rt, rd, addressing_of(i, 4 * field(i, 7, 0)));
	} else if (group == 5 || (group / 4 == 2 && !bit(i, 15))) {
		trace_thumb_operation(t, i);
	} else if (group / 4 == 2 && bit(i, 12)) {
		trace_jump(t, thumb_branch_distance(i), false);
	} else if (group / 4 == 2 && field(i, 25, 22) < ALWAYS) {
		trace_jump(t,
			   4 + sign_extend(field(i, 26, 26) << 20 | field(i, 11, 11) << 19 |
						   field(i, 13, 13) << 18 | field(i, 21, 16) << 12 |
						   field(i, 10, 0) << 1,
					   21),
			   true);
	} else if (group == 12) {
		trace_thumb_access(t, i);
	} else if (group == 4 || group == 13) { // exclusive access, multiplication and the like
		trace_doubt(t, rt);
		trace_doubt(t, rd);
	} else if (group % 8 >= 6 && field(i, 25, 24) != 3) {
		trace_coprocessor(t, i);
	}
}

// Runs of instructions

static void trace_one(struct tracer *t)
{
	t->address = (t->origin + t->code.pos) | (t->address & 1);
	if (trace_call(t))
		return;
	uint32_t i = fetch(&t->code, t->address);
	if (!is_thumb(t->address))
		trace_arm(t, i);
	else if (i > 0xffff)
		trace_thumb_wide(t, i);
	else
		trace_thumb_narrow(t, i);
}

static uint32_t peek(const struct tracer *t)
{
	struct cursor ahead = t->code;
	return fetch(&ahead, t->address);
}

// Instructions under one condition are one instruction here: `popeq {r4, lr}; beq f` makes sense
// only together.
static void trace(struct tracer *t)
{
	uint32_t i = peek(t);
	unsigned count = 1, condition = field(i, 31, 28);
	bool is_it = is_thumb(t->address) && i >> 8 == 0xbf && field(i, 3, 0) != 0;
	t->may_be_skipped = is_it || (!is_thumb(t->address) && condition < ALWAYS);
	if (is_it) {
		cursor_skip(&t->code, 2);
		count = 4 - (unsigned)__builtin_ctz(i);
	} else if (t->may_be_skipped) {
		count = 8;
	}
	do
		trace_one(t);
	while (--count > 0 && !t->transfer && (is_it || field(peek(t), 31, 28) == condition));
	t->may_fall_through |= t->may_be_skipped;
}

// nop and mov r0, r0; Thumb's nop.w, nop and mov r8, r8; zeros; and what lld fills with.
static bool skip_padding(struct cursor *code)
{
	static const uint32_t words[] = { 0xe320f000, 0xe1a00000, 0x8000f3af };
	static const uint16_t halves[] = { 0xbf00, 0x46c0, 0, 0xd4d4 };
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (skip_instruction(code, 4, words[i], 0))
			return true;
	for (size_t i = 0; i < COUNT_OF(halves); i++)
		if (skip_instruction(code, 2, halves[i], 0))
			return true;
	return false;
}

const struct arch arch_arm = {
	.name = "arm",
	.aliases = NAMES("armv7l", "armv8l", "armhf"),
	.elf_machine = EM_ARM,
	.relocations = { { R_ARM_ABS32 }, { R_ARM_REL32 } },
	.word_size = 4,
	.register_size = 4,
	.has_either_order = true,
	.code_is_little_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.preserved = SLOTS(4, FP),
	.call_step = 2,
	.mode_bit = 1,
	.code_alignment = 2,
	.read_call = read_call,
	.trace = trace,
	.skip_padding = skip_padding,
	.lazy_stub.pushed = 4,
	.likely_mode = likely_mode,
	.frame_records = frame_records,
	.frame_record_count = COUNT_OF(frame_records),
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 4, 4, 4 },
	.minidump = { { .processor = 5, .size = 368, .flag = 0x40000000 } },
	.has_exidx = true,
};
