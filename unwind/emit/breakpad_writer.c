// A module as a Breakpad symbol file: its ids, files, functions, inlined calls and lines.
#include "unwind/emit/emit.h"

#include "base/interner.h"
#include "base/text.h"
#include "unwind/breakpad/sym_words.h"
#include "unwind/emit/breakpad_cfi.h"
#include "unwind/emit/postfix.h"
#include "unwind/include/serving.h"

#include <ctype.h>

// Names that records refer to by number. They are listed first, so the records wait.
struct numbered {
	const char *keyword;
	struct interner seen; // by the index's numbers
	struct buffer text;
};

// A place, by the numbers of its strings.
struct mention {
	uint64_t function, file;
	uint32_t line;
};

// One unbroken range of an inlined call.
struct call {
	uint32_t start, end, depth;
	struct mention from; // the callee's name, and the place of the call
};

struct line {
	uint32_t start, end;
	struct mention place;
};

struct writer {
	struct emission *emission;
	const struct index *index;
	struct numbered files, origins;
	struct buffer functions, publics;

	// Of the function at hand.
	struct arena names;
	VECTOR(struct line) lines;
	VECTOR(struct call) calls; // each after the one that it lies in
	size_t open[MAX_INLINES], open_count;
};

// A name runs to the end of its line. Readers want UTF-8, and something to be there.
static void put_last_field(struct buffer *out, struct bytes name)
{
	while (name.size > 0 && name.data[0] == ' ')
		name = bytes_from(name, 1);
	text_append_printable(out, name.size ? name : bytes_of_string("<name omitted>"));
	buffer_byte(out, '\n');
}

static uint32_t number_of(struct writer *w, struct numbered *list, uint64_t string)
{
	size_t known = interned_count(&list->seen);
	uint32_t number = intern_u64(&list->seen, string);
	if (number == known) {
		buffer_printf(&list->text, "%s %u ", list->keyword, number);
		put_last_field(&list->text, index_name(w->index, string, &w->names));
	}
	return number;
}

static bool is_same_line(struct mention a, struct mention b)
{
	return a.file == b.file && a.line == b.line;
}

// `calls` run innermost first.
static void gather_calls(struct writer *w, const struct mention *calls, size_t count,
			 uint32_t start, uint32_t end)
{
	for (uint32_t depth = 0; depth < count; depth++) {
		struct mention from = calls[count - 1 - depth];
		if (depth < w->open_count) {
			struct call *open = &w->calls.items[w->open[depth]];
			if (open->from.function == from.function &&
			    is_same_line(open->from, from)) {
				open->end = end;
				continue;
			}
		}
		w->open_count = depth;
		if (!vector_push(&w->calls, (struct call){ start, end, depth, from }))
			return;
		w->open[w->open_count++] = w->calls.count - 1;
	}
	w->open_count = count;
}

static void gather_line(struct writer *w, struct mention place, uint32_t start, uint32_t end)
{
	struct line *last = w->lines.count ? vector_last(&w->lines) : NULL;
	if (w->lines.count && last->end == start && is_same_line(last->place, place))
		last->end = end;
	else if (place.file || place.line)
		vector_push(&w->lines, (struct line){ start, end, place });
}

static void gather(struct writer *w, uint32_t start, uint32_t end)
{
	w->lines.count = w->calls.count = w->open_count = 0;
	for (uint32_t next; start < end; start = next) {
		next = (uint32_t)min_u64(index_location_end(w->index, start), end);
		struct site site = index_site(w->index, start);
		gather_line(w, (struct mention){ 0, site.file, (uint32_t)site.line }, start, next);
		struct mention calls[MAX_INLINES];
		size_t count = 0;
		while (site.call != 0) {
			uint64_t callee = index_leave_call(w->index, &site);
			// Too deep a nest loses its outer calls, but not its place in the function.
			if (count < MAX_INLINES)
				calls[count++].function = callee;
			calls[count - 1].file = site.file;
			calls[count - 1].line = (uint32_t)site.line;
		}
		gather_calls(w, calls, count, start, next);
	}
}

static void put_function(struct writer *w, struct bytes name, uint32_t start, uint32_t end)
{
	// A PUBLIC record has no size and lasts until the next, so it will do only with no gap.
	if (w->lines.count == 0 && w->calls.count == 0 && index_function(w->index, end)) {
		buffer_printf(&w->publics, "PUBLIC %x 0 ", start);
		put_last_field(&w->publics, name);
		return;
	}
	struct buffer *out = &w->functions;
	buffer_printf(out, "FUNC %x %x 0 ", start, end - start);
	put_last_field(out, name);
	vector_each(call, &w->calls)
		buffer_printf(out, "INLINE %u %u %u %u %x %x\n", call->depth, call->from.line,
			      number_of(w, &w->files, call->from.file),
			      number_of(w, &w->origins, call->from.function), call->start,
			      call->end - call->start);
	vector_each(line, &w->lines)
		buffer_printf(out, "%x %x %u %u\n", line->start, line->end - line->start,
			      line->place.line, number_of(w, &w->files, line->place.file));
}

