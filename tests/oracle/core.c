#include "tests/oracle/core.h"

#include "tests/oracle/fail.h"

#define MAX_STACK (64 * KIB) // a stack's mapping may have merged with its neighbour

struct piece {
	uint64_t start, end;
	unsigned flags;
	bool is_held;
};

struct writer {
	struct buffer *out;
	struct guest *guest;
	size_t word;
	VECTOR(struct piece) pieces;
};

static void set(struct writer *w, size_t position, uint64_t value, size_t width)
{
	for (size_t i = 0; i < width; i++)
		w->out->data[position + (w->guest->program.big_endian ? width - 1 - i : i)] =
			(uint8_t)(value >> 8 * i);
}

static uint8_t *extend(struct writer *w, size_t size)
{
	uint8_t *room = buffer_reserve(w->out, size);
	if (!room)
		fail("out of memory");
	w->out->size += size;
	return room;
}

static void put(struct writer *w, uint64_t value, size_t width)
{
	extend(w, width);
	set(w, w->out->size - width, value, width);
}

static void put_zeros(struct writer *w, size_t size)
{
	memset(extend(w, size), 0, size);
}

// Notes

static void put_status(struct writer *w, const struct context *context)
{
	put_zeros(w, 16 + 2 * w->word); // signals
	put(w, (uint64_t)w->guest->pid, 4);
	put_zeros(w, 12 + 8 * w->word); // other ids, and times
	for (size_t i = 0; i < w->guest->cpu->core_words; i++)
		put(w, context->word[i], w->word);
	put_zeros(w, w->word);
}

static void put_process(struct writer *w)
{
	put_zeros(w, 2 * w->word + (w->guest->cpu->has_short_ids ? 4 : 8)); // state, uid and gid
	put(w, (uint64_t)w->guest->pid, 4);
	put_zeros(w, 12 + 16 + 80); // other ids, the command and its arguments
}

static void put_files(struct writer *w)
{
	size_t count = 0;
	vector_each(region, &w->guest->regions)
		count += region->path != NULL;
	put(w, count, w->word);
	put(w, GUEST_PAGE, w->word);
	vector_each(region, &w->guest->regions) {
		if (!region->path)
			continue;
		put(w, region->start, w->word);
		put(w, region->end, w->word);
		put(w, region->file_offset / GUEST_PAGE, w->word);
	}
	vector_each(region, &w->guest->regions)
		if (region->path)
			buffer_append(w->out, region->path, strlen(region->path) + 1);
}

static void put_floats(struct writer *w, const struct context *context)
{
	put_zeros(w, 8); // the control register
	for (size_t i = 0; i < COUNT_OF(context->floats); i++)
		put(w, context->floats[i], 8);
}

// Returns where the contents start.
static size_t begin_note(struct writer *w, uint32_t type)
{
	put(w, sizeof "CORE", 4);
	put(w, 0, 4);
	put(w, type, 4);
	buffer_append(w->out, "CORE\0\0\0", 8);
	return w->out->size;
}

static void end_note(struct writer *w, size_t start)
{
	set(w, start - 16, w->out->size - start, 4);
	buffer_align(w->out, 4);
}

static void put_notes(struct writer *w, const struct context *context)
{
	size_t note = begin_note(w, NT_PRSTATUS);
	put_status(w, context);
	end_note(w, note);

	note = begin_note(w, NT_PRPSINFO);
	put_process(w);
	end_note(w, note);

	note = begin_note(w, NT_AUXV);
	buffer_append(w->out, w->guest->auxiliary_vector.data, w->guest->auxiliary_vector.size);
	end_note(w, note);

	note = begin_note(w, NT_FILE);
	put_files(w);
	end_note(w, note);

	if (w->guest->cpu->gdb_first_float) {
		note = begin_note(w, NT_FPREGSET);
		put_floats(w, context);
		end_note(w, note);
	}
}

// Memory

static void hold(struct writer *w, uint64_t start, uint64_t end, unsigned flags)
{
	vector_each(piece, &w->pieces) {
		if (piece->is_held && start < piece->end && piece->start < end) {
			piece->start = min_u64(piece->start, start);
			piece->end = max_u64(piece->end, end);
			return;
		}
	}
	vector_push(&w->pieces, (struct piece){ start, end, flags, .is_held = true });
}

