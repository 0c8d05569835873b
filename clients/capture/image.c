#include "clients/capture/image.h"

#include "base/cursor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST_CLASS (sizeof(long) == 8 ? ELFCLASS64 : ELFCLASS32)
#define HASH_SIZE 16
#define HASHED_TEXT (4 * KIB)

// To read a device's memory can have effects, so devices are not even looked at.
static bool could_be_image(const struct address_space *space, const struct mapping *mapping)
{
	bool device = bytes_start_with(mapping->path, "/dev/") &&
		      !bytes_start_with(mapping->path, "/dev/shm/");
	bool file = bytes_start_with(mapping->path, "/") && !device;
	return mapping->readable && !mapping->shared &&
	       (file || mapping->range.start == space->vdso);
}

static bool read_headers(struct image *image, const struct capture_memory *memory, uint64_t start)
{
	const ElfW(Ehdr) *header = &image->header;
	return capture_read(memory, start, &image->header, sizeof image->header) &&
	       memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       header->e_ident[EI_CLASS] == HOST_CLASS &&
	       header->e_phentsize == sizeof *image->segments &&
	       header->e_phnum <= IMAGE_MAX_SEGMENTS &&
	       capture_read(memory, start + header->e_phoff, image->segments,
			    header->e_phnum * sizeof *image->segments);
}

// Some programs move their code onto huge pages, so a segment need not come from the file.
static bool is_in_place(const struct image *image, const struct address_space *space,
			const ElfW(Phdr) * segment)
{
	uint64_t address = image->bias + segment->p_vaddr;
	const struct mapping *home = mapping_at(space, address);
	if (!home || ((segment->p_flags & PF_X) && !home->executable))
		return false;
	uint64_t offset = home->offset + (address - home->range.start) - image->first->offset;
	return home->inode != image->first->inode || offset == segment->p_offset;
}

static bool place_segments(struct image *image, const struct address_space *space)
{
	bool placed = false, has_code = false;
	for (size_t i = 0; i < image->header.e_phnum; i++) {
		const ElfW(Phdr) *segment = &image->segments[i];
		if (segment->p_type != PT_LOAD)
			continue;
		if (!placed) {
			uint64_t base = image->first->range.start + segment->p_offset;
			image->range = (struct range){ base, base };
			image->bias = base - segment->p_vaddr;
			placed = true;
		}
		if (segment->p_filesz && !is_in_place(image, space, segment))
			return false;
		has_code |= (segment->p_flags & PF_X) != 0;
		uint64_t end = add_saturating(image->bias + segment->p_vaddr, segment->p_memsz);
		image->range.end = max_u64(image->range.end, end);
	}
	return has_code;
}

static void set_path(struct image *image, struct bytes path)
{
	size_t marked_size = path.size;
	path = bytes_without_suffix(path, " (deleted)");
	image->deleted = path.size < marked_size;
	size_t size = min_u64(path.size, sizeof image->path - 1);
	memcpy(image->path, path.data, size);
	image->path[size] = '\0';
}

bool image_read(struct image *image, const struct address_space *space, const struct mapping *first)
{
	image->first = first;
	if (!could_be_image(space, first) ||
	    !read_headers(image, &space->memory, first->range.start) ||
	    !place_segments(image, space))
		return false;
	bool vdso = first->range.start == space->vdso;
	if (vdso) // its section headers lie beyond its one segment
		image->range = first->range;
	set_path(image, vdso ? bytes_of_string("linux-vdso.so.1") : first->path);
	return true;
}

static struct bytes find_build_id(struct bytes notes, uint64_t alignment)
{
	static const uint8_t gnu[] = ELF_NOTE_GNU;
	size_t unit = alignment == 8 ? 8 : 4;
	for (struct cursor c = cursor_over(notes, HOST_BIG_ENDIAN); cursor_more(&c);) {
		uint32_t name_size = cursor_u32(&c);
		uint32_t size = cursor_u32(&c);
		uint32_t type = cursor_u32(&c);
		struct bytes name = cursor_bytes(&c, name_size);
		cursor_skip(&c, -c.pos % unit);
		struct bytes content = cursor_bytes(&c, size);
		if (type == NT_GNU_BUILD_ID && bytes_equal(name, (struct bytes){ gnu, sizeof gnu }))
			return content;
		cursor_skip(&c, -c.pos % unit);
	}
	return (struct bytes){ 0 };
}

