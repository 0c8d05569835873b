#include "unwind/tables/expression.h"

#include "unwind/tables/cfi_format.h"

#include <inttypes.h>

#define MAX_DEPTH 64
#define MAX_STEPS 256

// clang-format off
static const char *const names[] = {
	[DW_OP_addr] = "addr", [DW_OP_deref] = "deref", [DW_OP_dup] = "dup", [DW_OP_drop] = "drop",
	[DW_OP_over] = "over", [DW_OP_pick] = "pick", [DW_OP_swap] = "swap", [DW_OP_rot] = "rot",
	[DW_OP_abs] = "abs", [DW_OP_and] = "and", [DW_OP_div] = "div", [DW_OP_minus] = "minus",
	[DW_OP_mod] = "mod", [DW_OP_mul] = "mul", [DW_OP_neg] = "neg", [DW_OP_not] = "not",
	[DW_OP_or] = "or", [DW_OP_plus] = "plus", [DW_OP_plus_uconst] = "plus", [DW_OP_shl] = "shl",
	[DW_OP_shr] = "shr", [DW_OP_shra] = "shra", [DW_OP_xor] = "xor", [DW_OP_bra] = "bra",
	[DW_OP_eq] = "eq", [DW_OP_ge] = "ge", [DW_OP_gt] = "gt", [DW_OP_le] = "le", [DW_OP_lt] = "lt",
	[DW_OP_ne] = "ne", [DW_OP_skip] = "skip", [DW_OP_deref_size] = "deref", [DW_OP_nop] = "nop",
};
// clang-format on

static struct operation with_operand(enum opcode code, uint64_t operand)
{
	return (struct operation){ .code = code, .has_operand = true, .operand = operand };
}

static struct operation of_register(struct cursor *c, uint64_t number, bool has_offset)
{
	struct operation op = with_operand(DW_OP_bregx, has_offset ? cursor_leb(c, true) : 0);
	op.dwarf_register = number;
	return op;
}