// With a page below sp, where a red zone or a register just popped may still be of use.
static void hold_stack(struct writer *w, uint64_t sp)
{
	if (!guest_region_at(w->guest, sp))
		guest_read_regions(w->guest);
	const struct region *region = guest_region_at(w->guest, sp);
	uint64_t page = sp & ~(GUEST_PAGE - 1);
	if (region)
		hold(w, max_u64(region->start, page - GUEST_PAGE),
		     min_u64(region->end, page + MAX_STACK), PF_R | PF_W);
}

static void hold_anonymous_code(struct writer *w, uint64_t pc)
{
	uint64_t page = pc & ~(GUEST_PAGE - 1);
	if (!guest_image_at(w->guest, pc))
		hold(w, page, page + GUEST_PAGE, PF_R | PF_X);
}

static int by_start(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

static void choose_pieces(struct writer *w, const struct context *context,
			  const struct shadow *shadow)
{
	const struct guest *guest = w->guest;
	hold_stack(w, context->word[guest->cpu->sp]);
	hold_anonymous_code(w, context->word[guest->cpu->pc]);
	vector_each(caller, &shadow->callers) {
		if (caller->interrupted)
			hold_stack(w, caller->sp);
		hold_anonymous_code(w, caller->pc);
	}
	// Of a file, Linux keeps the page with the headers. It keeps the vDSO whole.
	vector_each(region, &guest->regions) {
		uint64_t start = region->start;
		if (start == guest->vdso)
			hold(w, start, region->end, region->flags);
		if (!region->path)
			continue;
		if (start == guest_image_at(guest, start)->start) {
			hold(w, start, start + GUEST_PAGE, region->flags);
			start += GUEST_PAGE;
		}
		if (start < region->end)
			vector_push(&w->pieces,
				    (struct piece){ start, region->end, region->flags, false });
	}
	vector_sort(&w->pieces, by_start);
}

// Headers

static void put_segment(struct writer *w, struct segment segment)
{
	put(w, segment.type, 4);
	if (w->word == 8)
		put(w, segment.flags, 4);
	put(w, segment.offset, w->word);
	put(w, segment.address, w->word);
	put(w, 0, w->word);
	put(w, segment.file_size, w->word);
	put(w, segment.memory_size, w->word);
	if (w->word == 4)
		put(w, segment.flags, 4);
	put(w, segment.alignment, w->word);
}

static void put_header(struct writer *w, size_t segment_count)
{
	const uint8_t *program = w->guest->program.file.data;
	bool is_64 = w->word == 8;
	size_t size = is_64 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
	size_t flags = is_64 ? offsetof(Elf64_Ehdr, e_flags) : offsetof(Elf32_Ehdr, e_flags);
	buffer_append(w->out, program, EI_NIDENT);
	put(w, ET_CORE, 2);
	put(w, w->guest->cpu->machine, 2);
	put(w, EV_CURRENT, 4);
	put(w, 0, w->word);
	put(w, size, w->word); // the program headers follow
	put(w, 0, w->word);
	buffer_append(w->out, program + flags, 4);
	put(w, size, 2);
	put(w, is_64 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr), 2);
	put(w, segment_count, 2);
	put_zeros(w, 6); // no sections
}

void core_write(struct buffer *out, struct guest *guest, const struct context *context,
		const struct shadow *shadow)
{
	struct writer w = { .out = out, .guest = guest, .word = guest->cpu->word_size };
	choose_pieces(&w, context, shadow);

	// The contents go first, after room for the headers, which need their sizes.
	out->size = 0;
	put_zeros(&w, sizeof(Elf64_Ehdr) + (w.pieces.count + 1) * sizeof(Elf64_Phdr));
	struct segment notes = { .type = PT_NOTE, .offset = out->size, .alignment = 4 };
	put_notes(&w, context);
	notes.file_size = out->size - notes.offset;
	buffer_align(out, GUEST_PAGE);
	uint64_t offset = out->size;
	vector_each(piece, &w.pieces)
		if (piece->is_held)
			guest_read(guest, piece->start, extend(&w, piece->end - piece->start),
				   piece->end - piece->start);
	size_t whole_size = out->size;

	out->size = 0;
	put_header(&w, w.pieces.count + 1);
	put_segment(&w, notes);
	vector_each(piece, &w.pieces) {
		uint64_t size = piece->end - piece->start, held = piece->is_held ? size : 0;
		put_segment(&w, (struct segment){ .type = PT_LOAD,
						  .flags = piece->flags,
						  .address = piece->start,
						  .memory_size = size,
						  .offset = offset,
						  .file_size = held,
						  .alignment = GUEST_PAGE });
		offset += held;
	}
	out->size = whole_size;
	vector_deinit(&w.pieces);
}
