// STACK CFI: a function's first rule, and the amendments to it.
#include "unwind/breakpad/sym_rules.h"

#include "unwind/breakpad/sym_words.h"

#define IGNORED_COLUMN COLUMN_COUNT // a register that no walk needs
#define LONGEST_REALIGNMENT 24	    // bytes of code

struct row {
	uint64_t described; // a bit for each column
	struct draft_recipe columns[COLUMN_COUNT];
	unsigned return_flags; // what the return address's expression implies of the rule
	bool is_doubtful;
};

static bool ends_column(struct bytes word)
{
	return word.size == 0 || word.data[word.size - 1] == ':';
}

static unsigned column_of(const struct formula_machine *m, struct bytes name)
{
	if (word_is(name, ".cfa"))
		return COLUMN_CFA;
	if (word_is(name, ".ra"))
		return COLUMN_RETURN;
	unsigned slot = formula_slot(m, name);
	return slot == NO_REGISTER ? IGNORED_COLUMN : slot;
}

// Runs words up to the next column's name, and returns that.
static struct bytes run_expression(struct formula_machine *m, struct bytes *text)
{
	struct bytes word;
	formula_reset(m);
	while (!ends_column(word = take_word(text))) {
		if (formula_run(m, word))
			continue;
		unsigned column = column_of(m, word);
		struct sum value = { .base = column == COLUMN_CFA     ? BASE_CFA
					     : column < MAX_REGISTERS ? column
								      : BASE_UNKNOWN };
		formula_push(m, value, word);
	}
	return word;
}

// The format has no word for a first frame or a signal's, so writers say what gives a plain reader
// the right result: a return address of zero, or one that is ahead by as much as it will step back.
static unsigned read_return_idiom(const struct arch *arch, struct sum *value)
{
	if (value->base == BASE_ZERO && value->offset == 0)
		return RULE_OUTERMOST;
	if (value->base < FIRST_OPERATION || value->offset != arch->call_step)
		return 0;
	value->offset = 0;
	return RULE_SIGNAL_FRAME;
}

// Takes what is sound of the text, and returns whether all of it was.
static bool amend(struct sym_compiler *c, struct row *row, struct bytes text)
{
	struct formula_machine *m = &c->machine;
	struct bytes name = run_expression(m, &text);
	bool is_sound = m->depth == 0 && !m->failed;
	while (name.size > 0) {
		unsigned column = column_of(m, bytes_without_suffix(name, ":"));
		name = run_expression(m, &text);
		struct sum value = formula_pop(m).value, cfa = { .base = BASE_CFA };
		if (m->failed || m->depth > 0) {
			value.base = BASE_UNKNOWN;
			is_sound = false;
		}
		if (column == IGNORED_COLUMN)
			continue;
		if (column == COLUMN_RETURN)
			row->return_flags = read_return_idiom(m->arch, &value);
		row->columns[column] = formula_recipe(m, value, column == COLUMN_CFA ? NULL : &cfa,
						      &c->code[column]);
		row->described |= SLOT(column);
		if (value.base == column && column < MAX_REGISTERS && value.offset == 0)
			row->described &= ~SLOT(column);
	}
	return is_sound;
}

// Gives the return address the slot that DWARF would have: the link register's, unless the caller
// has a value of its own for that, as one that a signal interrupted does.
static void describe_return(const struct arch *arch, const struct row *row, struct draft_rule *rule)
{
	const struct draft_recipe *recipe = &row->columns[COLUMN_RETURN];
	bool has_recipe = row->described & SLOT(COLUMN_RETURN);
	rule->return_register = arch->pc;
	if (row->described & SLOT(arch->pc))
		return;
	// To name the link register is to mean whatever is recovered of it.
	has_recipe &= recipe->kind != RECIPE_REGISTER || recipe->base != arch->link ||
		      recipe->offset != 0;
	if (arch->link != NO_REGISTER && (!has_recipe || !(row->described & SLOT(arch->link)) ||
					  recipes_agree(recipe, &row->columns[arch->link])))
		rule->return_register = arch->link;
	if (has_recipe)
		draft_describe(rule, rule->return_register, *recipe);
	// To say that there is no return address, Mozilla's dump_syms leaves it out.
	if (!has_recipe && arch->link == NO_REGISTER && !row->is_doubtful)
		rule->flags |= RULE_OUTERMOST;
}

// To realign the stack, x86 code holds the CFA in a scratch register for a few instructions. DWARF
// then goes on to expressions, which dump_syms drops, and so its row runs on over the whole body.
static bool has_lost_expressions(const struct arch *arch, const struct row *row, uint64_t size)
{
	const struct draft_recipe *cfa = &row->columns[COLUMN_CFA];
	return arch->link == NO_REGISTER && size > LONGEST_REALIGNMENT &&
	       cfa->kind == RECIPE_REGISTER && cfa->offset == 0 && cfa->base != arch->sp &&
	       cfa->base != arch->fp && !(row->described & SLOT(arch->fp));
}