struct operation expression_decode(struct cursor *c, unsigned word_size)
{
	unsigned code = cursor_u8(c);
	switch (code) {
	case DW_OP_lit0 ... DW_OP_lit0 + 31:
		return with_operand(DW_OP_consts, code - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s: {
		size_t width = (size_t)1 << (code - DW_OP_const1u) / 2;
		return with_operand(DW_OP_consts, code & 1 ? (uint64_t)cursor_int(c, width)
							   : cursor_uint(c, width));
	}
	case DW_OP_constu:
	case DW_OP_consts:
		return with_operand(DW_OP_consts, cursor_leb(c, code == DW_OP_consts));
	case DW_OP_reg0 ... DW_OP_breg0 + 31:
		return of_register(c, (code - DW_OP_reg0) % 32, code >= DW_OP_breg0);
	case DW_OP_regx:
	case DW_OP_bregx:
		return of_register(c, cursor_uleb(c), code == DW_OP_bregx);
	case DW_OP_addr:
		return with_operand(code, cursor_uint(c, word_size));
	case DW_OP_pick:
	case DW_OP_deref_size:
		return with_operand(code, cursor_u8(c));
	case DW_OP_plus_uconst:
		return with_operand(code, cursor_uleb(c));
	case DW_OP_bra:
	case DW_OP_skip:
		return with_operand(code, (uint64_t)cursor_int(c, 2));
	default:
		if (code >= COUNT_OF(names) || !names[code])
			cursor_fail(c);
		return (struct operation){ .code = code };
	}
}

// Any misuse fails the cursor over the code, which ends the run.
struct machine {
	const struct expression_frame *frame;
	struct cursor code;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	bool lacks_memory;
};

static void push(struct machine *m, uint64_t value)
{
	if (m->depth == MAX_DEPTH)
		cursor_fail(&m->code);
	else
		m->stack[m->depth++] = value & arch_address_mask(m->frame->arch);
}

static int64_t as_signed(const struct machine *m, uint64_t value)
{
	return m->frame->arch->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t peek(struct machine *m, uint64_t below_top)
{
	if (below_top < m->depth)
		return m->stack[m->depth - 1 - below_top];
	cursor_fail(&m->code);
	return 0;
}

static uint64_t pop(struct machine *m)
{
	uint64_t value = peek(m, 0);
	m->depth -= m->depth > 0;
	return value;
}

static uint64_t load(struct machine *m, uint64_t address, uint64_t width)
{
	uint64_t value = 0;
	if (m->code.failed || width - 1 >= m->frame->arch->register_size) {
		cursor_fail(&m->code);
	} else if (!m->frame->read(m->frame->context, address, width, &value)) {
		m->lacks_memory = true;
		cursor_fail(&m->code);
	}
	return value;
}

static uint64_t register_value(struct machine *m, uint64_t dwarf_register)
{
	unsigned slot = arch_slot_by_dwarf(m->frame->arch, dwarf_register);
	if (register_is_known(m->frame->registers, slot))
		return m->frame->registers->value[slot];
	if (dwarf_register == DWARF_PUSHED_ARGUMENTS)
		return m->frame->pushed_arguments;
	cursor_fail(&m->code);
	return 0;
}

static uint64_t combine(struct machine *m, enum opcode code, uint64_t a, uint64_t b)
{
	int64_t signed_a = as_signed(m, a), signed_b = as_signed(m, b);
	if ((code == DW_OP_div || code == DW_OP_mod) && b == 0) {
		cursor_fail(&m->code);
		return 0;
	}
	// clang-format off
	switch (code) {
	case DW_OP_and:   return a & b;
	case DW_OP_or:    return a | b;
	case DW_OP_xor:   return a ^ b;
	case DW_OP_plus:  return a + b;
	case DW_OP_minus: return a - b;
	case DW_OP_mul:   return a * b;
	case DW_OP_div:   return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	case DW_OP_mod:   return a % b;
	case DW_OP_shl:   return b < 64 ? a << b : 0;
	case DW_OP_shr:   return b < 64 ? a >> b : 0;
	case DW_OP_shra:  return (uint64_t)(signed_a >> min_u64(b, 63));
	case DW_OP_eq:    return a == b;
	case DW_OP_ne:    return a != b;
	case DW_OP_ge:    return signed_a >= signed_b;
	case DW_OP_gt:    return signed_a > signed_b;
	case DW_OP_le:    return signed_a <= signed_b;
	case DW_OP_lt:    return signed_a < signed_b;
	default:          return 0;
	}
	// clang-format on
}

// Moves the top of the stack down, under `count` other entries.
static void bury(struct machine *m, size_t count)
{
	uint64_t top = peek(m, 0);
	peek(m, count);
	if (m->code.failed)
		return;
	uint64_t *lowest = &m->stack[m->depth - 1 - count];
	memmove(lowest + 1, lowest, count * sizeof top);
	*lowest = top;
}

static void execute(struct machine *m, struct operation op)
{
	uint64_t top;
	switch (op.code) {
	case DW_OP_nop:
		break;
	case DW_OP_consts:
		push(m, op.operand);
		break;
	case DW_OP_addr:
		push(m, op.operand + m->frame->load_bias);
		break;
	case DW_OP_bregx:
		push(m, register_value(m, op.dwarf_register) + op.operand);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		push(m, load(m, pop(m), op.has_operand ? op.operand : m->frame->arch->word_size));
		break;
	case DW_OP_dup:
	case DW_OP_pick:
	case DW_OP_over:
		push(m, peek(m, op.code == DW_OP_over ? 1 : op.operand));
		break;
	case DW_OP_drop:
		pop(m);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		bury(m, op.code == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_abs:
	case DW_OP_neg:
		top = pop(m);
		push(m, op.code == DW_OP_neg || as_signed(m, top) < 0 ? -top : top);
		break;
	case DW_OP_not:
		push(m, ~pop(m));
		break;
	case DW_OP_plus_uconst:
		push(m, pop(m) + op.operand);
		break;
	case DW_OP_bra:
	case DW_OP_skip:
		if (op.code == DW_OP_skip || pop(m) != 0)
			cursor_seek(&m->code, m->code.pos + op.operand);
		break;
	default:
		top = pop(m);
		push(m, combine(m, op.code, pop(m), top));
	}
}

enum evaluation expression_evaluate(struct bytes code, struct expression_frame *frame,
				    const uint64_t *pushed, uint64_t *result)
{
	struct machine m = { .frame = frame, .code = cursor_over(code, frame->big_endian) };
	if (pushed)
		push(&m, *pushed);
	for (unsigned steps = 0; cursor_more(&m.code); steps++, frame->steps++) {
		if (steps == MAX_STEPS)
			return EVALUATION_FAILED;
		execute(&m, expression_decode(&m.code, frame->arch->word_size));
	}
	*result = pop(&m);
	return m.lacks_memory  ? EVALUATION_LACKS_MEMORY
	       : m.code.failed ? EVALUATION_FAILED
			       : EVALUATED;
}

void expression_append_register(struct buffer *code, uint64_t dwarf_register, int64_t offset,
				bool load)
{
	buffer_byte(code, DW_OP_bregx);
	buffer_uleb(code, dwarf_register);
	buffer_sleb(code, offset);
	if (load)
		expression_append_load(code);
}

void expression_append_sum(struct buffer *code, int64_t addend)
{
	if (addend == 0)
		return;
	buffer_byte(code, DW_OP_consts);
	buffer_sleb(code, addend);
	buffer_byte(code, DW_OP_plus);
}

void expression_append_load(struct buffer *code)
{
	buffer_byte(code, DW_OP_deref);
}

void expression_describe(struct buffer *text, struct bytes code, const struct arch *arch,
			 bool big_endian)
{
	struct cursor c = cursor_over(code, big_endian);
	for (const char *space = ""; cursor_more(&c); space = " ") {
		struct operation op = expression_decode(&c, arch->word_size);
		unsigned slot = arch_slot_by_dwarf(arch, op.dwarf_register);
		int64_t operand = (int64_t)op.operand;
		buffer_text(text, space);
		if (c.failed)
			buffer_text(text, "?");
		else if (op.code == DW_OP_consts)
			buffer_printf(text, "%" PRId64, operand);
		else if (op.code == DW_OP_bregx && slot != NO_REGISTER)
			buffer_printf(text, "%s%+" PRId64, arch->registers[slot].name, operand);
		else if (op.code == DW_OP_bregx && op.dwarf_register == DWARF_PUSHED_ARGUMENTS)
			buffer_printf(text, "arguments%+" PRId64, operand);
		else if (op.code == DW_OP_bregx)
			buffer_printf(text, "r%" PRIu64 "%+" PRId64, op.dwarf_register, operand);
		else if (op.has_operand)
			buffer_printf(text, "%s(%" PRId64 ")", names[op.code], operand);
		else
			buffer_text(text, names[op.code]);
	}
}
