#include "unwind/breakpad/formula.h"

#include "unwind/breakpad/sym_words.h"
#include "unwind/tables/cfi_format.h"
#include "unwind/tables/expression.h"

// A formula may use a part many times over, and so be far longer than its text.
#define MAX_CODE_SIZE 256

// Names are short enough to compare as numbers, which matters as a file holds millions.
static uint64_t key_of(struct bytes name)
{
	uint64_t key = 0;
	for (size_t i = 0; i < name.size && name.size <= sizeof key; i++)
		key = key << 8 | name.data[i];
	return key;
}

void formula_init(struct formula_machine *m, const struct arch *arch)
{
	*m = (struct formula_machine){ .arch = arch };
	for (size_t slot = 0; slot < arch->register_count; slot++) {
		const struct register_info *info = &arch->registers[slot];
		m->register_keys[2 * slot] = key_of(bytes_of_string(info->name));
		m->register_keys[2 * slot + 1] = key_of(bytes_of_string(info->alias ?: ""));
	}
}

void formula_reset(struct formula_machine *m)
{
	m->depth = m->operation_count = 0;
	m->failed = false;
}

unsigned formula_slot(const struct formula_machine *m, struct bytes word)
{
	bool has_sign = bytes_start_with(word, "$") || bytes_start_with(word, ".");
	uint64_t key = key_of(bytes_from(word, has_sign));
	for (unsigned i = 0; i < 2u * m->arch->register_count && key != 0; i++)
		if (m->register_keys[i] == key)
			return i / 2;
	return NO_REGISTER;
}

void formula_push(struct formula_machine *m, struct sum value, struct bytes name)
{
	if (m->depth == MAX_FORMULA_DEPTH)
		m->failed = true;
	else
		m->stack[m->depth++] = (struct operand){ value, name };
}

struct operand formula_pop(struct formula_machine *m)
{
	if (m->depth > 0)
		return m->stack[--m->depth];
	m->failed = true;
	return (struct operand){ .value.base = BASE_UNKNOWN };
}

static bool has_value(struct sum sum)
{
	return sum.base != BASE_UNDEFINED && sum.base != BASE_UNKNOWN;
}

static struct sum operate(struct formula_machine *m, enum opcode opcode, struct sum left,
			  struct sum right)
{
	if (!has_value(left) || !has_value(right) || m->operation_count == MAX_FORMULA_OPERATIONS)
		return (struct sum){ .base = BASE_UNKNOWN };
	m->operations[m->operation_count] = (struct formula_operation){ opcode, left, right };
	return (struct sum){ .base = FIRST_OPERATION + (unsigned)m->operation_count++ };
}

struct sum formula_add(struct formula_machine *m, struct sum left, struct sum right)
{
	struct sum sum = left.base == BASE_ZERO ? right
			 : right.base == BASE_ZERO
				 ? left
				 : operate(m, DW_OP_plus, (struct sum){ .base = left.base },
					   (struct sum){ .base = right.base });
	return (struct sum){ has_value(sum) ? sum.base : BASE_UNKNOWN, left.offset + right.offset };
}

static struct sum subtract(struct formula_machine *m, struct sum left, struct sum right)
{
	return right.base == BASE_ZERO
		       ? formula_add(m, left, (struct sum){ BASE_ZERO, -right.offset })
		       : operate(m, DW_OP_minus, left, right);
}

struct sum formula_load(struct formula_machine *m, struct sum address)
{
	return operate(m, DW_OP_deref, address, (struct sum){ .base = BASE_ZERO });
}

static struct sum apply(struct formula_machine *m, uint8_t sign)
{
	struct sum right = formula_pop(m).value;
	if (sign == '^')
		return formula_load(m, right);
	struct sum left = formula_pop(m).value;
	switch (sign) {
	case '+':
		return formula_add(m, left, right);
	case '-':
		return subtract(m, left, right);
	case '@': // rounds down to a multiple of a power of two
		return operate(m, DW_OP_and, left,
			       subtract(m, (struct sum){ .base = BASE_ZERO }, right));
	default:
		return operate(m,
			       sign == '*'   ? DW_OP_mul
			       : sign == '/' ? DW_OP_div
					     : DW_OP_mod,
			       left, right);
	}
}

