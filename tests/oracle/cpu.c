#include "tests/oracle/cpu.h"

#include <elf.h>

static struct instruction instruction(unsigned size, bool is_system_call, uint64_t number)
{
	return (struct instruction){ size, is_system_call, number, .may_write_floats = false };
}

static struct instruction decode_arm64(struct cursor code, const struct context *context)
{
	return instruction(4, cursor_u32(&code) == 0xd4000001, context->word[8]);
}

static struct instruction decode_arm(struct cursor code, const struct context *context)
{
	bool is_thumb = context->word[16] & 0x20;
	if (!is_thumb)
		return instruction(4, cursor_u32(&code) == 0xef000000, context->word[7]);
	uint16_t first = cursor_u16(&code);
	return instruction(first >= 0xe800 ? 4 : 2, first == 0xdf00, context->word[7]);
}

static struct instruction decode_any_mips(uint32_t bits, uint64_t v0)
{
	unsigned opcode = bits >> 26, rs = bits >> 21 & 31, rt = bits >> 16 & 31;
	bool branches = (opcode == 0 && (bits & 0x3e) == 8) || // jr, jalr
			(opcode == 1 && (rt & 0xc) == 0) ||    // bltz, bgez, bal...
			(opcode >= 2 && opcode <= 7) ||	       // j, jal, beq...
			(opcode >= 20 && opcode <= 23) ||      // beql...
			(opcode == 17 && rs == 8);	       // bc1t, bc1f
	return instruction(branches ? 8 : 4, bits == 0x0000000c, v0);
}

static struct instruction decode_mips(struct cursor code, const struct context *context)
{
	return decode_any_mips(cursor_u32(&code), context->word[8]);
}

static struct instruction decode_mips64(struct cursor code, const struct context *context)
{
	return decode_any_mips(cursor_u32(&code), context->word[2]);
}

static struct instruction decode_ppc(struct cursor code, const struct context *context)
{
	return instruction(4, cursor_u32(&code) == 0x44000002, context->word[0]);
}

static struct instruction decode_riscv(struct cursor code, const struct context *context)
{
	uint32_t bits = cursor_u32(&code);
	return instruction((bits & 3) == 3 ? 4 : 2, bits == 0x73, context->word[17]);
}

static struct instruction decode_s390x(struct cursor code, const struct context *context)
{
	static const uint8_t sizes[] = { 2, 4, 4, 6 };
	uint8_t opcode = cursor_u8(&code), operand = cursor_u8(&code);
	bool is_float = (opcode >= 0x20 && opcode < 0x40) || (opcode >= 0x60 && opcode < 0x80) ||
			opcode == 0xb3 || opcode == 0xe7 || opcode == 0xed;
	return (struct instruction){ sizes[opcode >> 6], opcode == 0x0a,
				     operand ?: context->word[3], is_float };
}

static const struct cpu cpus[] = {
	{
		.machine = EM_X86_64,
		.word_size = 8,
		.core_words = 27,
		.pc = 16,
		.sp = 19,
		.link = NO_WORD,
	},
	{
		.machine = EM_386,
		.word_size = 4,
		.core_words = 17,
		.pc = 12,
		.sp = 15,
		.link = NO_WORD,
		.has_short_ids = true,
	},
	{
		.machine = EM_AARCH64,
		.word_size = 8,
		.core_words = 34,
		.pc = 32,
		.sp = 31,
		.link = 30,
		.gdb = { { 0, 8, 0, 33 }, { 264, 4, 33, 1 } },
		.clone_number = 220,
		.decode = decode_arm64,
	},
	{
		.machine = EM_ARM,
		.word_size = 4,
		.core_words = 18,
		.pc = 15,
		.sp = 13,
		.link = 14,
		.has_thumb_bit = true,
		.has_short_ids = true,
		.gdb = { { 0, 4, 0, 17 } },
		.clone_number = 120,
		.decode = decode_arm,
	},
	{
		.machine = EM_MIPS,
		.word_size = 4,
		.core_words = 45,
		.pc = 40,
		.sp = 35,
		.link = 37,
		.lazy_link = 21,
		.delay_slot = 4,
		.gdb = { { 0, 4, 6, 32 }, { 132, 4, 38, 2 }, { 148, 4, 40, 1 } },
		.clone_number = 4120,
		.decode = decode_mips,
	},
	{
		.machine = EM_MIPS,
		.word_size = 8,
		.core_words = 45,
		.pc = 34,
		.sp = 29,
		.link = 31,
		.lazy_link = 15,
		.delay_slot = 4,
		.gdb = { { 0, 8, 0, 32 }, { 264, 8, 32, 2 }, { 296, 8, 34, 1 } },
		.clone_number = 5055,
		.decode = decode_mips64,
	},
	{
		.machine = EM_PPC,
		.word_size = 4,
		.core_words = 48,
		.pc = 32,
		.sp = 1,
		.link = 36,
		.inline_data = 4,
		.gdb = { { 0, 4, 0, 34 }, { 136, 4, 38, 1 }, { 140, 4, 36, 1 }, { 144, 4, 35, 1 } },
		.clone_number = 120,
		.decode = decode_ppc,
	},
	{
		.machine = EM_PPC64,
		.word_size = 8,
		.core_words = 48,
		.pc = 32,
		.sp = 1,
		.link = 36,
		.gdb = { { 0, 8, 0, 34 }, { 272, 4, 38, 1 }, { 276, 8, 36, 1 }, { 284, 8, 35, 1 } },
		.clone_number = 120,
		.decode = decode_ppc,
	},
	{
		.machine = EM_RISCV,
		.word_size = 8,
		.core_words = 32,
		.pc = 0,
		.sp = 2,
		.link = 1,
		.gdb = { { 8, 8, 1, 31 }, { 256, 8, 0, 1 } },
		.clone_number = 220,
		.decode = decode_riscv,
	},
	{
		.machine = EM_S390,
		.word_size = 8,
		.core_words = 27,
		.pc = 1,
		.sp = 17,
		.link = 16,
		.gdb = { { 0, 8, 0, 18 } },
		.gdb_first_float = 35,
		.clone_number = 120,
		.decode = decode_s390x,
	},
};

const struct cpu *cpu_find(unsigned machine, unsigned word_size)
{
	for (const struct cpu *cpu = cpus; cpu < cpus + COUNT_OF(cpus); cpu++)
		if (cpu->machine == machine && cpu->word_size == word_size)
			return cpu;
	return NULL;
}
