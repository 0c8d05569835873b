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
	{ CODE(1, 0x8d, 0x24, 0x9c, 0x83, 0x3c, 0x24, 0), .starts_stack = true },
};

// Decoding

// What follows each opcode: m is a ModRM operand, b one byte, w two, and z two or four. M and Z are
// m and then b or z. p is a prefix, x is not valid, and the rest are taken case by case.
// clang-format off
static const char one_byte_shapes[] =
	"mmmmbz..mmmmbz.." "mmmmbz..mmmmbz.." "mmmmbzp.mmmmbzp." "mmmmbzp.mmmmbzp."
	"................" "................" "..mmppppzZbM...." "bbbbbbbbbbbbbbbb"
	"MZMMmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"MMw.mmMZx.xx.bxx" "mmmmbbx.mmmmmmmm" "bbbbbbbbzzxb...." "pxpp..tT......mm";
static const char two_byte_shapes[] =
	"mmmmx.....x.xm.M" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "MMMMmmm.mmxxmmmm"
	"zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "...mMmxx...mMmmm" "mmmmmmmmmmMmmmmm"
	"mmMmMMMm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

#define MAX_PREFIXES 14
#define TWO_BYTE 0x100
#define VECTOR_OPCODE 0x200

struct instruction {
	unsigned opcode, rex;
	bool is_narrow;
	unsigned reg; // ModRM's field: a register's number, or more of the opcode
	// Its other operand: the register `base`, or memory, at `base` + `offset` if that is all.
	bool is_memory, is_simple;
	unsigned base;
	int64_t offset, immediate;
};

static void read_operand(struct cursor *code, struct instruction *i)
{
	unsigned modrm = cursor_u8(code), mode = field(modrm, 7, 6), base = field(modrm, 2, 0);
	i->reg = field(modrm, 5, 3) | bit(i->rex, 2) << 3;
	i->is_memory = mode != 3;
	i->is_simple = true;
	if (i->is_memory && base == ESP) {
		unsigned sib = cursor_u8(code);
		i->is_simple = field(sib, 5, 3) == ESP && !bit(i->rex, 1);
		base = field(sib, 2, 0);
	}
	bool is_absolute = mode == 0 && base == EBP;
	i->is_simple &= !is_absolute;
	i->base = base | bit(i->rex, 0) << 3;
	if (mode == 1 || mode == 2 || is_absolute)
		i->offset = cursor_int(code, mode == 1 ? 1 : 4);
}

// In 32-bit code, VEX and EVEX borrow opcodes whose operand has to be in memory.
static bool is_vector_prefix(struct cursor code, unsigned opcode, bool is_long)
{
	return (opcode == 0xc4 || opcode == 0xc5 || opcode == 0x62) &&
	       (is_long || cursor_u8(&code) >= 0xc0);
}

static int read_opcode(struct cursor *code, bool is_long, struct instruction *i)
{
	unsigned byte = cursor_u8(code), map = 0;
	for (int n = 0;
	     n < MAX_PREFIXES && (one_byte_shapes[byte] == 'p' || (is_long && byte >> 4 == 4));
	     n++, byte = cursor_u8(code)) {
		i->is_narrow |= byte == 0x66;
		i->rex = byte >> 4 == 4 ? byte : 0;
	}
	bool is_vector = is_vector_prefix(*code, byte, is_long);
	if (is_vector) {
		unsigned payload = cursor_u8(code);
		map = byte == 0xc5 ? 1 : payload & 7;
		cursor_skip(code, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
		byte = cursor_u8(code);
	} else if (byte == 0x0f) {
		byte = cursor_u8(code);
		map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		cursor_skip(code, map > 1);
	}
	i->opcode = is_vector || map > 1 ? VECTOR_OPCODE : map * TWO_BYTE + byte;
	if (map > 1)
		return map == 3 ? 'M' : 'm';
	if (is_vector && two_byte_shapes[byte] != 'M' && byte != 0x77) // vzeroupper has no operand
		return 'm';
	return (map == 0 ? one_byte_shapes : two_byte_shapes)[byte];
}

static struct instruction decode(struct cursor *code, bool is_long)
{
	struct instruction i = { 0 };
	int shape = read_opcode(code, is_long, &i);
	size_t usual = i.is_narrow && !bit(i.rex, 3) ? 2 : 4, size = 0;
	if (shape == 'm' || shape == 'M' || shape == 'Z' || shape == 't' || shape == 'T')
		read_operand(code, &i);
	bool is_test = i.reg % 8 < 2; // the only one of its group with a constant
	// clang-format off
	switch (shape) {
	case 'b': case 'M': size = 1; break;
	case 'w': size = 2; break;
	case 'z': case 'Z': size = usual; break;
	case 'a': size = is_long ? 8 : 4; break;
	case 'v': size = bit(i.rex, 3) ? 8 : usual; break;
	case 't': size = is_test; break;
	case 'T': size = is_test * usual; break;
	case 'x': case 'p': cursor_fail(code); break;
	default: break;
	}
	// clang-format on
	i.immediate = size ? cursor_int(code, size) : 0;
	return i;
}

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
	struct instruction i = { 0 };
	read_operand(code, &i);
	*target = INDIRECT_CALL;
	return i.reg == 2;
}

