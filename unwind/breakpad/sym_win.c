// STACK WIN: the frames of 32-bit Windows, as a PDB describes them.
#include "unwind/breakpad/sym_rules.h"

#include "unwind/breakpad/sym_words.h"

#define MAX_VARIABLES 32

struct program {
	struct formula_machine *machine;
	struct sum registers[MAX_REGISTERS]; // the caller's, in terms of the callee's
	struct variable {
		struct bytes name;
		struct sum value;
	} variables[MAX_VARIABLES];
	size_t variable_count;
	struct sum return_address_at; // by the record's sizes
};

static struct sum constant(uint64_t value)
{
	return (struct sum){ BASE_ZERO, value };
}

static struct sum plus(struct sum sum, uint64_t addend)
{
	return (struct sum){ sum.base, sum.offset + addend };
}

// Where a name's value is kept, or NULL if there is no room for another.
static struct sum *place_of(struct program *program, struct bytes name)
{
	unsigned slot = formula_slot(program->machine, name);
	if (slot != NO_REGISTER)
		return &program->registers[slot];
	struct variable *v = program->variables, *end = v + program->variable_count;
	while (v < end && !bytes_equal(v->name, name))
		v++;
	if (v == end) {
		if (program->variable_count == MAX_VARIABLES)
			return NULL;
		program->variable_count++;
		*v = (struct variable){ name, { .base = BASE_UNKNOWN } };
	}
	return &v->value;
}

static void assign(struct program *program, struct bytes name, struct sum value)
{
	struct sum *place = name.size > 0 ? place_of(program, name) : NULL;
	if (place)
		*place = value;
	else
		program->machine->failed = true;
}

static void define(struct program *program, const char *name, struct sum value)
{
	assign(program, bytes_of_string(name), value);
}

static void run_word(struct program *program, struct bytes word)
{
	struct formula_machine *m = program->machine;
	if (bytes_start_with(word, "=")) { // some compilers leave out the space after it
		struct sum value = formula_pop(m).value;
		assign(program, formula_pop(m).name, value);
		word = bytes_from(word, 1);
	}
	if (word.size > 0 && !formula_run(m, word)) {
		const struct sum *place = place_of(program, word);
		formula_push(m, place ? *place : (struct sum){ .base = BASE_UNKNOWN }, word);
	}
}

static void run_program(struct program *program, const struct sym_record *r)
{
	const struct arch *arch = program->machine->arch;
	// Once sp has been aligned there is no counting back from it, and the frame has a record.
	bool aligns = r->text.size > 0 && memchr(r->text.data, '@', r->text.size);
	struct sum search =
		aligns ? (struct sum){ arch->fp, arch->register_size } : program->return_address_at;
	define(program, ".raSearch", search);
	define(program, ".raSearchStart", search);
	define(program, ".cbCalleeParams", (struct sum){ .base = BASE_ARGUMENTS });
	define(program, ".cbParams", constant(r->arguments_size));
	define(program, ".cbSavedRegs", constant(r->win.saved_size));
	define(program, ".cbLocals", constant(r->win.locals_size));
	for (struct bytes text = r->text, word; (word = take_word(&text)).size > 0;)
		run_word(program, word);
}

// With no program, the sizes say all. A function that uses the frame register as any other saves
// it second from the top of its saved registers.
static void follow_sizes(struct program *program, const struct sym_record *r)
{
	struct formula_machine *m = program->machine;
	const struct arch *arch = m->arch;
	uint64_t word = arch->register_size;
	struct sum at = program->return_address_at;
	program->registers[arch->pc] = formula_load(m, at);
	program->registers[arch->sp] = plus(at, word);
	if (r->win.uses_frame_register)
		program->registers[arch->fp] =
			formula_load(m, plus(at, -(r->win.locals_size + 2 * word)));
}

void sym_compile_win(struct sym_compiler *c, const struct sym_record *record)
{
	struct formula_machine *m = &c->machine;
	const struct arch *arch = m->arch;
	struct program program = { .machine = m };
	formula_reset(m);
	for (unsigned slot = 0; slot < arch->register_count; slot++)
		program.registers[slot].base = slot;
	program.return_address_at =
		formula_add(m, (struct sum){ .base = arch->sp },
			    (struct sum){ BASE_ARGUMENTS, (uint64_t)record->win.locals_size +
								  record->win.saved_size });
	(record->win.has_program ? run_program : follow_sizes)(&program, record);
	struct sum cfa = program.registers[arch->sp];
	if (m->failed || m->depth > 0) {
		sym_reject(&c->reader);
		return;
	}
	if (program.registers[arch->pc].base == arch->pc || (cfa.base == arch->sp && !cfa.offset))
		return; // it does not say where the caller is

	struct draft_rule rule = {
		.source = SOURCE_BREAKPAD,
		.flags = RULE_ROUGH |
			 (cfa.base == program.return_address_at.base ? RULE_SEARCHES : 0),
		.return_register = arch->pc,
		.cfa = formula_recipe(m, cfa, NULL, &c->code[COLUMN_CFA]),
	};
	for (unsigned slot = 0; slot < arch->register_count; slot++) {
		struct sum value = program.registers[slot];
		if (slot != arch->sp && (value.base != slot || value.offset != 0))
			draft_describe(&rule, slot, formula_recipe(m, value, &cfa, &c->code[slot]));
	}
	sym_add_row(c, record->address, add_saturating(record->address, record->size), &rule);
}