static struct bytes id_in_memory(struct image *image, const struct capture_memory *memory)
{
	struct bytes id = { 0 };
	for (size_t i = 0; i < image->header.e_phnum && id.size == 0; i++) {
		const ElfW(Phdr) *segment = &image->segments[i];
		if (segment->p_type != PT_NOTE)
			continue;
		size_t size = min_u64(segment->p_filesz, sizeof image->id_room);
		size = memory->read(memory->context, image->bias + segment->p_vaddr, image->id_room,
				    size);
		id = find_build_id((struct bytes){ image->id_room, size }, segment->p_align);
	}
	return id;
}

// Offsets count from the image's start, which is not the file's if it lies in an archive.
static bool read_file(const struct image *image, int fd, uint64_t offset, void *into, size_t size)
{
	return pread(fd, into, size, (off_t)(image->first->offset + offset)) == (ssize_t)size;
}

static bool read_section(const struct image *image, int fd, size_t number, ElfW(Shdr) * section)
{
	return read_file(image, fd, image->header.e_shoff + number * sizeof *section, section,
			 sizeof *section);
}

static bool find_section(const struct image *image, int fd, const char *name, ElfW(Shdr) * section)
{
	ElfW(Shdr) names;
	if (!read_section(image, fd, image->header.e_shstrndx, &names))
		return false;
	char found[32];
	size_t size = min_u64(strlen(name) + 1, sizeof found);
	for (size_t i = 0; i < image->header.e_shnum && read_section(image, fd, i, section); i++)
		if (read_file(image, fd, names.sh_offset + section->sh_name, found, size) &&
		    memcmp(found, name, size) == 0)
			return true;
	return false;
}

// Breakpad folds whole blocks, so a short section's last block takes in the bytes after it.
static struct bytes hash_text(struct image *image, int fd)
{
	ElfW(Shdr) text;
	if (!find_section(image, fd, ".text", &text) || text.sh_size == 0)
		return (struct bytes){ 0 };
	size_t size = min_u64(text.sh_size, HASHED_TEXT);
	size += -size % HASH_SIZE;
	if (!read_file(image, fd, text.sh_offset, image->id_room, size))
		return (struct bytes){ 0 };
	for (size_t i = HASH_SIZE; i < size; i++)
		image->id_room[i % HASH_SIZE] ^= image->id_room[i];
	return (struct bytes){ image->id_room, HASH_SIZE };
}

// Go's linker leaves the build id out of the note segment.
static struct bytes id_in_file(struct image *image, int fd)
{
	ElfW(Shdr) notes;
	if (!find_section(image, fd, ".note.gnu.build-id", &notes))
		return hash_text(image, fd);
	size_t size = min_u64(notes.sh_size, sizeof image->id_room);
	if (!read_file(image, fd, notes.sh_offset, image->id_room, size))
		return (struct bytes){ 0 };
	return find_build_id((struct bytes){ image->id_room, size }, notes.sh_addralign);
}

// The path may since have come to name another file, and a wrong id is worse than none.
static bool is_the_mapped_file(const struct image *image, int fd)
{
	struct stat status;
	ElfW(Ehdr) header;
	return !image->deleted && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       read_file(image, fd, 0, &header, sizeof header) &&
	       memcmp(&header, &image->header, sizeof header) == 0;
}

struct bytes image_identify(struct image *image, const struct address_space *space)
{
	struct bytes id = id_in_memory(image, &space->memory);
	if (id.size > 0 || image->path[0] != '/')
		return id;
	int fd = open(image->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
	if (fd < 0)
		return id;
	if (is_the_mapped_file(image, fd))
		id = id_in_file(image, fd);
	close(fd);
	return id;
}
