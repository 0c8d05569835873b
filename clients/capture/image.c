#include "clients/capture/image.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PACKAGE_NOTE_OWNER "FDO"
#define PACKAGE_NOTE_TYPE 0xcafe1a7e
#define HASH_SIZE 16
#define HASHED_TEXT (4 * KIB)

static bool could_be_image(const struct address_space *space, const struct mapping *mapping)
{
	bool file = mapping_is_file(mapping) && !mapping_is_device(mapping);
	return mapping->readable && !mapping->shared &&
	       (file || mapping->range.start == space->vdso);
}

static bool read_headers(struct image *image, const struct capture_memory *memory, uint64_t start)
{
	const struct elf_header *header = &image->header;
	struct bytes raw = { image->raw_header, sizeof image->raw_header };
	if (!capture_read(memory, start, image->raw_header, raw.size) ||
	    !elf_parse_header(image->cpu, raw, &image->header) ||
	    header->segment_count > IMAGE_MAX_SEGMENTS)
		return false;
	struct bytes table = { image->room, (size_t)header->segment_count * header->segment_size };
	if (!capture_read(memory, start + header->segments_at, image->room, table.size))
		return false;
	for (size_t i = 0; i < header->segment_count; i++)
		image->segments[i] =
			elf_parse_segment(image->cpu, bytes_from(table, i * header->segment_size));
	return true;
}

// Some programs move their code onto huge pages, so a segment need not come from the file.
static bool is_in_place(const struct image *image, const struct address_space *space,
			const struct elf_segment *segment)
{
	uint64_t address = image->bias + segment->address;
	const struct mapping *home = mapping_at(space, address);
	if (!home || ((segment->flags & PF_X) && !home->executable))
		return false;
	uint64_t offset = home->offset + (address - home->range.start) - image->first->offset;
	return home->inode != image->first->inode || offset == segment->offset;
}

static bool place_segments(struct image *image)
{
	bool placed = false, has_code = false;
	for (size_t i = 0; i < image->header.segment_count; i++) {
		const struct elf_segment *segment = &image->segments[i];
		if (segment->type != PT_LOAD)
			continue;
		if (!placed) {
			uint64_t base = image->first->range.start + segment->offset;
			image->range = (struct range){ base, base };
			image->bias = base - segment->address;
			placed = true;
		}
		has_code |= (segment->flags & PF_X) != 0;
		uint64_t end = add_saturating(image->bias + segment->address, segment->memory_size);
		image->range.end = max_u64(image->range.end, end);
	}
	return has_code;
}

static bool is_loaded(const struct image *image, const struct address_space *space)
{
	for (size_t i = 0; i < image->header.segment_count; i++) {
		const struct elf_segment *segment = &image->segments[i];
		if (segment->type == PT_LOAD && segment->file_size &&
		    !is_in_place(image, space, segment))
			return false;
	}
	return true;
}

static void set_path(struct image *image, struct bytes path)
{
	size_t marked_size = path.size;
	path = bytes_without_suffix(path, " (deleted)");
	image->deleted = path.size < marked_size;
	size_t size = min_u64(path.size, sizeof image->path - 1);
	if (size > 0) // a core may not name its files
		memcpy(image->path, path.data, size);
	image->path[size] = '\0';
}

bool image_read_headers(struct image *image, const struct address_space *space,
			const struct mapping *first)
{
	image->cpu = space->cpu;
	image->first = first;
	if (!read_headers(image, &space->memory, first->range.start) || !place_segments(image))
		return false;
	bool vdso = first->range.start == space->vdso;
	if (vdso) // its section headers lie beyond its one segment
		image->range = first->range;
	set_path(image, vdso ? bytes_of_string("linux-vdso.so.1") : first->path);
	return true;
}

bool image_read(struct image *image, const struct address_space *space, const struct mapping *first)
{
	return could_be_image(space, first) && image_read_headers(image, space, first) &&
	       is_loaded(image, space);
}

