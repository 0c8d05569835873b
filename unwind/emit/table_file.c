// The file's parts, in order: header, segments, build id, table, section names, sections.
#include "unwind/emit/table_file.h"

#include "unwind/include/engine.h"
#include "unwind/objects/identity.h"

#define BUILD_ID_SECTION ".note.gnu.build-id"
#define MAX_COPIED 4096 // segments or sections; far from where ELF's counts overflow

struct writer {
	const struct object *module;
	struct buffer body; // what lies between the segments and the sections
	struct buffer names, sections;
	uint64_t body_offset;
	size_t section_count;
};

static void put(const struct writer *w, struct buffer *out, uint64_t value, size_t width)
{
	buffer_uint(out, value, width, w->module->big_endian);
}

static void put_word(const struct writer *w, struct buffer *out, uint64_t value)
{
	put(w, out, value, w->module->word_size);
}

#define SIZE_OF(w, type) ((w)->module->word_size == 8 ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

// Returns where in the file the next byte of the body goes.
static uint64_t align_body(struct writer *w, uint64_t alignment)
{
	while ((w->body_offset + w->body.size) % alignment && !w->body.failed)
		buffer_byte(&w->body, 0);
	return w->body_offset + w->body.size;
}

static uint64_t add_name(struct writer *w, const char *name)
{
	uint64_t offset = w->names.size;
	buffer_append(&w->names, name, strnlen(name, UNSPOOL_MAX_NAME_SIZE));
	buffer_byte(&w->names, 0);
	return offset;
}

static void add_section(struct writer *w, uint64_t name, struct section s)
{
	struct buffer *out = &w->sections;
	put(w, out, name, 4);
	put(w, out, s.type, 4);
	put_word(w, out, s.flags);
	put_word(w, out, s.address);
	put_word(w, out, s.type == SHT_NULL ? 0 : align_body(w, s.stored.size ? s.alignment : 1));
	put_word(w, out, s.stored.size ?: s.size);
	put(w, out, 0, 8); // no link and no info
	put_word(w, out, s.alignment);
	put_word(w, out, 0); // no entries
	if (s.stored.data)
		buffer_append(&w->body, s.stored.data, s.stored.size);
	w->section_count++;
}

// A debugger relocates the file by pairing these with the module's, by name.
static void add_placeholders(struct writer *w)
{
	for (size_t i = 0; i < min_u64(w->module->section_count, MAX_COPIED); i++) {
		struct section s = w->module->sections[i];
		// Tools take a table's name as a promise of its contents.
		bool is_table = strcmp(s.name, ".sframe") == 0 ||
				bytes_start_with(bytes_of_string(s.name), ".eh_frame");
		if (!(s.flags & SHF_ALLOC) || s.type == SHT_NOTE || is_table)
			continue;
		s.type = SHT_NOBITS;
		s.flags &= SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS;
		s.stored = (struct bytes){ 0 };
		add_section(w, add_name(w, s.name), s);
	}
}

static void add_build_id(struct writer *w)
{
	struct bytes id = build_id_of_object(w->module);
	if (id.size == 0)
		return;
	struct buffer note = { 0 };
	put(w, &note, sizeof ELF_NOTE_GNU, 4);
	put(w, &note, id.size, 4);
	put(w, &note, NT_GNU_BUILD_ID, 4);
	buffer_append(&note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU);
	buffer_append(&note, id.data, id.size);
	buffer_align(&note, 4);
	add_section(w, add_name(w, BUILD_ID_SECTION),
		    (struct section){
			    .type = SHT_NOTE, .alignment = 4, .stored = buffer_bytes(&note) });
	w->body.failed |= note.failed;
	buffer_deinit(&note);
}

// With no bytes in the file, so that nothing takes it for the binary itself.
static void put_segment(const struct writer *w, struct buffer *out, const struct segment *s)
{
	bool is_wide = w->module->word_size == 8;
	put(w, out, PT_LOAD, 4);
	put(w, out, s->flags, is_wide ? 4 : 0);
	put_word(w, out, s->alignment ? s->address % s->alignment : 0);
	put_word(w, out, s->address);
	put_word(w, out, s->address);
	put_word(w, out, 0);
	put_word(w, out, s->memory_size);
	put(w, out, s->flags, is_wide ? 0 : 4);
	put_word(w, out, s->alignment);
}

static void put_header(const struct writer *w, struct buffer *out, size_t segment_count)
{
	const struct object *module = w->module;
	buffer_append(out, module->file.data, EI_NIDENT);
	put(w, out, module->type, 2);
	put(w, out, module->machine, 2);
	put(w, out, EV_CURRENT, 4);
	put_word(w, out, module->entry);
	put_word(w, out, SIZE_OF(w, Ehdr));
	put_word(w, out, w->body_offset + w->body.size);
	put(w, out, module->flags, 4);
	put(w, out, SIZE_OF(w, Ehdr), 2);
	put(w, out, SIZE_OF(w, Phdr), 2);
	put(w, out, segment_count, 2);
	put(w, out, SIZE_OF(w, Shdr), 2);
	put(w, out, w->section_count, 2);
	put(w, out, w->section_count - 1, 2); // the names come last
}

void table_file_write(struct buffer *out, const struct object *module, struct section table)
{
	struct writer w = { .module = module };
	struct buffer segments = { 0 };
	for (size_t i = 0; i < min_u64(module->segment_count, MAX_COPIED); i++)
		if (module->segments[i].type == PT_LOAD)
			put_segment(&w, &segments, &module->segments[i]);
	w.body_offset = SIZE_OF(&w, Ehdr) + segments.size;

	add_section(&w, add_name(&w, ""), (struct section){ .type = SHT_NULL });
	add_placeholders(&w);
	add_build_id(&w);
	add_section(&w, add_name(&w, table.name), table);
	uint64_t last_name = add_name(&w, ".shstrtab");
	add_section(&w, last_name,
		    (struct section){
			    .type = SHT_STRTAB, .alignment = 1, .stored = buffer_bytes(&w.names) });
	align_body(&w, module->word_size);

	put_header(&w, out, segments.size / SIZE_OF(&w, Phdr));
	struct buffer *parts[] = { &segments, &w.body, &w.sections };
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		buffer_append(out, parts[i]->data, parts[i]->size);
		out->failed |= parts[i]->failed;
		buffer_deinit(parts[i]);
	}
	out->failed |= w.names.failed;
	buffer_deinit(&w.names);
}
