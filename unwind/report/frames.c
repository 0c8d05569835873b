#include "unwind/report/frames.h"

#include "base/text.h"
#include "unwind/report/report.h"

#define WRITTEN_BITS 9

// Where a frame's JSON lies in the buffer, from the end of its number on.
struct written_frame {
	const struct frame *frame;
	size_t start;
	uint32_t size, sp_at;
};

static inline void text_or_null(struct json_writer *w, const char *key, struct bytes text)
{
	if (text.data)
		jw_text(w, key, text);
	else
		jw_null(w, key);
}

static void write_place(struct json_writer *w, const struct place *place,
			struct ownership *ownership, const struct module *module)
{
	text_or_null(w, "function", place->function);
	text_or_null(w, "file", place->file);
	jw_uint_if(w, "line", place->line != 0, place->line);
	if (ownership)
		jw_bool(w, "in_app", ownership_is_in_app(ownership, module, place));
}

// Without `ownership`, there is no crash, and nothing is said of whose the functions are.
static void write_symbol(struct json_writer *w, const struct symbol *symbol, uint64_t offset,
			 unsigned digits, struct ownership *ownership, const struct module *module)
{
	write_place(w, &symbol->place, ownership, module);
	jw_hex_if(w, "function_offset", symbol->place.function.data,
		  offset - symbol->function_start, digits);
	jw_array(w, "inlines");
	for (size_t i = 0; i < symbol->inline_count; i++) {
		jw_object(w, NULL);
		write_place(w, &symbol->inlines[i], ownership, module);
		jw_end_object(w);
	}
	jw_end_array(w);
}

void report_write_symbol(struct json_writer *w, const struct symbol *symbol, uint64_t offset,
			 unsigned digits)
{
	write_symbol(w, symbol, offset, digits, NULL, NULL);
}

static void write_registers(const struct frame_writer *f, const struct registers *registers)
{
	const struct arch *arch = f->snapshot->arch;
	jw_object(f->json, "registers");
	for (unsigned slot = 0; slot < arch->register_count; slot++)
		if (register_is_known(registers, slot))
			jw_hex(f->json, arch->registers[slot].name, registers->value[slot],
			       f->digits);
	jw_end_object(f->json);
}

static struct written_frame write_afresh(struct frame_writer *f, const struct frame *frame)
{
	struct json_writer *w = f->json;
	const struct module *module = frame->module;
	uint64_t address = frame_address(frame), offset = module ? address - module->base : 0;
	struct symbol symbol;
	frame_symbol(frame, &f->names, &symbol);

	size_t start = w->out->size;
	jw_hex(w, "pc", frame->pc, f->digits);
	size_t sp_at = w->out->size + strlen(",\"sp\":\"0x") - start;
	jw_hex_if(w, "sp", frame->has_sp, frame->sp, f->digits);
	jw_hex(w, "offset", address, f->digits);
	jw_string(w, "trust", method_trust(frame->method));
	jw_string(w, "unwound_by", method_name(frame->method));
	bool is_in_file = module && !module->is_generated;
	jw_string(w, "module", is_in_file ? text_base_name(module->path) : NULL);
	jw_hex_if(w, "module_offset", is_in_file, offset, f->digits);
	if (module_is_generated(module))
		jw_bool(w, "generated", true);
	write_symbol(w, &symbol, offset, f->digits, &f->ownership, module);
	jw_bool(w, "missing_symbols", !symbol.place.function.data);

	f->snapshot->arena->failed |= f->names.failed;
	arena_reset(&f->names);
	return (struct written_frame){ frame, start, (uint32_t)(w->out->size - start),
				       (uint32_t)sp_at };
}

static void write_again(const struct frame_writer *f, const struct written_frame *first,
			uint64_t sp)
{
	struct buffer *out = f->json->out;
	uint8_t *copy = buffer_reserve(out, first->size);
	if (!copy)
		return;
	memcpy(copy, out->data + first->start, first->size);
	out->size += first->size;
	text_hex_half(copy + first->sp_at + f->digits - TEXT_HEX_HALF_SIZE, (uint32_t)sp);
	if (f->digits > TEXT_HEX_HALF_SIZE)
		text_hex_half(copy + first->sp_at, (uint32_t)(sp >> 32));
}

static bool has_sp_of_usual_width(const struct frame_writer *f, const struct frame *frame)
{
	return frame->has_sp && frame->sp <= arch_address_mask(f->snapshot->arch);
}

static bool are_alike(const struct frame *a, const struct frame *b)
{
	return a && frames_are_at_one_place(a, b) && a->method == b->method;
}

size_t frames_write(struct frame_writer *f, const struct stack *stack,
		    const struct registers *registers, size_t limit)
{
	struct json_writer *w = f->json;
	size_t count = 0;
	for (; count < stack->count && f->written && !w->out->failed; count++) {
		const struct frame *frame = &stack->frames[count];
		struct written_frame *slot = &f->written[frame_hash(frame, WRITTEN_BITS)];
		struct written_frame written = *slot;
		bool is_usual = has_sp_of_usual_width(f, frame);
		struct jw_mark mark = jw_mark(w);
		jw_object(w, NULL);
		jw_uint(w, "frame", count);
		if (is_usual && are_alike(written.frame, frame))
			write_again(f, &written, frame->sp);
		else
			written = write_afresh(f, frame);
		if (registers && count == 0)
			write_registers(f, registers);
		jw_end_object(w);
		if (!jw_keep_within(w, mark, limit))
			break;
		if (is_usual)
			*slot = written;
	}
	return count;
}

void frame_writer_init(struct frame_writer *f, struct json_writer *json,
		       const struct snapshot *snapshot, const struct grouping_rules *rules,
		       const struct calls *calls)
{
	*f = (struct frame_writer){
		.json = json,
		.snapshot = snapshot,
		.written = arena_array(snapshot->arena, 1 << WRITTEN_BITS, sizeof *f->written),
		.digits = 2 * snapshot->arch->word_size,
	};
	ownership_init(&f->ownership, snapshot, rules, calls);
}

void frame_writer_deinit(struct frame_writer *f)
{
	ownership_deinit(&f->ownership);
	arena_deinit(&f->names);
}
