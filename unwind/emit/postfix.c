// Postfix has arithmetic, alignment and loads, but no branches, bit operations or comparisons. An
// expression is run on paper, with text for values, and some of those become arithmetic.
#include "unwind/emit/postfix.h"

#include "unwind/tables/cfi_format.h"
#include "unwind/tables/expression.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_DEPTH 16
#define SMALL (UINT64_C(1) << 30) // below this, no reader's word size or sign matters

static const struct dialect {
	uint16_t machine;
	const char *cpu, *sigil;
	const char *fp, *lr; // what it calls the registers of those names
} dialects[] = {
	{ EM_X86_64, "x86_64", "$", "fp", "lr" }, { EM_386, NULL, "$", "fp", "lr" },
	{ EM_MIPS, NULL, "$", "fp", "lr" },	  { EM_ARM, NULL, "", "r11", "lr" },
	{ EM_AARCH64, NULL, "", "x29", "x30" },	  { EM_NONE, NULL, "", "fp", "lr" },
};

struct term {
	struct postfix postfix;
	bool is_constant;
	int64_t value;	// of a constant
	uint64_t limit; // if not 0, the term is below this, and this is small
};

// Whatever cannot be said fails the cursor, which ends the run.
struct translator {
	const struct arch *arch;
	struct cursor code;
	struct term stack[MAX_DEPTH];
	size_t depth;
};

static const struct dialect *dialect_of(const struct arch *arch)
{
	const struct dialect *dialect = dialects;
	while (dialect->machine != arch->elf_machine && dialect->machine != EM_NONE)
		dialect++;
	return dialect;
}

const char *breakpad_cpu_name(const struct arch *arch)
{
	return dialect_of(arch)->cpu ?: arch->name;
}

struct postfix postfix_register(const struct arch *arch, unsigned slot)
{
	const struct dialect *dialect = dialect_of(arch);
	const char *name = arch->registers[slot].name;
	name = strcmp(name, "fp") == 0 ? dialect->fp : strcmp(name, "lr") == 0 ? dialect->lr : name;
	struct postfix postfix;
	snprintf(postfix.text, sizeof postfix.text, "%s%s", dialect->sigil, name);
	return postfix;
}

PRINTF_LIKE(2, 3) static struct term spell(struct translator *t, const char *format, ...)
{
	struct term term = { 0 };
	va_list args;
	va_start(args, format);
	if (vsnprintf(term.postfix.text, MAX_POSTFIX_SIZE, format, args) >= MAX_POSTFIX_SIZE)
		cursor_fail(&t->code);
	va_end(args);
	return term;
}

static struct term refuse(struct translator *t)
{
	cursor_fail(&t->code);
	return (struct term){ 0 };
}

static void push(struct translator *t, struct term term)
{
	if (t->depth == MAX_DEPTH)
		refuse(t);
	else
		t->stack[t->depth++] = term;
}

static struct term peek(struct translator *t, uint64_t below_top)
{
	return below_top < t->depth ? t->stack[t->depth - 1 - below_top] : refuse(t);
}

static struct term pop(struct translator *t)
{
	return t->depth > 0 ? t->stack[--t->depth] : refuse(t);
}

static struct term constant(struct translator *t, uint64_t bits)
{
	int64_t value = t->arch->word_size == 4 ? (int32_t)bits : (int64_t)bits;
	struct term term = spell(t, "%" PRId64, value);
	term.is_constant = true;
	term.value = value;
	return term;
}

static struct term apply(struct translator *t, struct term a, uint64_t operand, char sign)
{
	return spell(t, "%s %s %c", a.postfix.text, constant(t, operand).postfix.text, sign);
}

static struct term plus(struct translator *t, struct term a, uint64_t addend)
{
	return addend ? apply(t, a, addend, '+') : a;
}

static struct term below(uint64_t limit, struct term term)
{
	term.limit = limit < SMALL ? limit : 0;
	return term;
}

static struct term of_register(struct translator *t, unsigned slot, uint64_t offset)
{
	if (slot >= t->arch->register_count)
		return refuse(t);
	return plus(t, spell(t, "%s", postfix_register(t->arch, slot).text), offset);
}

static struct term load(struct translator *t, struct term address, uint64_t width)
{
	return width == t->arch->register_size ? spell(t, "%s ^", address.postfix.text) : refuse(t);
}

static bool is_power_of_two(uint64_t n)
{
	return n && !(n & (n - 1));
}

