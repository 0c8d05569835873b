#include "unwind/tables/cfi.h"

#include "unwind/tables/cfi_program.h"
#include "unwind/tables/cfi_search.h"

#define MAX_FUNCTION_ALIGNMENT 64

struct reader {
	struct cfi_section section;
	// FDEs come in runs that share a CIE, so the last one read is all that is kept.
	uint64_t cie_offset;
	struct cie cie;
	uint64_t discarded_end; // of the run of FDEs that began at address 0; 0 outside one
	rule_stack remembered;
	size_t damaged;
};

static struct reader reader_of(struct rule_table *table, const struct table_bytes *bytes,
			       enum rule_source source)
{
	return (struct reader){ cfi_section_of(table, bytes, source), .cie_offset = NO_CIE };
}

static void finish(struct reader *r)
{
	struct rule_table *table = r->section.table;
	if (r->damaged)
		warn(table->warnings, ".%s has damaged entries (%zu), which were passed over",
		     rule_source_name(r->section.source), r->damaged);
	table->rows.failed |= r->remembered.failed;
	vector_deinit(&r->remembered);
}

static bool read_fde(struct reader *r, const struct cfi_entry *entry, struct fde *fde)
{
	const struct cfi_section *section = &r->section;
	if (entry->cie_offset != r->cie_offset) {
		r->cie_offset = NO_CIE;
		if (!cfi_read_cie(section->bytes, section->source, entry->cie_offset,
				  section->table->arch->word_size, &r->cie))
			return false;
		r->cie_offset = entry->cie_offset;
	}
	return cfi_read_fde(section, &r->cie, entry->body, fde);
}

static bool is_in_code(const struct reader *r, const struct fde *fde)
{
	return code_span(&r->section.table->code, fde->start, fde->end, &(struct span){ 0 });
}

// gold puts a discarded section at address 0, with its functions at their offsets, where they may
// reach real code. They show as a run that starts at 0 and has only padding between its members.
static bool seems_discarded(struct reader *r, const struct fde *fde)
{
	bool follows = r->discarded_end && fde->start - r->discarded_end < MAX_FUNCTION_ALIGNMENT;
	r->discarded_end = fde->start == 0 || follows ? fde->end : 0;
	return r->discarded_end != 0;
}

static void compile_fde(struct reader *r, const struct fde *fde)
{
	bool is_doubtful = seems_discarded(r, fde);
	if (!is_in_code(r, fde))
		return;
	rule_table_begin_function(r->section.table, fde->end - fde->start, is_doubtful);
	r->damaged += !cfi_run(&r->section, &r->cie, fde, &r->remembered);
}

void cfi_compile(struct rule_table *table, const struct table_bytes *section,
		 enum rule_source source)
{
	struct reader r = reader_of(table, section, source);
	struct cursor c = cursor_over(section->contents, section->big_endian);
	while (cursor_more(&c) && table->budget > 0) {
		struct cfi_entry entry = cfi_read_entry(&c, source);
		struct fde fde;
		if (entry.is_terminator && section->end_is_unknown)
			break;
		if (entry.is_terminator || entry.cie_offset == NO_CIE)
			r.discarded_end = 0; // another object file begins
		else if (read_fde(&r, &entry, &fde))
			compile_fde(&r, &fde);
		else
			r.damaged++;
	}
	finish(&r);
	if (c.failed && !section->end_is_unknown)
		warn(table->warnings, ".%s cannot be read past byte %zu", rule_source_name(source),
		     c.pos);
}

void cfi_compile_segment(struct rule_table *table, const struct table_bytes *segment)
{
	struct reader r = reader_of(table, segment, SOURCE_EH_FRAME);
	struct cfi_entry entry;
	for (size_t offset = 0; table->budget > 0 &&
				cfi_search_fde(segment, table->arch->word_size, &offset, &entry);) {
		// Only a true FDE's length is trusted, or a chance match could hide real ones.
		struct fde fde;
		bool is_true = read_fde(&r, &entry, &fde) && is_in_code(&r, &fde);
		if (is_true)
			compile_fde(&r, &fde);
		offset = is_true ? entry.body.size : offset + 1;
	}
	finish(&r);
}

void cfi_compile_function(struct rule_table *table, const struct table_bytes *cie,
			  const struct table_bytes *fde, enum rule_source source)
{
	struct reader r = reader_of(table, fde, source);
	struct cursor c = cursor_over(fde->contents, fde->big_endian);
	struct fde function;
	if (cfi_read_cie(cie, source, 0, table->arch->word_size, &r.cie) &&
	    cfi_read_fde(&r.section, &r.cie, cfi_read_entry(&c, source).body, &function))
		compile_fde(&r, &function);
	else
		r.damaged++;
	finish(&r);
}

bool cfi_is_in_segment(const struct table_bytes *segment, unsigned word_size)
{
	return cfi_search_fde(segment, word_size, &(size_t){ 0 }, &(struct cfi_entry){ 0 });
}

bool cfi_starts_section(const struct table_bytes *bytes, enum rule_source source,
			unsigned word_size)
{
	return cfi_is_likely_cie(bytes, source, 0, word_size);
}

bool cfi_locate_eh_frame(const struct table_bytes *header, unsigned word_size, uint64_t *address)
{
	*address = cfi_read_header(header, word_size);
	return *address != 0;
}
