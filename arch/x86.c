#include "arch/families.h"

#include <elf.h>

enum {
	EBX = 3,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
};

// clang-format off
static const struct register_info registers[] = {
	// name, DWARF, { core, minidump, signal frame }, alias
	{ "eax",    0, {  6, 44, 11 }, NULL },
	{ "ecx",    1, {  1, 43, 10 }, NULL },
	{ "edx",    2, {  2, 42,  9 }, NULL },
	{ "ebx",    3, {  0, 41,  8 }, NULL },
	{ "esp",    4, { 15, 49,  7 }, "sp" },
	{ "ebp",    5, {  5, 45,  6 }, "fp" },
	{ "esi",    6, {  3, 40,  5 }, NULL },
	{ "edi",    7, {  4, 39,  4 }, NULL },
	{ "eip",    8, { 12, 46, 14 }, "pc" },
	{ "eflags", 9, { 14, 48, 16 }, NULL },
};
// clang-format on

static const struct frame_record frame_record = {
	EBP, .return_address = 4, .end = 8, .ends_frame = true, .may_be_copied = true,
};

static const struct trampoline trampolines[] = {
	// pop %eax; mov $SYS_sigreturn, %eax; int $0x80
	{ CODE(1, 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80), .registers_at = 4, .pops = 4 },
	// mov $SYS_rt_sigreturn, %eax; int $0x80. Then come three arguments, siginfo and ucontext.
	{ CODE(1, 0xb8, 173, 0, 0, 0, 0xcd, 0x80), .registers_at = 12 + 128 + 20 },
	// lea (%esp,%ebx,4), %esp; cmpl $0, (%esp)
	{ CODE(1, 0x8d, 0x24, 0x9c, 0x83, 0x3c, 0x24, 0), .starts_context = true },
};

// Prefixes come before the opcode, and so do not change where a call ends.
bool x86_read_call(struct cursor *code, uint64_t address, uint64_t *target)
{
	unsigned opcode = cursor_u8(code);
	if (opcode == 0xe8) {
		int64_t distance = cursor_int(code, 4);
		*target = address + 5 + (uint64_t)distance;
		return distance != 0; // that only asks where it is
	}
	if (opcode != 0xff)
		return false;
	unsigned modrm = cursor_u8(code), mode = field(modrm, 7, 6), base = field(modrm, 2, 0);
	if (mode != 3 && base == ESP)
		base = field(cursor_u8(code), 2, 0);
	cursor_skip(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == EBP) ? 4 : 0);
	*target = INDIRECT_CALL;
	return field(modrm, 5, 3) == 2;
}

const struct arch arch_x86 = {
	.name = "x86",
	.aliases = NAMES("i386", "i686"),
	.elf_machine = EM_386,
	.word_size = 4,
	.register_size = 4,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = EIP,
	.sp = ESP,
	.fp = EBP,
	.link = NO_REGISTER,
	.preserved = SLOT(EBX) | SLOTS(EBP, EDI),
	.call_step = 1,
	.code_alignment = 1,
	.read_call = x86_read_call,
	.frame_records = &frame_record,
	.frame_record_count = 1,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 4, 4, 4 },
	// The second is a 32-bit process on 64-bit Windows.
	.minidump = { { .processor = 0, .size = 716, .flag = 0x10000 },
		      { .processor = 10, .size = 716 } },
};