// Adding what the threshold lacks of the limit carries just when the term reaches it. This is how
// a PLT stub's rule asks how far into the stub the pc is.
static struct term at_least(struct translator *t, struct term a, uint64_t threshold)
{
	if (!a.limit || threshold > a.limit)
		return refuse(t);
	return below(2, apply(t, plus(t, a, a.limit - threshold), a.limit, '/'));
}

static struct term with_constant(struct translator *t, enum opcode code, struct term a, uint64_t b)
{
	if (code == DW_OP_and && b < SMALL && is_power_of_two(b + 1))
		return below(b + 1, apply(t, a, b + 1, '%'));
	if (code == DW_OP_and && -b < SMALL && is_power_of_two(-b))
		return apply(t, a, -b, '@');
	if (code == DW_OP_mod && b > 0 && b < SMALL)
		return below(b, apply(t, a, b, '%'));
	if (code == DW_OP_shl && b < 30)
		return apply(t, a, UINT64_C(1) << b, '*');
	if ((code == DW_OP_shr || code == DW_OP_shra) && a.limit && b < 30)
		return below(a.limit, apply(t, a, UINT64_C(1) << b, '/'));
	if (code == DW_OP_div && a.limit && b > 0 && b < SMALL)
		return below(a.limit, apply(t, a, b, '/'));
	if ((code == DW_OP_ge || code == DW_OP_gt) && b < SMALL)
		return at_least(t, a, b + (code == DW_OP_gt));
	return refuse(t);
}

static struct term combine(struct translator *t, enum opcode code)
{
	struct term b = pop(t), a = pop(t);
	const char *sign = code == DW_OP_plus	 ? "+"
			   : code == DW_OP_minus ? "-"
			   : code == DW_OP_mul	 ? "*"
						 : NULL;
	if (sign)
		return spell(t, "%s %s %s", a.postfix.text, b.postfix.text, sign);
	return b.is_constant ? with_constant(t, code, a, (uint64_t)b.value) : refuse(t);
}

static struct term result_of(struct translator *t, struct operation op)
{
	switch (op.code) {
	case DW_OP_consts:
		return constant(t, op.operand);
	case DW_OP_bregx:
		return of_register(t, arch_slot_by_dwarf(t->arch, op.dwarf_register), op.operand);
	case DW_OP_deref:
	case DW_OP_deref_size:
		return load(t, pop(t), op.has_operand ? op.operand : t->arch->word_size);
	case DW_OP_dup:
	case DW_OP_pick:
	case DW_OP_over:
		return peek(t, op.code == DW_OP_over ? 1 : op.operand);
	case DW_OP_plus_uconst:
		return plus(t, pop(t), op.operand);
	case DW_OP_neg:
	case DW_OP_not:
		return spell(t, "%d %s -", op.code == DW_OP_neg ? 0 : -1, pop(t).postfix.text);
	default:
		return combine(t, op.code);
	}
}

static struct term run(struct translator *t)
{
	while (cursor_more(&t->code)) {
		struct operation op = expression_decode(&t->code, t->arch->word_size);
		if (op.code == DW_OP_drop) {
			pop(t);
		} else if (op.code == DW_OP_swap) {
			struct term top = pop(t), next = pop(t);
			push(t, top);
			push(t, next);
		} else if (op.code != DW_OP_nop) {
			push(t, result_of(t, op));
		}
	}
	return pop(t);
}

bool postfix_from_recipe(const struct arch *arch, bool big_endian, const struct rule *rule,
			 const struct recipe *recipe, struct postfix *out)
{
	struct translator t = { .arch = arch };
	if (recipe != &rule->cfa)
		push(&t, spell(&t, ".cfa"));
	uint64_t offset = (uint64_t)(int64_t)recipe->offset;
	struct term term;
	switch (recipe->kind) {
	case RECIPE_AT_CFA:
	case RECIPE_CFA:
		term = plus(&t, pop(&t), offset);
		break;
	case RECIPE_REGISTER:
		term = of_register(&t, recipe->base, offset);
		break;
	case RECIPE_AT_EXPRESSION:
	case RECIPE_EXPRESSION:
		t.code = cursor_over(recipe_expression(rule, recipe), big_endian);
		term = run(&t);
		break;
	default:
		return false;
	}
	if (recipe->kind == RECIPE_AT_CFA || recipe->kind == RECIPE_AT_EXPRESSION)
		term = load(&t, term, arch->register_size);
	*out = term.postfix;
	return !t.code.failed;
}

bool postfix_add(struct postfix *postfix, unsigned addend)
{
	size_t size = strlen(postfix->text), room = MAX_POSTFIX_SIZE - size;
	return addend == 0 || (size_t)snprintf(postfix->text + size, room, " %u +", addend) < room;
}
