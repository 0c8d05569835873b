#include "arch/tracer.h"

#include <elf.h>

enum {
	PC, // in the place of x0, which is always zero
	RA,
	SP,
	S0 = 8,
	S1,
	S2 = 18,
	S11 = 27,
	VLENB = 32
};

#define NOTE_RISCV_VECTOR 0x901

// clang-format off
#define NAMED(n, name, alias) { name, n, { n, 1 + (n), n }, alias }
#define X(n, name) NAMED(n, name, "x" #n)

static const struct register_info registers[] = {
	{ "pc", NO_DWARF_NUMBER, { 0, 1, 0 }, NULL },
	X(1, "ra"),  X(2, "sp"),  X(3, "gp"),   X(4, "tp"),   X(5, "t0"),  X(6, "t1"),  X(7, "t2"),
	NAMED(8, "s0", "fp"),     X(9, "s1"),   X(10, "a0"),  X(11, "a1"), X(12, "a2"), X(13, "a3"),
	X(14, "a4"), X(15, "a5"), X(16, "a6"),  X(17, "a7"),  X(18, "s2"), X(19, "s3"), X(20, "s4"),
	X(21, "s5"), X(22, "s6"), X(23, "s7"),  X(24, "s8"),  X(25, "s9"), X(26, "s10"),
	X(27, "s11"), X(28, "t3"), X(29, "t4"), X(30, "t5"),  X(31, "t6"),
	{ "vlenb", 0x1c22, { ABSENT, ABSENT, ABSENT }, NULL }, // sizes a frame that holds vectors
};
// clang-format on

static const struct frame_record frame_record = {
	S0,
	.saved_fp = -16,
	.return_address = -8,
	.ends_frame = true,
};

static const struct trampoline trampolines[] = {
	// li a7, SYS_rt_sigreturn; ecall. Then come siginfo and ucontext's head.
	{ CODE(2, 0x0893, 0x08b0, 0x0073, 0x0000), .registers_at = 128 + 176 },
	// jalr s1; mv a0, s2; beqz s2, exit
	{ CODE(2, 0x9482, 0x854a, 0x0463, 0x0009), .starts_stack = true },
};

// clang-format off
enum opcode {
	LOAD = 0x03, OP_IMM = 0x13, AUIPC = 0x17, OP_IMM_32 = 0x1b, STORE = 0x23, ATOMIC = 0x2f,
	OP = 0x33, LUI = 0x37, OP_32 = 0x3b, OP_FP = 0x53, OP_VECTOR = 0x57, BRANCH = 0x63,
	JALR = 0x67, JAL = 0x6f, SYSTEM = 0x73,
};
// clang-format on

#define EBREAK 0x00100073

static uint32_t fetch(struct cursor *code)
{
	uint32_t low = cursor_u16(code);
	return (low & 3) == 3 ? low | (uint32_t)cursor_u16(code) << 16 : low;
}

static unsigned x(uint32_t i, unsigned low_bit)
{
	return field(i, low_bit + 4, low_bit) ?: NO_REGISTER;
}

static int64_t jal_distance(uint32_t i)
{
	return sign_extend(field(i, 31, 31) << 20 | field(i, 19, 12) << 12 |
				   field(i, 20, 20) << 11 | field(i, 30, 21) << 1,
			   21);
}

static bool read_call(struct cursor *code, uint64_t address, uint64_t *target)
{
	uint32_t i = fetch(code);
	*target = INDIRECT_CALL;
	if ((i & 0xfff) == (RA << 7 | JAL)) {
		*target = address + (uint64_t)jal_distance(i);
		return true;
	}
	if ((i & 0xfff) == (RA << 7 | AUIPC)) {
		uint32_t next = fetch(code);
		*target = address +
			  (uint64_t)(signed_field(i, 31, 12) * 4096 + signed_field(next, 31, 20));
		return (next & 0xfffff) == (RA << 15 | RA << 7 | JALR);
	}
	return (i & 0x7fff) == (RA << 7 | JALR) || ((i & ~0xf80) == 0x9002 && i != 0x9002);
}

static void trace_compressed_move(struct tracer *t, uint32_t i)
{
	unsigned rd = x(i, 7), rs2 = x(i, 2);
	if (rs2 != NO_REGISTER) // c.mv, c.add
		trace_add_register(t, rd, bit(i, 12) ? rd : NO_REGISTER, rs2, 1);
	else if (rd != NO_REGISTER) // c.jr
		trace_jump_through(t, rd, false);
	else
		t->transfer = TRANSFER_TRAP;
}

