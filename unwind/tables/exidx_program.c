// The opcodes move a virtual stack pointer, vsp, and pop registers from it. Here they run on
// symbols rather than values, and where vsp ends up is the canonical frame address.
#include "unwind/tables/exidx_program.h"

#include "unwind/tables/expression.h"

// As both the opcodes and DWARF number them.
enum {
	R4 = 4,
	SP = 13,
	LR,
	PC,
	CORE_REGISTERS
};

// clang-format off
enum opcode {
	ADD = 0x00, SUBTRACT = 0x40, POP_MASK = 0x80, SET_VSP = 0x90,
	POP_FROM_R4 = 0xa0, POP_FROM_R4_AND_LR = 0xa8,
	FINISH = 0xb0, POP_LOW_MASK, ADD_LARGE, POP_VFP_PADDED, POP_PAC, USE_VSP_FOR_PAC,
	POP_VFP_PADDED_FROM_D8 = 0xb8,
	POP_WMMX_FROM_WR10 = 0xc0, POP_WMMX = 0xc6, POP_WMMX_CONTROL, POP_VFP_HIGH, POP_VFP,
	POP_VFP_FROM_D8 = 0xd0,
};
// clang-format on

#define MAX_LOADS 4 // a signal frame or a realigned stack takes one
#define MAX_EXPRESSION_SIZE ((MAX_LOADS + 1) * 8 + 1)

// base + offsets[0]; then, `loads` times over, the word there plus the next offset.
struct place {
	unsigned base, loads;
	uint32_t offsets[MAX_LOADS + 1];
};

struct machine {
	struct cursor code; // any misuse fails it
	struct place vsp;
	unsigned popped; // a bit for each entry of `saved` that is in use
	struct place saved[CORE_REGISTERS];
};

static void move(struct machine *m, uint64_t bytes)
{
	m->vsp.offsets[m->vsp.loads] += (uint32_t)bytes;
}

static void set_vsp(struct machine *m, unsigned number)
{
	if (!(m->popped >> number & 1)) {
		m->vsp = (struct place){ .base = number };
	} else if (m->saved[number].loads < MAX_LOADS) {
		m->vsp = m->saved[number];
		m->vsp.loads++;
	} else {
		cursor_fail(&m->code);
	}
}

static void pop(struct machine *m, unsigned mask)
{
	for (unsigned left = mask; left; left &= left - 1) {
		m->saved[__builtin_ctz(left)] = m->vsp;
		move(m, 4);
	}
	m->popped |= mask;
	if (mask >> SP & 1)
		set_vsp(m, SP);
}

static unsigned read_mask_of_four(struct machine *m)
{
	unsigned mask = cursor_u8(&m->code);
	if (mask == 0 || mask > 15)
		cursor_fail(&m->code);
	return mask & 15;
}

// No rule follows a coprocessor's registers, so all that matters is the room that they take.
static void skip_doubles(struct machine *m, uint64_t count_less_one)
{
	move(m, 8 * (count_less_one + 1));
}

// Returns false for a refusal.
static bool execute(struct machine *m, uint8_t op)
{
	unsigned mask;
	switch (op) {
	case ADD ... ADD + 0x3f:
		move(m, 4 + UINT64_C(4) * op);
		break;
	case SUBTRACT ... SUBTRACT + 0x3f:
		move(m, -(4 + UINT64_C(4) * (op - SUBTRACT)));
		break;
	case ADD_LARGE:
		move(m, 0x204 + 4 * cursor_uleb(&m->code));
		break;
	case SET_VSP ... SET_VSP + SP - 1:
	case SET_VSP + LR:
		set_vsp(m, op - SET_VSP);
		break;
	case POP_MASK ... POP_MASK + 15:
		mask = (op - POP_MASK) << 8 | cursor_u8(&m->code);
		pop(m, mask << R4);
		return mask != 0 || m->code.failed;
	case POP_FROM_R4 ... POP_FROM_R4_AND_LR + 7:
		pop(m, (unsigned)SLOTS(R4, R4 + (op & 7)) | (op >= POP_FROM_R4_AND_LR) << LR);
		break;
	case POP_LOW_MASK:
		pop(m, read_mask_of_four(m));
		break;
	case POP_VFP_PADDED:
	case POP_VFP:
	case POP_VFP_HIGH:
	case POP_WMMX:
		skip_doubles(m, cursor_u8(&m->code) & 15);
		move(m, op == POP_VFP_PADDED ? 4 : 0);
		break;
	case POP_VFP_PADDED_FROM_D8 ... POP_VFP_PADDED_FROM_D8 + 7:
		skip_doubles(m, op & 7);
		move(m, 4);
		break;
	case POP_VFP_FROM_D8 ... POP_VFP_FROM_D8 + 7:
	case POP_WMMX_FROM_WR10 ... POP_WMMX - 1:
		skip_doubles(m, op & 7);
		break;
	case POP_WMMX_CONTROL:
		move(m, UINT64_C(4) * __builtin_popcount(read_mask_of_four(m)));
		break;
	case POP_PAC: // a word of its own, so the return address is not signed
		move(m, 4);
		break;
	case USE_VSP_FOR_PAC:
		break;
	case FINISH:
		cursor_rest(&m->code);
		break;
	default:
		cursor_fail(&m->code);
	}
	return true;
}

