// An INIT record covers an unbroken run within one function and gives its first rule. Each later
// rule is told as a difference.
#include "unwind/emit/breakpad_cfi.h"

#include "unwind/emit/postfix.h"

// Columns are registers' slots, and these two.
enum {
	CFA = MAX_REGISTERS,
	RETURN_ADDRESS,
	COLUMN_COUNT,
};

struct row {
	uint64_t described; // a bit for each column
	struct postfix columns[COLUMN_COUNT];
	bool is_lossy;
};

struct writer {
	struct emission *emission;
	const struct arch *arch;

	// The run being gathered, unless its extent is empty. Its size comes first, so its text
	// waits.
	struct piece extent;
	struct buffer text;
	struct row rows[2], *current, *next;
};

static const struct postfix undefined = { ".undef" };

static void describe(struct row *row, unsigned column, struct postfix postfix)
{
	row->described |= SLOT(column);
	row->columns[column] = postfix;
}

static bool describe_by_recipe(const struct writer *w, struct row *row, unsigned column,
			       const struct rule *rule, const struct recipe *recipe)
{
	row->described |= SLOT(column);
	return postfix_from_recipe(w->arch, w->emission->index->header->big_endian, rule, recipe,
				   &row->columns[column]);
}

// Returns NULL, or else why the rule cannot be expressed.
static const char *translate(const struct writer *w, const struct rule *rule, struct row *row)
{
	const struct arch *arch = w->arch;
	row->described = 0;
	row->is_lossy = false;
	// Readers stop at a null return address. At an undefined one they would start guessing.
	if (rule->flags & RULE_OUTERMOST) {
		describe(row, CFA, postfix_register(arch, arch->sp));
		describe(row, RETURN_ADDRESS, (struct postfix){ "0" });
		return NULL;
	}
	if (!describe_by_recipe(w, row, CFA, rule, &rule->cfa))
		return "postfix cannot compute the CFA";

	unsigned ra = rule->return_register;
	struct recipe in_place = { .kind = RECIPE_REGISTER, .base = (uint16_t)ra };
	// Nothing marks a signal frame, so readers will step back into a call that was never made.
	unsigned ahead = rule->flags & (RULE_SIGNAL_FRAME | RULE_INJECTED) ? arch->call_step : 0;
	if (!describe_by_recipe(w, row, RETURN_ADDRESS, rule, rule_recipe(rule, ra) ?: &in_place) ||
	    !postfix_add(&row->columns[RETURN_ADDRESS], ahead))
		return "postfix cannot compute the return address";

	// Readers take the CFA for the caller's sp, unless told otherwise.
	struct recipe from_cfa = { .kind = RECIPE_CFA, .offset = -arch->cfa_above_sp };
	const struct recipe *sp = rule_recipe(rule, arch->sp);
	if ((sp || arch->cfa_above_sp) &&
	    !describe_by_recipe(w, row, arch->sp, rule, sp ?: &from_cfa))
		return "postfix cannot compute the caller's sp";

	each_slot(slot, rule->flags & RULE_PARTIAL ? arch->preserved & ~SLOT(arch->fp) : 0)
		describe(row, slot, undefined);
	for (const struct recipe *saved = rule->saved; saved < rule->saved + rule->count; saved++) {
		unsigned slot = saved->target;
		if (slot >= arch->register_count || slot == ra || slot == arch->sp ||
		    describe_by_recipe(w, row, slot, rule, saved))
			continue;
		describe(row, slot, undefined);
		row->is_lossy |= saved->kind != RECIPE_UNDEFINED && saved->kind != RECIPE_UNKNOWN;
	}
	return NULL;
}

static void put_column(struct writer *w, unsigned column)
{
	bool was = w->current->described & SLOT(column), is = w->next->described & SLOT(column);
	const char *text = w->next->columns[column].text;
	if (was && is && strcmp(w->current->columns[column].text, text) == 0)
		return;
	struct postfix name = column == CFA		 ? (struct postfix){ ".cfa" }
			      : column == RETURN_ADDRESS ? (struct postfix){ ".ra" }
							 : postfix_register(w->arch, column);
	buffer_printf(&w->text, " %s: %s", name.text, is ? text : name.text);
}

static void end_run(struct writer *w)
{
	struct buffer *out = &w->emission->file;
	if (w->text.size > 0) {
		buffer_printf(out, "STACK CFI INIT %x %x", w->extent.start,
			      w->extent.end - w->extent.start);
		buffer_append(out, w->text.data, w->text.size);
	}
	w->text.size = 0;
	w->current->described = 0;
}

static void add_row(struct writer *w, struct piece piece)
{
	if (piece.start != w->extent.end || piece.function != w->extent.function)
		end_run(w);
	size_t line_start = w->text.size;
	if (line_start == 0)
		w->extent = piece;
	else
		buffer_printf(&w->text, "STACK CFI %x", piece.start);
	w->extent.end = piece.end;

	size_t rules_start = w->text.size;
	put_column(w, CFA);
	put_column(w, RETURN_ADDRESS);
	each_slot(slot, (w->current->described | w->next->described) & (SLOT(MAX_REGISTERS) - 1))
		put_column(w, slot);
	if (w->text.size > rules_start)
		buffer_byte(&w->text, '\n');
	else
		w->text.size = line_start;

	struct row *spare = w->current;
	w->current = w->next;
	w->next = spare;
}

// Where stacks begin, the walker goes by landmarks, whatever the tables say. Other readers have
// only the rules to go by.
static void heed_landmarks(const struct index *index, struct piece *piece)
{
	static const struct rule outermost = { .flags = RULE_OUTERMOST };
	const struct landmark *landmark = index_landmark(index, piece->start);
	uint64_t end = min_u64(piece->end, address_map_next(&index->landmarks, piece->start));
	piece->end = (uint32_t)min_u64(end, landmark ? landmark->end : end);
	const struct index_header *header = index->header;
	bool is_program = header->interpreter && !header->soname;
	if (landmark && (landmark->kind == LANDMARK_OUTERMOST ||
			 (landmark->kind == LANDMARK_ENTRY && is_program)))
		piece->rule = &outermost;
}

void breakpad_write_cfi(struct emission *emission)
{
	struct writer w = { .emission = emission, .arch = emission->index->arch };
	w.current = &w.rows[0];
	w.next = &w.rows[1];
	for (struct piece piece = { 0 }; piece_next(emission->index, &piece);) {
		heed_landmarks(emission->index, &piece);
		if (!piece.rule)
			continue;
		const char *reason = translate(&w, piece.rule, w.next);
		if (reason) {
			vector_push(&emission->omissions, (struct omission){ piece, reason });
			continue;
		}
		emission->row_count++;
		emission->lossy_rows += w.next->is_lossy;
		emission->signal_rows += (piece.rule->flags & RULE_SIGNAL_FRAME) != 0;
		add_row(&w, piece);
	}
	end_run(&w);
	emission->file.failed |= w.text.failed || emission->omissions.failed;
	buffer_deinit(&w.text);
}