static void trace_compressed(struct tracer *t, uint32_t i)
{
	unsigned rd = x(i, 7), near_low = 8 + field(i, 4, 2), near_high = 8 + field(i, 9, 7);
	int64_t small = sign_extend(field(i, 12, 12) << 5 | field(i, 6, 2), 6);
	// clang-format off
	switch (field(i, 1, 0) << 3 | field(i, 15, 13)) {
	case 000: // c.addi4spn
		if (i == 0)
			trace_oddity(t, ABSURD);
		trace_add(t, near_low, SP, field(i, 10, 7) << 6 | field(i, 12, 11) << 4 |
			  field(i, 5, 5) << 3 | field(i, 6, 6) << 2);
		break;
	case 002: trace_clobber(t, near_low); break;
	case 003: // c.ld
	case 007: // c.sd
		trace_move(t, !bit(i, 15), near_low, near_high,
			   field(i, 6, 5) << 6 | field(i, 12, 10) << 3);
		break;
	case 010: // c.addi
	case 011: trace_add(t, rd, rd, small); break;
	case 012: trace_set(t, rd, small); break;
	case 013:
		if (rd != SP) // c.lui
			trace_set(t, rd, small * 4096);
		else
			trace_add(t, SP, SP, sign_extend(field(i, 12, 12) << 9 | field(i, 4, 3) << 7 |
				  field(i, 5, 5) << 6 | field(i, 2, 2) << 5 | field(i, 6, 6) << 4, 10));
		break;
	case 014: trace_clobber(t, near_high); break;
	case 015: // c.j
		trace_jump(t, sign_extend(field(i, 12, 12) << 11 | field(i, 8, 8) << 10 |
			   field(i, 10, 9) << 8 | field(i, 6, 6) << 7 | field(i, 7, 7) << 6 |
			   field(i, 2, 2) << 5 | field(i, 11, 11) << 4 | field(i, 5, 3) << 1, 12), false);
		break;
	case 016: // c.beqz
	case 017:
		trace_jump(t, sign_extend(field(i, 12, 12) << 8 | field(i, 6, 5) << 6 |
			   field(i, 2, 2) << 5 | field(i, 11, 10) << 3 | field(i, 4, 3) << 1, 9), true);
		break;
	case 020: trace_insert(t, rd, rd, small & 63, UINT64_MAX, 0); break; // c.slli
	case 022: trace_clobber(t, rd); break;
	case 023: // c.ldsp
		trace_load(t, rd, SP, field(i, 4, 2) << 6 | field(i, 12, 12) << 5 | field(i, 6, 5) << 3);
		break;
	case 024: trace_compressed_move(t, i); break;
	case 027: trace_store(t, x(i, 2), SP, field(i, 9, 7) << 6 | field(i, 12, 10) << 3); break;
	default: break;
	}
	// clang-format on
}

static void trace(struct tracer *t)
{
	if (trace_call(t))
		return;
	uint32_t i = fetch(&t->code);
	unsigned rd = x(i, 7), rs1 = x(i, 15), rs2 = x(i, 20);
	unsigned opcode = field(i, 6, 0), function = field(i, 14, 12);
	if ((i & 3) != 3)
		trace_compressed(t, i);
	else if ((opcode == OP_IMM || opcode == OP_IMM_32) && function == 0)
		trace_add(t, rd, rs1, signed_field(i, 31, 20));
	else if (opcode == OP && function == 0 && (field(i, 31, 25) & ~0x20) == 0)
		trace_add_register(t, rd, rs1, rs2, bit(i, 30) ? -1 : 1);
	else if (opcode == LUI)
		trace_set(t, rd, signed_field(i, 31, 12) * 4096);
	else if (opcode == LOAD && function == 3)
		trace_load(t, rd, rs1, signed_field(i, 31, 20));
	else if (opcode == STORE && function == 3)
		trace_store(t, rs2, rs1, signed_field(i, 31, 25) * 32 + field(i, 11, 7));
	else if (opcode == BRANCH)
		trace_jump(t,
			   sign_extend(field(i, 31, 31) << 12 | field(i, 7, 7) << 11 |
					       field(i, 30, 25) << 5 | field(i, 11, 8) << 1,
				       13),
			   true);
	else if (opcode == JAL && rd == NO_REGISTER)
		trace_jump(t, jal_distance(i), false);
	else if (opcode == JALR)
		trace_jump_through(t, rs1, false);
	else if (opcode == JAL) // to a routine that makes the frame on this one's behalf
		trace_oddity(t, ABSURD);
	else if (i == EBREAK)
		t->transfer = TRANSFER_TRAP;
	else if (opcode == OP_FP || opcode == OP_VECTOR)
		trace_doubt(t, field(i, 11, 7));
	else if ((opcode & 0x53) == OP_IMM || opcode == LOAD || opcode == ATOMIC ||
		 opcode == SYSTEM)
		trace_clobber(t, rd);
}

static bool skip_padding(struct cursor *code)
{
	return skip_instruction(code, 4, OP_IMM, 0) || skip_instruction(code, 2, 0, 1); // or c.nop
}

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.elf_machine = EM_RISCV,
	.relocations = { { R_RISCV_32, R_RISCV_64 }, { R_RISCV_32_PCREL } },
	.word_size = 8,
	.register_size = 8,
	.code_is_little_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = S0,
	.link = RA,
	.preserved = SLOTS(S0, S1) | SLOTS(S2, S11),
	.call_step = 2,
	.code_alignment = 2,
	.read_call = read_call,
	.trace = trace,
	.skip_padding = skip_padding,
	.frame_records = &frame_record,
	.frame_record_count = 1,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 8, 8, 8 },
	.core_extra = { NOTE_RISCV_VECTOR, .first_cell = 4, .first_slot = VLENB, .count = 1,
			.cell_size = 8 },
	.minidump = { { .processor = 0x8006, .size = 528, .flag = 0x8000000 } },
};
