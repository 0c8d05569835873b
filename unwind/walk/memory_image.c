// A rebuilt file holds the read-only segments, packed together, and then the dynamic entries that
// lead to its symbols. Data is left out: it differs from crash to crash, and no index needs it.
#include "unwind/walk/memory_image.h"

#include "unwind/objects/dynamic.h"

#define MAX_WHOLE_IMAGE_SIZE MIB
#define SECTION_HEADERS_REACH (64 * KIB)

// Where the fields that have to be rewritten lie, in each class of ELF file.
struct header_layout {
	size_t section_table, section_count;
	size_t segment_size, segment_offset, segment_file_size;
};

#define LAYOUT(bits)                                                                      \
	{                                                                                 \
		offsetof(Elf##bits##_Ehdr, e_shoff), offsetof(Elf##bits##_Ehdr, e_shnum), \
			sizeof(Elf##bits##_Phdr), offsetof(Elf##bits##_Phdr, p_offset),   \
			offsetof(Elf##bits##_Phdr, p_filesz)                              \
	}
static const struct header_layout narrow = LAYOUT(32), wide = LAYOUT(64);

struct rebuilder {
	const struct memory *memory;
	struct object object; // its segments come to describe the new file
	uint64_t bias;
	uint64_t *allowance;
	struct buffer *file;
};

#define each_segment(s, object)                         \
	for (struct segment * (s) = (object)->segments; \
	     (s) < (object)->segments + (object)->segment_count; (s)++)

static bool is_kept(const struct segment *s)
{
	return s->type == PT_LOAD && s->file_size > 0 && (!(s->flags & PF_W) || s->offset == 0);
}

// An ordinary core holds a module's first page and its data, and is ruled out here at no cost.
static bool seems_held(const struct rebuilder *r)
{
	uint64_t size = 0;
	bool has_code = false;
	each_segment(s, &r->object)
	{
		if (!is_kept(s))
			continue;
		uint64_t start = r->bias + s->address;
		if (memory_at(r->memory, start + s->file_size / 2).size == 0 ||
		    memory_at(r->memory, start + s->file_size - 1).size == 0)
			return false;
		size = add_saturating(size, s->file_size);
		has_code |= (s->flags & PF_X) != 0;
	}
	return has_code && size <= *r->allowance;
}

static bool copy_segment(struct rebuilder *r, struct segment *s)
{
	s->offset = r->file->size;
	for (uint64_t done = 0; done < s->file_size;) {
		struct bytes piece = bytes_clip(memory_at(r->memory, r->bias + s->address + done),
						0, s->file_size - done);
		if (piece.size == 0)
			return false;
		buffer_append(r->file, piece.data, piece.size);
		*r->allowance -= piece.size;
		done += piece.size;
	}
	buffer_align(r->file, 8);
	return true;
}

// Overwrites bytes that the file has already.
static void store(struct rebuilder *r, uint64_t offset, size_t width, uint64_t value)
{
	if (bytes_clip(buffer_bytes(r->file), offset, width).size < width)
		return;
	for (size_t i = 0; i < width; i++)
		r->file->data[offset + (r->object.big_endian ? width - 1 - i : i)] =
			(uint8_t)(value >> 8 * i);
}

static void append_word(struct rebuilder *r, uint64_t value)
{
	size_t offset = r->file->size;
	buffer_append(r->file, &value, r->object.word_size);
	store(r, offset, r->object.word_size, value);
}

// glibc relocates some of these in place, on some CPUs; other loaders none.
static uint64_t as_linked(const struct rebuilder *r, uint64_t address)
{
	uint64_t original = address - r->bias;
	return original >= r->object.base && original < r->object.end ? original : address;
}

static void copy_dynamic_entries(struct rebuilder *r, struct segment *s)
{
	size_t word = r->object.word_size;
	uint64_t count = min_u64(s->file_size / (2 * word), MAX_DYNAMIC_ENTRIES), tag, value;
	struct memory_range recent = { 0 };
	s->offset = r->file->size;
	for (uint64_t at = r->bias + s->address;
	     count-- > 0 && memory_read(r->memory, &recent, at, word, &tag) && tag != DT_NULL &&
	     memory_read(r->memory, &recent, at + word, word, &value);
	     at += 2 * word) {
		if (!dynamic_tag_locates_symbols(tag) && tag != DT_STRSZ && tag != DT_SONAME)
			continue;
		append_word(r, tag);
		append_word(r, dynamic_tag_locates_symbols(tag) ? as_linked(r, value) : value);
	}
	s->file_size = r->file->size - s->offset;
}

// Notes and unwind tables lie inside the loaded segments, and have moved with them.
static void follow_move(const struct rebuilder *r, struct segment *part)
{
	each_segment(s, &r->object)
	{
		if (s->type == PT_LOAD && part->address - s->address < s->file_size) {
			part->offset = s->offset + (part->address - s->address);
			return;
		}
	}
	part->offset = part->file_size = 0;
}

static void rewrite_headers(struct rebuilder *r)
{
	size_t word = r->object.word_size;
	const struct header_layout *layout = word == 8 ? &wide : &narrow;
	store(r, layout->section_table, word, 0);
	store(r, layout->section_count, 2 * sizeof(uint16_t), 0); // and the number of their names
	uint64_t at = r->object.segments_offset;
	each_segment(s, &r->object)
	{
		store(r, at + layout->segment_offset, word, s->offset);
		store(r, at + layout->segment_file_size, word, s->file_size);
		at += layout->segment_size;
	}
}

static bool rebuild(struct rebuilder *r)
{
	if (!seems_held(r))
		return false;
	each_segment(s, &r->object)
	{
		if (s->type == PT_LOAD && !is_kept(s))
			s->offset = s->file_size = 0;
		else if (s->type == PT_LOAD && !copy_segment(r, s))
			return false;
	}
	const struct segment *dynamic = object_segment(&r->object, PT_DYNAMIC);
	each_segment(s, &r->object)
	{
		if (s == dynamic)
			copy_dynamic_entries(r, s);
		else if (s->type != PT_LOAD)
			follow_move(r, s);
	}
	rewrite_headers(r);
	return bytes_start_with(buffer_bytes(r->file), ELFMAG);
}

static bool copy_whole(struct rebuilder *r, const struct module *module)
{
	size_t loaded = 0;
	each_segment(s, &r->object) loaded += s->type == PT_LOAD;
	// Its section headers lie beyond what it says to load.
	uint64_t size = module->end - module->start;
	struct bytes image = bytes_clip(memory_at(r->memory, module->start), 0,
					add_saturating(size, SECTION_HEADERS_REACH));
	if (loaded != 1 || size > MAX_WHOLE_IMAGE_SIZE || image.size < size ||
	    image.size > *r->allowance)
		return false;
	buffer_append(r->file, image.data, image.size);
	*r->allowance -= image.size;
	return true;
}

enum image_kind image_from_memory(const struct memory *memory, const struct module *module,
				  uint64_t *allowance, struct buffer *file)
{
	struct rebuilder r = { .memory = memory, .allowance = allowance, .file = file };
	struct arena scratch = { 0 };
	struct bytes page = bytes_clip(memory_at(memory, module->start), 0, SMALLEST_PAGE);
	enum image_kind kind = IMAGE_NONE;
	if (object_read(&r.object, page, &scratch, &(struct error){ 0 }) && r.object.end > 0) {
		r.bias = module->start - r.object.base;
		kind = copy_whole(&r, module) ? IMAGE_WHOLE
		       : rebuild(&r)	      ? IMAGE_REBUILT
					      : IMAGE_NONE;
	}
	arena_deinit(&scratch);
	return file->failed ? IMAGE_NONE : kind;
}
