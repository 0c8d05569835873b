#include "unwind/breakpad/sym_reader.h"

#include "unwind/breakpad/sym_words.h"

// Like a cursor, this remembers failure: read every field, then test once.
struct fields {
	struct bytes rest;
	bool failed;
};

static uint64_t number(struct fields *f, unsigned radix, uint64_t limit)
{
	uint64_t value;
	f->failed |= !word_to_number(take_word(&f->rest), radix, &value) || value > limit;
	return value;
}

static uint64_t hex64(struct fields *f)
{
	return number(f, 16, UINT64_MAX);
}

static uint32_t hex32(struct fields *f)
{
	return (uint32_t)number(f, 16, UINT32_MAX);
}

static uint32_t decimal(struct fields *f)
{
	return (uint32_t)number(f, 10, UINT32_MAX);
}

// Some tools print a line that is not known as a negative one.
static uint32_t source_line(struct fields *f)
{
	f->rest = skip_spaces(f->rest);
	bool is_negative = bytes_start_with(f->rest, "-");
	f->rest = bytes_from(f->rest, is_negative);
	uint32_t line = decimal(f);
	return is_negative ? 0 : line;
}

static struct bytes remainder_of(struct fields *f)
{
	struct bytes text = skip_spaces(f->rest);
	f->failed |= text.size > 0 && memchr(text.data, 0, text.size);
	f->rest = (struct bytes){ 0 };
	return text;
}

static size_t count_words(struct bytes text)
{
	size_t count = 0;
	while (take_word(&text).size > 0)
		count++;
	return count;
}

bool sym_take_range(struct bytes *ranges, uint64_t *address, uint64_t *size)
{
	return word_to_number(take_word(ranges), 16, address) &&
	       word_to_number(take_word(ranges), 16, size);
}

// The first form had a file's number, or -1, before the name.
static void read_origin(struct fields *f, struct sym_record *r)
{
	r->origin = decimal(f);
	struct fields old = *f;
	source_line(&old);
	r->text = remainder_of(!old.failed && old.rest.size > 0 ? &old : f);
	f->rest = (struct bytes){ 0 };
}

static void read_inline(struct fields *f, struct sym_record *r)
{
	r->has_file = count_words(f->rest) % 2 == 0;
	r->depth = decimal(f);
	r->line = source_line(f);
	r->file = r->has_file ? decimal(f) : 0;
	r->origin = decimal(f);
	r->text = f->rest;
	do
		f->failed |= !sym_take_range(&f->rest, &r->address, &r->size);
	while (f->rest.size > 0 && !f->failed);
}

static void read_win(struct fields *f, struct sym_record *r)
{
	r->win.type = hex32(f);
	r->address = hex64(f);
	r->size = hex64(f);
	hex32(f); // the sizes of the prologue
	hex32(f); // and the epilogue
	r->arguments_size = hex32(f);
	r->win.saved_size = hex32(f);
	r->win.locals_size = hex32(f);
	hex32(f); // the most that it pushes
	r->win.has_program = hex32(f) != 0;
	if (r->win.has_program)
		r->text = remainder_of(f);
	else
		r->win.uses_frame_register = hex32(f) != 0;
}

static bool read_record(struct bytes line, struct sym_record *r)
{
	struct fields f = { line, false };
	switch (r->kind) {
	case SYM_FILE:
		r->file = decimal(&f);
		r->text = remainder_of(&f);
		break;
	case SYM_FUNC:
	case SYM_PUBLIC:
		take_keyword(&f.rest, "m"); // other names share the address
		r->address = hex64(&f);
		r->size = r->kind == SYM_FUNC ? hex64(&f) : 0;
		r->arguments_size = hex32(&f);
		r->text = remainder_of(&f);
		break;
	case SYM_LINE:
		r->address = hex64(&f);
		r->size = hex64(&f);
		r->line = source_line(&f);
		r->file = decimal(&f);
		break;
	case SYM_INLINE_ORIGIN:
		read_origin(&f, r);
		break;
	case SYM_INLINE:
		read_inline(&f, r);
		break;
	case SYM_CFI_INIT:
	case SYM_CFI:
		r->address = hex64(&f);
		r->size = r->kind == SYM_CFI_INIT ? hex64(&f) : 0;
		r->text = remainder_of(&f);
		break;
	case SYM_WIN:
		read_win(&f, r);
		break;
	default:
		return false;
	}
	return !f.failed && f.rest.size == 0;
}

// Takes the line's keywords. Returns 0 for a line that says nothing to us.
static unsigned take_kind(struct bytes *line)
{
	if (line->size == 0)
		return 0;
	// Most of a file is these, and no keyword starts with such a digit.
	if (line->data[0] != 'F' && hex_digit(line->data[0]) >= 0)
		return SYM_LINE;
	struct bytes rest = *line, word = take_word(line);
	if (word_is(word, "STACK") && take_keyword(line, "CFI"))
		return take_keyword(line, "INIT") ? SYM_CFI_INIT : SYM_CFI;
	if (word_is(word, "STACK"))
		return take_keyword(line, "WIN") ? SYM_WIN : SYM_UNKNOWN;
	if (word_is(word, "INLINE"))
		return SYM_INLINE;
	if (word_is(word, "INLINE_ORIGIN"))
		return SYM_INLINE_ORIGIN;
	if (word_is(word, "FUNC"))
		return SYM_FUNC;
	if (word_is(word, "PUBLIC"))
		return SYM_PUBLIC;
	if (word_is(word, "FILE"))
		return SYM_FILE;
	if (word_is(word, "INFO"))
		return 0;
	*line = rest;
	return word_to_number(word, 16, &(uint64_t){ 0 }) ? SYM_LINE : SYM_UNKNOWN;
}

void sym_reject(struct sym_reader *reader)
{
	struct sym_damage *damage = reader->damage;
	if (damage->count++ == 0 || reader->line_number < damage->first_line)
		damage->first_line = reader->line_number;
}

bool sym_next(struct sym_reader *reader, unsigned kinds, struct sym_record *record)
{
	while (reader->rest.size > 0) {
		struct bytes line = take_line(&reader->rest);
		reader->line_number++;
		unsigned kind = take_kind(&line);
		if (kind == SYM_UNKNOWN && bytes_start_with(line, "MODULE ")) {
			if (bytes_equal(line, reader->file->head))
				continue;
			// Files were joined, and what follows lies in some other module.
			reader->damage->has_second_module = true;
			reader->rest = (struct bytes){ 0 };
		} else if (kind & kinds) {
			*record = (struct sym_record){ .kind = kind };
			if (read_record(line, record))
				return true;
			sym_reject(reader);
		}
	}
	return false;
}

unsigned sym_survey(const struct sym_file *file, unsigned kinds)
{
	struct sym_damage damage = { 0 };
	struct sym_reader reader = sym_reader_over(file, &damage);
	unsigned seen = 0;
	for (struct sym_record record; seen != kinds && sym_next(&reader, kinds & ~seen, &record);)
		seen |= record.kind;
	return seen;
}