static struct bytes note_in_memory(struct image *image, const struct capture_memory *memory,
				   const char *owner, uint32_t type)
{
	struct bytes found = { 0 };
	for (size_t i = 0; i < image->header.segment_count && found.size == 0; i++) {
		const struct elf_segment *segment = &image->segments[i];
		if (segment->type != PT_NOTE)
			continue;
		size_t size = min_u64(segment->file_size, sizeof image->room);
		size = memory->read(memory->context, image->bias + segment->address, image->room,
				    size);
		found = elf_find_note(image->cpu, (struct bytes){ image->room, size },
				      segment->alignment, owner, type);
	}
	return found;
}

// The note is one flat JSON object. A key is a string with a colon after it.
struct bytes image_package_version(struct image *image, const struct address_space *space)
{
	struct bytes json =
		note_in_memory(image, &space->memory, PACKAGE_NOTE_OWNER, PACKAGE_NOTE_TYPE);
	const char key[] = "\"version\"";
	for (const uint8_t *at;
	     json.size && (at = memmem(json.data, json.size, key, strlen(key)));) {
		json = bytes_from(json, (size_t)(at - json.data) + strlen(key));
		struct bytes rest = json, between = bytes_take_until(&rest, '"');
		if (between.size && memchr(between.data, ':', between.size) &&
		    !memchr(between.data, ',', between.size))
			return bytes_take_until(&rest, '"');
	}
	return (struct bytes){ 0 };
}

// Offsets count from the image's start, which is not the file's if it lies in an archive.
static bool read_file(const struct image *image, int fd, uint64_t offset, void *into, size_t size)
{
	return pread(fd, into, size, (off_t)(image->first->offset + offset)) == (ssize_t)size;
}

static bool read_section(const struct image *image, int fd, size_t number,
			 struct elf_section *section)
{
	uint8_t raw[ELF_MAX_RECORD_SIZE];
	size_t size = min_u64(image->header.section_size, sizeof raw);
	if (!read_file(image, fd, image->header.sections_at + number * size, raw, size))
		return false;
	*section = elf_parse_section(image->cpu, (struct bytes){ raw, size });
	return true;
}

static bool find_section(const struct image *image, int fd, const char *name,
			 struct elf_section *section)
{
	struct elf_section names;
	if (!read_section(image, fd, image->header.section_names, &names))
		return false;
	char found[32];
	size_t size = min_u64(strlen(name) + 1, sizeof found);
	for (size_t i = 0; i < image->header.section_count && read_section(image, fd, i, section);
	     i++)
		if (read_file(image, fd, names.offset + section->name, found, size) &&
		    memcmp(found, name, size) == 0)
			return true;
	return false;
}

// Breakpad folds whole blocks, so a short section's last block takes in the bytes after it.
static struct bytes hash_text(struct image *image, int fd)
{
	struct elf_section text;
	if (!find_section(image, fd, ".text", &text) || text.size == 0)
		return (struct bytes){ 0 };
	size_t size = min_u64(text.size, HASHED_TEXT);
	size += -size % HASH_SIZE;
	if (!read_file(image, fd, text.offset, image->room, size))
		return (struct bytes){ 0 };
	for (size_t i = HASH_SIZE; i < size; i++)
		image->room[i % HASH_SIZE] ^= image->room[i];
	return (struct bytes){ image->room, HASH_SIZE };
}

// Go's linker leaves the build id out of the note segment.
static struct bytes id_in_file(struct image *image, int fd)
{
	struct elf_section notes;
	if (!find_section(image, fd, ".note.gnu.build-id", &notes))
		return hash_text(image, fd);
	size_t size = min_u64(notes.size, sizeof image->room);
	if (!read_file(image, fd, notes.offset, image->room, size))
		return (struct bytes){ 0 };
	return elf_find_note(image->cpu, (struct bytes){ image->room, size }, notes.alignment,
			     ELF_NOTE_GNU, NT_GNU_BUILD_ID);
}

// The path may since have come to name another file, and a wrong id is worse than none.
static bool is_the_mapped_file(const struct image *image, int fd)
{
	struct stat status;
	uint8_t header[sizeof image->raw_header];
	return !image->deleted && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       read_file(image, fd, 0, header, sizeof header) &&
	       memcmp(header, image->raw_header, sizeof header) == 0;
}

struct bytes image_identify(struct image *image, const struct address_space *space)
{
	struct bytes id = note_in_memory(image, &space->memory, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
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