bool formula_run(struct formula_machine *m, struct bytes word)
{
	bool is_negative = bytes_start_with(word, "-");
	struct sum value = { .base = BASE_ZERO };
	if (word.size == 1 && word.data[0] != 0 && strchr("+-*/%@^", word.data[0]))
		value = apply(m, word.data[0]);
	else if (word_is(word, ".undef"))
		value.base = BASE_UNDEFINED;
	else if (word_to_number(bytes_from(word, is_negative), 10, &value.offset))
		value.offset = is_negative ? -value.offset : value.offset;
	else
		return false;
	formula_push(m, value, (struct bytes){ 0 });
	return true;
}

struct translation {
	const struct formula_machine *m;
	const struct sum *cfa; // if known, it lies at the bottom of DWARF's stack
	struct buffer *code;
};

static const struct formula_operation *operation_of(const struct formula_machine *m, struct sum sum)
{
	return sum.base >= FIRST_OPERATION ? &m->operations[sum.base - FIRST_OPERATION] : NULL;
}

// Appends code that pushes the sum onto `depth` other values. An operation's operands were made
// before it, which bounds the recursion.
static bool translate(const struct translation *t, struct sum sum, unsigned depth)
{
	const struct formula_operation *operation = operation_of(t->m, sum);
	struct buffer *code = t->code;
	int64_t offset = (int64_t)sum.offset;
	if (code->size > MAX_CODE_SIZE || code->failed)
		return false;
	if (operation) {
		if (!translate(t, operation->left, depth) ||
		    (operation->opcode != DW_OP_deref &&
		     !translate(t, operation->right, depth + 1)))
			return false;
		buffer_byte(code, operation->opcode);
		expression_append_sum(code, offset);
	} else if (sum.base == BASE_CFA && t->cfa) {
		buffer_append(code, (uint8_t[]){ DW_OP_pick, (uint8_t)depth }, 2);
		expression_append_sum(code, offset);
	} else if (sum.base == BASE_ZERO) {
		buffer_byte(code, DW_OP_consts);
		buffer_sleb(code, offset);
	} else if (sum.base == BASE_ARGUMENTS) {
		expression_append_register(code, DWARF_PUSHED_ARGUMENTS, offset, false);
	} else if (sum.base < MAX_REGISTERS) {
		expression_append_register(code, t->m->arch->registers[sum.base].dwarf, offset,
					   false);
	} else {
		return false;
	}
	return !code->failed;
}

struct draft_recipe formula_recipe(const struct formula_machine *m, struct sum value,
				   const struct sum *cfa, struct buffer *code)
{
	const struct formula_operation *operation = operation_of(m, value);
	bool loads = operation && operation->opcode == DW_OP_deref && value.offset == 0;
	struct sum sum = loads ? operation->left : value;
	if (!has_value(sum))
		return (struct draft_recipe){ .kind = sum.base == BASE_UNDEFINED ? RECIPE_UNDEFINED
										 : RECIPE_UNKNOWN };
	if (!loads && sum.base < MAX_REGISTERS)
		return (struct draft_recipe){ RECIPE_REGISTER, sum.base,
					      .offset = (int64_t)sum.offset };
	if (cfa && sum.base == cfa->base)
		return (struct draft_recipe){ loads ? RECIPE_AT_CFA : RECIPE_CFA,
					      .offset = (int64_t)(sum.offset - cfa->offset) };
	code->size = 0;
	if (!translate(&(struct translation){ m, cfa, code }, sum, 0))
		return (struct draft_recipe){ .kind = RECIPE_UNKNOWN };
	return (struct draft_recipe){ loads ? RECIPE_AT_EXPRESSION : RECIPE_EXPRESSION,
				      .expression = buffer_bytes(code) };
}
