#include "unwind/objects/object.h"

#include "base/pages.h"
#include "base/shortage.h"

#include <errno.h>
#include <gelf.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ELF_COMPRESS_ZSTD 2

__attribute__((constructor)) static void introduce_ourselves_to_libelf(void)
{
	elf_version(EV_CURRENT);
}

static void read_segments(struct object *object, Elf *elf, struct arena *arena)
{
	size_t count = 0;
	if (elf_getphdrnum(elf, &count) != 0 ||
	    !(object->segments = arena_array(arena, count, sizeof *object->segments)))
		return;
	uint64_t lowest = UINT64_MAX;
	for (GElf_Phdr h;
	     object->segment_count < count && gelf_getphdr(elf, (int)object->segment_count, &h);) {
		object->segments[object->segment_count++] = (struct segment){
			.type = h.p_type,
			.flags = h.p_flags,
			.address = h.p_vaddr,
			.memory_size = h.p_memsz,
			.offset = h.p_offset,
			.file_size = h.p_filesz,
			.alignment = h.p_align,
		};
		if (h.p_type != PT_LOAD)
			continue;
		lowest = min_u64(lowest, h.p_vaddr);
		object->base = lowest & ~(SMALLEST_PAGE - 1);
		object->end = max_u64(object->end, add_saturating(h.p_vaddr, h.p_memsz));
	}
}

static void read_sections(struct object *object, Elf *elf, struct arena *arena)
{
	size_t count = 0, names_index;
	GElf_Shdr h;
	if (elf_getshdrnum(elf, &count) != 0 || count == 0 ||
	    !(object->sections = arena_array(arena, count, sizeof *object->sections)))
		return;
	struct bytes names = { 0 };
	if (elf_getshdrstrndx(elf, &names_index) == 0 &&
	    gelf_getshdr(elf_getscn(elf, names_index), &h))
		names = string_table(bytes_clip(object->file, h.sh_offset, h.sh_size));

	while (object->section_count < count &&
	       gelf_getshdr(elf_getscn(elf, object->section_count), &h)) {
		uint64_t stored_size =
			h.sh_type == SHT_NOBITS || h.sh_type == SHT_NULL ? 0 : h.sh_size;
		struct section *section = &object->sections[object->section_count++];
		*section = (struct section){
			.name = string_table_at(names, h.sh_name) ?: "",
			.type = h.sh_type,
			.link = h.sh_link,
			.info = h.sh_info,
			.flags = h.sh_flags,
			.address = h.sh_addr,
			.size = h.sh_size,
			.alignment = h.sh_addralign,
			.stored = bytes_clip(object->file, h.sh_offset, stored_size),
		};
		object->truncated |= section->stored.size < stored_size;
		if (strncmp(section->name, ".zdebug_", strlen(".zdebug_")) == 0) {
			section->name = arena_printf(arena, ".%.64s", section->name + strlen(".z"));
			section->is_zdebug = bytes_start_with(section->stored, "ZLIB");
		}
	}
}

bool object_read(struct object *object, struct bytes file, struct arena *arena, struct error *err)
{
	errno = 0;
	// libelf wants writable bytes, but leaves them alone unless it is asked to edit.
	Elf *elf = bytes_start_with(file, ELFMAG) ? elf_memory((char *)file.data, file.size) : NULL;
	GElf_Ehdr h;
	if (!gelf_getehdr(elf, &h)) {
		shortage_note_if(errno == ENOMEM);
		elf_end(elf);
		return error_set(err, ERR_MALFORMED, "its ELF header is damaged or cut short");
	}
	*object = (struct object){
		.file = file,
		.type = h.e_type,
		.machine = h.e_machine,
		.flags = h.e_flags,
		.word_size = h.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
		.big_endian = h.e_ident[EI_DATA] == ELFDATA2MSB,
		.entry = h.e_entry,
		.segments_offset = h.e_phoff,
		.segments_end = add_saturating(h.e_phoff, (uint64_t)h.e_phnum * h.e_phentsize),
	};
	object->arch = arch_by_elf(object->machine, object->word_size, object->flags);
	read_segments(object, elf, arena);
	read_sections(object, elf, arena);
	shortage_note_if(errno == ENOMEM); // libelf tells it from damage in no other way
	object->truncated |= h.e_shoff != 0 && object->section_count < h.e_shnum;
	object->descriptors = object_section(object, ".opd");
	elf_end(elf);
	return !arena->failed || error_no_memory(err);
}

const struct section *object_section(const struct object *object, const char *name)
{
	for (size_t i = 0; i < object->section_count; i++)
		if (object->sections[i].stored.size && strcmp(object->sections[i].name, name) == 0)
			return &object->sections[i];
	return NULL;
}

const struct segment *object_segment(const struct object *object, uint32_t type)
{
	for (size_t i = 0; i < object->segment_count; i++)
		if (object->segments[i].type == type && object->segments[i].file_size)
			return &object->segments[i];
	return NULL;
}

struct bytes object_bytes_at(const struct object *object, uint64_t address)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *s = &object->segments[i];
		if (s->type == PT_LOAD && address - s->address < s->file_size)
			return bytes_from(bytes_clip(object->file, s->offset, s->file_size),
					  address - s->address);
	}
	return (struct bytes){ 0 };
}