static bool differ_by_a_constant(const struct place *a, const struct place *b)
{
	return a->base == b->base && a->loads == b->loads &&
	       memcmp(a->offsets, b->offsets, a->loads * sizeof *a->offsets) == 0;
}

static struct draft_recipe as_expression(enum recipe_kind kind, const struct place *place,
					 struct buffer *code)
{
	size_t start = code->size;
	expression_append_register(code, place->base, (int32_t)place->offsets[0], false);
	for (unsigned i = 1; i <= place->loads; i++) {
		expression_append_load(code);
		expression_append_sum(code, (int32_t)place->offsets[i]);
	}
	return (struct draft_recipe){ .kind = kind,
				      .expression = bytes_from(buffer_bytes(code), start) };
}

static struct draft_recipe cfa_recipe(const struct place *cfa, const struct arch *arch,
				      struct buffer *expressions)
{
	if (cfa->loads > 0)
		return as_expression(RECIPE_EXPRESSION, cfa, expressions);
	return (struct draft_recipe){ .kind = RECIPE_REGISTER,
				      .base = arch_slot_by_dwarf(arch, cfa->base),
				      .offset = (int32_t)cfa->offsets[0] };
}

static struct draft_recipe saved_recipe(const struct place *saved, const struct place *cfa,
					struct buffer *expressions)
{
	if (!differ_by_a_constant(saved, cfa))
		return as_expression(RECIPE_AT_EXPRESSION, saved, expressions);
	uint32_t distance = saved->offsets[cfa->loads] - cfa->offsets[cfa->loads];
	return (struct draft_recipe){ .kind = RECIPE_AT_CFA, .offset = (int32_t)distance };
}

enum exidx_outcome exidx_run(struct bytes opcodes, const struct arch *arch,
			     struct buffer *expressions, struct draft_rule *rule)
{
	struct machine m = { .code = cursor_over(opcodes, false), .vsp.base = SP };
	while (cursor_more(&m.code))
		if (!execute(&m, cursor_u8(&m.code)))
			return EXIDX_REFUSED;
	// With room for them all, no expression moves when the next is added.
	expressions->size = 0;
	if (m.code.failed ||
	    !buffer_reserve(expressions, (size_t)(CORE_REGISTERS + 1) * MAX_EXPRESSION_SIZE))
		return EXIDX_DAMAGED;

	bool pops_pc = m.popped >> PC & 1, pops_sp = m.popped >> SP & 1;
	*rule = (struct draft_rule){
		.source = SOURCE_EXIDX,
		.flags = pops_pc && pops_sp ? RULE_SIGNAL_FRAME : 0,
		.return_register = pops_pc ? arch->pc : arch->link,
		.cfa = cfa_recipe(&m.vsp, arch, expressions),
	};
	for (unsigned number = 0; number < CORE_REGISTERS; number++)
		if ((m.popped >> number & 1) && number != SP)
			draft_describe(rule, arch_slot_by_dwarf(arch, number),
				       saved_recipe(&m.saved[number], &m.vsp, expressions));
	return EXIDX_UNWINDS;
}
