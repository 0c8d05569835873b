#include "unwind/code/code.h"

#include "unwind/objects/dynamic.h"

static void add_piece(struct module_code *code, uint64_t address, struct bytes contents)
{
	struct span span;
	if (code_span(&code->range, max_u64(address, code->range.start),
		      add_saturating(address, contents.size), &span)) {
		uint64_t start =
			round_up(code->range.base + span.start, code->arch->code_alignment);
		uint64_t end = max_u64(code->range.base + span.end, start);
		vector_push(&code->pieces,
			    (struct code_piece){
				    start, bytes_clip(contents, start - address, end - start) });
	}
}

static int by_address(const void *left, const void *right)
{
	const struct code_piece *a = left, *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(b->contents.size, a->contents.size);
}

// Such as ld-linux.so.2, ld64.so.1 and ld.so.1.
static bool is_loader(const char *soname)
{
	return soname && strncmp(soname, "ld", 2) == 0 && soname[2] && strchr("-.6", soname[2]);
}

void module_code_init(struct module_code *code, const struct object *object,
		      struct code_range range, const elf_symbol_list *symbols)
{
	*code = (struct module_code){ object, object->arch, range, .symbols = symbols };
	struct dynamic dynamic = dynamic_of(object);
	code->is_program = object->type == ET_EXEC || (dynamic.interpreter && !dynamic.soname);
	code->stands_alone = !dynamic.interpreter && !dynamic.soname;
	code->is_loader = is_loader(dynamic.soname);
	bool has_sections = false;
	for (size_t i = 0; i < object->section_count; i++) {
		const struct section *s = &object->sections[i];
		if ((s->flags & SHF_EXECINSTR) && (s->flags & SHF_ALLOC)) {
			add_piece(code, s->address, s->stored);
			has_sections = true;
		}
	}
	for (size_t i = 0; i < object->segment_count && !has_sections; i++) {
		const struct segment *s = &object->segments[i];
		if (s->type == PT_LOAD && (s->flags & PF_X))
			add_piece(code, s->address,
				  bytes_clip(object->file, s->offset, s->file_size));
	}

	// Headers may name the same bytes many times over.
	vector_sort(&code->pieces, by_address);
	size_t kept = 0, allowance = object->file.size;
	uint64_t covered = 0;
	vector_each(piece, &code->pieces) {
		if (piece->address < covered || piece->contents.size > allowance)
			continue;
		allowance -= piece->contents.size;
		covered = piece->address + piece->contents.size;
		code->pieces.items[kept++] = *piece;
	}
	code->pieces.count = kept;
}

void module_code_deinit(struct module_code *code)
{
	vector_deinit(&code->pieces);
}

// Calls are met in order of their starts, and one may end before a longer one that overlaps it.
static void add_call(call_list *calls, struct call_site call)
{
	size_t at = calls->count;
	while (at > 0 && calls->items[at - 1].returns_to > call.returns_to)
		at--;
	if (at > 0 && calls->items[at - 1].returns_to == call.returns_to) {
		calls->items[at - 1].callee = calls->items[at - 1].callee ?: call.callee;
	} else if (vector_push(calls, call)) {
		memmove(calls->items + at + 1, calls->items + at,
			(calls->count - 1 - at) * sizeof call);
		calls->items[at] = call;
	}
}

// Where an instruction may start at any byte, its first nearly always shows that it is no call.
static void list_openers(const struct arch *arch, bool may_open_call[256])
{
	for (unsigned byte = 0; byte < 256; byte++) {
		struct cursor c =
			cursor_over((struct bytes){ &(uint8_t){ (uint8_t)byte }, 1 }, false);
		may_open_call[byte] = arch->code_alignment > 1 ||
				      arch->read_call(&c, 0, &(uint64_t){ 0 }) || c.failed;
	}
}

static void find_calls_in(const struct module_code *code, const struct code_piece *piece,
			  const bool may_open_call[256], call_list *calls)
{
	const struct arch *arch = code->arch;
	const struct code_range *range = &code->range;
	struct cursor c = code_cursor(code, piece, piece->address);
	for (size_t at = c.pos, step = arch->code_alignment; at < c.size; at += step) {
		if (!may_open_call[c.data[at]])
			continue;
		c.pos = at;
		for (unsigned mode = 0; mode <= arch->mode_bit; mode++) {
			struct cursor after = c;
			uint64_t target;
			if (!arch->read_call(&after, piece->address + c.pos + mode, &target) ||
			    after.failed)
				continue;
			// Most bytes that only look like a direct call lead out of the code.
			bool is_direct = target != INDIRECT_CALL;
			if (is_direct && (target < range->start || target >= range->end))
				continue;
			uint64_t returns_to = piece->address + after.pos + mode - range->base;
			uint64_t callee =
				is_direct ? (target & ~(uint64_t)arch->mode_bit) - range->base : 0;
			add_call(calls,
				 (struct call_site){ (uint32_t)min_u64(returns_to, UINT32_MAX),
						     (uint32_t)callee });
		}
	}
}

void code_find_calls(const struct module_code *code, call_list *calls)
{
	bool may_open_call[256];
	list_openers(code->arch, may_open_call);
	vector_each(piece, &code->pieces)
		find_calls_in(code, piece, may_open_call, calls);
}