uint64_t object_function_entry(const struct object *object, uint64_t address)
{
	const struct section *descriptors = object->descriptors;
	if (!descriptors)
		return address;
	struct cursor c =
		cursor_at(descriptors->stored, address - descriptors->address, object->big_endian);
	uint64_t entry = cursor_uint(&c, object->word_size);
	return c.failed ? address : entry;
}

static bool inflate_section(unsigned method, struct bytes packed, uint8_t *out, size_t size)
{
	if (method == ELF_COMPRESS_ZSTD) {
		size_t made = ZSTD_decompress(out, size, packed.data, packed.size);
		shortage_note_if(ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation);
		return made == size;
	}
	struct libdeflate_decompressor *inflater =
		method == ELFCOMPRESS_ZLIB ? shortage_watch(libdeflate_alloc_decompressor()) : NULL;
	bool ok = inflater && libdeflate_zlib_decompress(inflater, packed.data, packed.size, out,
							 size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return ok;
}

static bool is_packed(const struct section *section)
{
	return (section->flags & SHF_COMPRESSED) || section->is_zdebug;
}

void object_drop_packed_sections(struct object *object)
{
	for (size_t i = 0; i < object->section_count; i++)
		if (is_packed(&object->sections[i]))
			object->sections[i].stored = (struct bytes){ 0 };
}

struct packing {
	unsigned method;
	uint64_t size;
};

static struct packing read_packing(const struct object *object, const struct section *section,
				   struct cursor *c)
{
	*c = cursor_over(section->stored, object->big_endian || section->is_zdebug);
	if (section->is_zdebug) {
		cursor_skip(c, strlen("ZLIB"));
		return (struct packing){ ELFCOMPRESS_ZLIB, cursor_u64(c) };
	}
	struct packing packing = { .method = cursor_u32(c) };
	cursor_skip(c, object->word_size - 4);
	packing.size = cursor_uint(c, object->word_size);
	cursor_skip(c, object->word_size);
	return packing;
}

uint64_t section_size(const struct object *object, const struct section *section)
{
	struct cursor c;
	return is_packed(section) ? read_packing(object, section, &c).size : section->stored.size;
}

// Faulting in small pages takes about as long as inflating into them.
static void *allocate_for_filling(size_t size)
{
	void *block;
	if (size < HUGE_PAGE_SIZE)
		return malloc(size + !size);
	if (posix_memalign(&block, HUGE_PAGE_SIZE, size) != 0)
		return NULL;
	madvise(block, size & -HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return block;
}

struct inflation {
	unsigned method;
	struct bytes packed;
	uint8_t *out;
	size_t size;
};

static bool fail_to_inflate(const struct section *section, struct error *err)
{
	return error_set(err, ERR_MALFORMED, "%.64s cannot be decompressed", section->name);
}

// Fills in all but where it goes.
static bool plan_inflation(const struct object *object, const struct section *section,
			   struct inflation *job, struct error *err)
{
	struct cursor c;
	struct packing packing = read_packing(object, section, &c);
	*job = (struct inflation){ packing.method, cursor_rest(&c), .size = packing.size };
	return (!c.failed && packing.size < SIZE_MAX &&
		packing.size / MAX_COMPRESSION_RATIO <= job->packed.size) ||
	       fail_to_inflate(section, err);
}

static bool run_inflation(struct inflation *job, const struct section *section,
			  struct bytes *contents, struct error *err)
{
	if (!job->out)
		return error_no_memory(err);
	if (!inflate_section(job->method, job->packed, job->out, job->size))
		return fail_to_inflate(section, err);
	*contents = (struct bytes){ job->out, job->size };
	return true;
}

bool section_load(const struct object *object, const struct section *section, void **block,
		  struct bytes *contents, struct error *err)
{
	*block = NULL;
	*contents = is_packed(section) ? (struct bytes){ 0 } : section->stored;
	if (!is_packed(section))
		return true;
	struct inflation job;
	if (!plan_inflation(object, section, &job, err))
		return false;
	job.out = *block = shortage_watch(allocate_for_filling(job.size));
	return run_inflation(&job, section, contents, err);
}

bool section_contents(const struct object *object, const struct section *section,
		      struct arena *arena, struct bytes *contents, struct error *err)
{
	*contents = is_packed(section) ? (struct bytes){ 0 } : section->stored;
	if (!is_packed(section))
		return true;
	struct inflation job;
	if (!plan_inflation(object, section, &job, err))
		return false;
	job.out = arena_array(arena, job.size, 1);
	return run_inflation(&job, section, contents, err);
}

static void skip_padding(struct cursor *c, size_t alignment)
{
	cursor_skip(c, min_u64(-c->pos % alignment, cursor_left(c)));
}

bool note_next(struct cursor *notes, uint64_t alignment, struct note *note)
{
	if (!cursor_more(notes))
		return false;
	uint32_t owner_size = cursor_u32(notes), size = cursor_u32(notes);
	note->type = cursor_u32(notes);
	note->owner = cursor_bytes(notes, owner_size);
	skip_padding(notes, alignment == 8 ? 8 : 4);
	note->contents = cursor_bytes(notes, size);
	skip_padding(notes, alignment == 8 ? 8 : 4);
	return !notes->failed;
}

bool note_is_from(const struct note *note, const char *owner)
{
	return bytes_equal(note->owner,
			   (struct bytes){ (const uint8_t *)owner, strlen(owner) + 1 });
}