bool x86_skip_padding(struct cursor *code)
{
	struct cursor after = *code;
	struct instruction i = decode(&after, false);
	bool is_nop = i.opcode == 0x90 || i.opcode == TWO_BYTE + 0x1f ||
		      (i.opcode == 0x8d && i.is_simple && i.base == i.reg && i.offset == 0);
	bool jumps_over_the_rest =
		i.opcode == 0xeb && i.immediate > 0 && (uint64_t)i.immediate == cursor_left(&after);
	if (after.failed || (!is_nop && !jumps_over_the_rest))
		return skip_instruction(code, 1, 0xcc, 0) || skip_instruction(code, 1, 0, 0);
	*code = after;
	return true;
}

// Tracing

// DWARF numbers amd64's first registers in an order of its own.
static unsigned slot_of(const struct tracer *t, unsigned number)
{
	static const uint8_t amd64_slots[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	return t->arch->register_size == 8 && number < 8 ? amd64_slots[number] : number;
}

static void trace_push(struct tracer *t, unsigned slot)
{
	trace_store(t, slot, t->arch->sp, -t->arch->register_size);
	trace_add(t, t->arch->sp, t->arch->sp, -t->arch->register_size);
}

static void trace_pop(struct tracer *t, unsigned slot)
{
	trace_load(t, slot, t->arch->sp, 0);
	trace_add(t, t->arch->sp, t->arch->sp, t->arch->register_size);
}

static void trace_relative_jump(struct tracer *t, const struct instruction *i, bool conditional)
{
	trace_jump(t, (int64_t)(t->origin + t->code.pos - t->address) + i->immediate, conditional);
}

static void trace_transfer(struct tracer *t, const struct instruction *i)
{
	bool is_load = i->opcode == 0x8b;
	unsigned reg = slot_of(t, i->reg), base = slot_of(t, i->base);
	bool is_wide = bit(i->rex, 3),
	     is_whole = is_wide || (t->arch->register_size == 4 && !i->is_narrow);
	bool is_address = is_wide || (t->arch->word_size == 4 && !i->is_narrow);
	if (i->opcode == 0x8d && i->is_simple && is_address)
		trace_add(t, reg, base, i->offset);
	else if (i->opcode != 0x8d && !i->is_memory && is_address)
		trace_add(t, is_load ? reg : base, is_load ? base : reg, 0);
	else if (i->opcode != 0x8d && i->is_memory && i->is_simple && is_whole)
		trace_move(t, is_load, reg, base, i->offset);
	else
		trace_clobber(t, i->opcode != 0x89 ? reg : i->is_memory ? NO_REGISTER : base);
}

static void trace_arithmetic(struct tracer *t, const struct instruction *i, unsigned target)
{
	enum {
		ADD,
		SUBTRACT = 5,
		COMPARISON = 7
	};
	bool has_constant = i->opcode > 0x80;
	unsigned operation = has_constant ? i->reg % 8 : i->opcode / 8;
	if (has_constant && (operation == ADD || operation == SUBTRACT))
		trace_add(t, target, target, operation == ADD ? i->immediate : -i->immediate);
	else if (operation != COMPARISON)
		trace_clobber(t, target);
}

void x86_trace(struct tracer *t)
{
	const struct arch *arch = t->arch;
	struct instruction i = decode(&t->code, arch->register_size == 8);
	unsigned reg = slot_of(t, i.reg), other = i.is_memory ? NO_REGISTER : slot_of(t, i.base);
	unsigned named = slot_of(t, (i.opcode & 7) | bit(i.rex, 0) << 3), more = i.reg % 8;
	// clang-format off
	switch (i.opcode) {
	case 0x00 ... 0x3f:
		if (i.opcode == 0 && i.is_memory && i.base == 0)
			trace_oddity(t, ABSURD); // zeros
		else if (i.opcode % 8 == 1 || i.opcode % 8 == 3)
			trace_arithmetic(t, &i, bit(i.opcode, 1) ? reg : other);
		break;
	case 0x81: case 0x83: trace_arithmetic(t, &i, other); break;
	case 0x89: case 0x8b: case 0x8d: trace_transfer(t, &i); break;
	case 0x50 ... 0x57: trace_push(t, named); break;
	case 0x58 ... 0x5f: trace_pop(t, named); break;
	case 0x68: case 0x6a: case 0x9c: trace_push(t, NO_REGISTER); break;
	case 0x8f: case 0x9d: trace_pop(t, NO_REGISTER); break;
	case 0x60: case 0x61: // pusha, popa
		for (unsigned n = 0; n < 8; n++)
			(i.opcode == 0x60 ? trace_push : trace_pop)(
				t, i.opcode == 0x60 ? n : 7 - n == ESP ? NO_REGISTER : 7 - n);
		break;
	case 0xc9: // leave
		trace_add(t, arch->sp, arch->fp, 0);
		trace_pop(t, arch->fp);
		break;
	case 0x70 ... 0x7f: case 0xe0 ... 0xe3: case TWO_BYTE + 0x80 ... TWO_BYTE + 0x8f:
		trace_relative_jump(t, &i, true);
		break;
	case 0xe9: case 0xeb: trace_relative_jump(t, &i, false); break;
	case 0xe8:
		if (i.immediate == 0)
			trace_push(t, NO_REGISTER);
		else
			t->transfer = TRANSFER_CALL;
		break;
	case 0xff:
		if (more == 2)
			t->transfer = TRANSFER_CALL;
		else if (more == 4)
			trace_jump_through(t, other, false);
		else if (more == 6)
			trace_push(t, other);
		else
			trace_clobber(t, other);
		break;
	case 0xc2: case 0xc3: t->transfer = TRANSFER_RETURN; break;
	case 0xcc: case 0xf4: case TWO_BYTE + 0x0b: t->transfer = TRANSFER_TRAP; break;
	case 0x87: trace_clobber(t, reg); trace_clobber(t, other); break;
	case 0x91 ... 0x97: case 0xb8 ... 0xbf: trace_clobber(t, named); break;
	case 0xc1: case 0xc7: case 0xd1: case 0xd3: trace_clobber(t, other); break;
	case 0x63: case 0x69: case 0x6b: case TWO_BYTE + 0x40 ... TWO_BYTE + 0x4f:
	case TWO_BYTE + 0xaf: case TWO_BYTE + 0xb6 ... TWO_BYTE + 0xb8:
	case TWO_BYTE + 0xbc ... TWO_BYTE + 0xbf:
		trace_clobber(t, reg);
		break;
	default: break;
	}
	// clang-format on
}

const struct arch arch_x86 = {
	.name = "x86",
	.aliases = NAMES("i386", "i686"),
	.elf_machine = EM_386,
	.libunwind_numbers = (const uint8_t[]){ 0, 2, 1, 3, 6, 7, 5, 4 },
	.relocations = { { R_386_32 }, { R_386_PC32 } },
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
	.trace = x86_trace,
	.skip_padding = x86_skip_padding,
	.frame_records = &frame_record,
	.frame_record_count = 1,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 4, 4, 4 },
	// The second is a 32-bit process on 64-bit Windows.
	.minidump = { { .processor = 0, .size = 716, .flag = 0x10000 },
		      { .processor = 10, .size = 716 } },
};