static void add_row(struct sym_compiler *c, struct row *row, uint64_t start, uint64_t end)
{
	const struct arch *arch = c->table->arch;
	const struct draft_recipe *cfa = &row->columns[COLUMN_CFA];
	if (!(row->described & SLOT(COLUMN_CFA)) || cfa->kind == RECIPE_UNKNOWN || start == end)
		return;
	if (c->reader.file->origin == SYM_FROM_ELF &&
	    has_lost_expressions(arch, row, end - start)) {
		row->is_doubtful = true;
		return;
	}
	struct draft_rule rule = { SOURCE_BREAKPAD, row->return_flags, .cfa = *cfa };
	each_slot(slot, row->described & (SLOT(MAX_REGISTERS) - 1))
		draft_describe(&rule, (unsigned)slot, row->columns[slot]);
	describe_return(arch, row, &rule);

	// Only in a signal frame are both sp and pc fetched from a saved context.
	if (cfa->kind == RECIPE_AT_EXPRESSION &&
	    rule.saved[rule.return_register].kind == RECIPE_AT_EXPRESSION)
		rule.flags |= RULE_SIGNAL_FRAME;
	if (c->reader.file->origin != SYM_FROM_ELF)
		rule.flags |= RULE_ROUGH;
	if (row->is_doubtful)
		rule.flags |= RULE_DOUBTFUL;
	sym_add_row(c, start, end, &rule);
}

// A last line with no ending may have lost some of its words, and be sound for all that.
static bool may_be_cut(const struct sym_reader *reader)
{
	return reader->rest.size == 0 && reader->file->ends_mid_line;
}

// For arm64 Windows, dump_syms 2.3 gives wrong sizes, and never moves the CFA to the frame pointer.
static bool is_from_arm_pe(const struct sym_compiler *c)
{
	return c->reader.file->origin == SYM_FROM_PE && c->table->arch->link != NO_REGISTER;
}

static uint64_t size_of_function(const struct sym_compiler *c, const struct sym_record *init)
{
	const struct elf_symbol *name = is_from_arm_pe(c) && init->address <= UINT32_MAX
						? elf_symbol_at(c->names, (uint32_t)init->address)
						: NULL;
	return name && name->sized ? name->end - name->start : init->size;
}

// There, a function that saves a frame record points at it, and may then move sp as it likes.
static void anchor_at_record(const struct arch *arch, struct row *row)
{
	const struct draft_recipe *fp = &row->columns[arch->fp], *link = &row->columns[arch->link];
	struct draft_recipe *cfa = &row->columns[COLUMN_CFA];
	if (cfa->kind == RECIPE_REGISTER && cfa->base == arch->sp && fp->kind == RECIPE_AT_CFA &&
	    link->kind == RECIPE_AT_CFA &&
	    (uint64_t)link->offset - (uint64_t)fp->offset == arch->register_size)
		*cfa = (struct draft_recipe){ RECIPE_REGISTER, arch->fp,
					      .offset = (int64_t) - (uint64_t)fp->offset };
}

void sym_compile_cfi(struct sym_compiler *c, const struct sym_record *init)
{
	struct sym_reader *reader = &c->reader;
	struct row row = { 0 };
	uint64_t at = init->address, end = add_saturating(at, size_of_function(c, init));
	for (struct sym_record r = *init;;) {
		bool is_in_order = r.address >= at;
		if (is_in_order) {
			add_row(c, &row, at, r.address);
			at = r.address;
		}
		if (c->table->budget == 0)
			return;
		if (!is_in_order || !amend(c, &row, r.text)) {
			sym_reject(reader);
			row.is_doubtful = true;
		}
		row.is_doubtful |= may_be_cut(reader);
		reader->line_number += skip_blank_lines(&reader->rest);

		// The caller will read what is not ours, and count it if it is unsound.
		struct sym_reader ahead = *reader;
		struct sym_damage passed = { 0 };
		ahead.damage = &passed;
		bool has_more = sym_next(&ahead, SYM_STACK, &r);
		row.is_doubtful |= passed.count > 0;
		if (!has_more || r.kind != SYM_CFI || r.address >= end || r.address < init->address)
			break;
		row.is_doubtful |= ahead.line_number > reader->line_number + 1;
		if (passed.count > 0)
			sym_next(reader, SYM_STACK, &r);
		reader->rest = ahead.rest;
		reader->line_number = ahead.line_number;
	}
	if (is_from_arm_pe(c))
		anchor_at_record(c->table->arch, &row);
	add_row(c, &row, at, end);
}