// A function's last line runs on over the padding after it, which has no rule and is no loss.
static void count_homeless_lines(struct writer *w)
{
	vector_each(line, &w->lines)
		w->emission->homeless_lines += index_rule(w->index, line->start) != NULL;
}

// A signal trampoline is looked up just before its start, like any return address. Its rule begins
// early for that reason, and in a Breakpad file so must its name.
static uint32_t lead_in(const struct index *index, uint32_t start)
{
	uint32_t step = index->arch->call_step, early = start - step;
	const struct rule *rule = start >= step ? index_rule(index, early) : NULL;
	bool is_free = rule && !index_function(index, early) && !index_function(index, start - 1);
	return is_free && (rule->flags & RULE_SIGNAL_FRAME) && rule == index_rule(index, start)
		       ? step
		       : 0;
}

static void put_functions(struct writer *w)
{
	const struct index *index = w->index;
	for (uint32_t start = index->header->code_start, end; start < index->header->code_end;
	     start = end) {
		const struct index_function *function = index_function(index, start);
		end = (uint32_t)min_u64(address_map_next(&index->functions, start),
					function ? function->end : index->header->code_end);
		gather(w, start, end);
		if (function)
			put_function(w, index_name(index, function->name, &w->names),
				     start - lead_in(index, start), end);
		else
			count_homeless_lines(w);
		w->functions.failed |= w->names.failed;
		arena_deinit(&w->names);
	}
}

static void put_header(struct buffer *out, const struct index *index, const char *name)
{
	struct bytes soname = index_string(index, index->header->soname);
	buffer_printf(out, "MODULE Linux %s %s ", breakpad_cpu_name(index->arch),
		      index->identity.debug_id);
	put_last_field(out, soname.data ? soname : bytes_of_string(name));
	if (!index->identity.code_id)
		return;
	buffer_text(out, "INFO CODE_ID ");
	for (const char *digit = index->identity.code_id; *digit; digit++)
		buffer_byte(out, (uint8_t)toupper((uint8_t)*digit));
	buffer_byte(out, '\n');
}

// A tab may part its words, and must not be spelled out as one in a name is.
static void copy_record(struct buffer *out, struct bytes line, size_t words_before_name)
{
	for (size_t i = 0; i < words_before_name && line.size > 0; i++) {
		text_append_printable(out, take_word(&line));
		buffer_text(out, line.size > 0 ? " " : "");
	}
	text_append_printable(out, skip_spaces(line));
	buffer_byte(out, '\n');
}

static void copy_header(struct buffer *out, struct bytes model)
{
	model = text_unmarked(model);
	copy_record(out, take_filled_line(&model), 4);
	for (struct bytes line; line = take_filled_line(&model), bytes_start_with(line, "INFO ");)
		if (bytes_start_with(line, "INFO CODE_ID "))
			copy_record(out, line, 3);
}

static void hand_over(struct buffer *out, struct buffer *part)
{
	buffer_append(out, part->data, part->size);
	out->failed |= part->failed;
	buffer_deinit(part);
}

bool emit_breakpad(struct emission *emission, const char *name, struct error *err)
{
	const struct index *index = emission->index;
	if (!index->arch)
		return error_set(err, ERR_UNSUPPORTED, "Breakpad files are written for %s only",
				 arch_names);
	if (!index->identity.debug_id)
		return error_set(err, ERR_INVALID,
				 "a Breakpad file needs the module's id, and this has neither a "
				 "build id nor code to make one from; link it with --build-id");
	struct writer w = { .emission = emission,
			    .index = index,
			    .files.keyword = "FILE",
			    .origins.keyword = "INLINE_ORIGIN" };
	struct buffer *out = &emission->file;
	if (emission->model.size > 0)
		copy_header(out, emission->model);
	else
		put_header(out, index, name);
	put_functions(&w);
	hand_over(out, &w.files.text);
	hand_over(out, &w.origins.text);
	hand_over(out, &w.functions);
	hand_over(out, &w.publics);
	breakpad_write_cfi(emission);

	bool failed = out->failed || w.files.seen.failed || w.origins.seen.failed ||
		      w.lines.failed || w.calls.failed;
	interner_deinit(&w.files.seen);
	interner_deinit(&w.origins.seen);
	vector_deinit(&w.lines);
	vector_deinit(&w.calls);
	return !failed || error_no_memory(err);
}

bool unspool_write_breakpad(const struct index *index, const char *name, struct bytes model,
			    struct buffer *out, struct error *err)
{
	struct emission emission = { .index = index, .model = model, .file = *out };
	bool ok = emit_breakpad(&emission, name, err);
	*out = emission.file;
	vector_deinit(&emission.omissions);
	return ok;
}
