#include "tests/oracle/guest.h"

#include "base/file.h"
#include "tests/oracle/fail.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static struct object read_object(struct guest *guest, struct bytes file)
{
	struct object object;
	struct error err;
	if (!object_read(&object, file, &guest->arena, &err))
		fail("%s", err.message);
	return object;
}

static struct object map_object(struct guest *guest, const char *path)
{
	struct bytes file;
	struct error err;
	if (!file_map(path, &file, &err))
		fail("%s: %s", path, err.message);
	return read_object(guest, file);
}

void guest_init(struct guest *guest, const char *path)
{
	*guest = (struct guest){ .path = path, .limit = UINT64_MAX };
	guest->program = map_object(guest, path);
	guest->cpu = cpu_find(guest->program.machine, guest->program.word_size);
	if (!guest->cpu)
		fail("%s is for ELF machine %u, which cpu.c lacks", path, guest->program.machine);
}

void guest_deinit(struct guest *guest)
{
	vector_each(image, &guest->images)
		if (!image->is_vdso)
			file_unmap(&image->object.file);
	file_unmap(&guest->program.file);
	vector_deinit(&guest->images);
	vector_deinit(&guest->regions);
	arena_deinit(&guest->arena);
	close(guest->memory);
}

static bool try_read(const struct guest *guest, uint64_t address, void *out, size_t size)
{
	return pread(guest->memory, out, size, (off_t)(guest->host_base + address)) ==
	       (ssize_t)size;
}

void guest_read(const struct guest *guest, uint64_t address, void *out, size_t size)
{
	if (!try_read(guest, address, out, size))
		fail("cannot read %zu bytes at %#jx: %m", size, (uintmax_t)address);
}

static struct bytes copy_out(struct guest *guest, uint64_t start, uint64_t end)
{
	uint8_t *copy = arena_array(&guest->arena, end - start, 1);
	guest_read(guest, start, copy, end - start);
	return (struct bytes){ copy, end - start };
}

static struct cursor read_into(const struct guest *guest, uint64_t address, uint8_t *room,
			       size_t size)
{
	guest_read(guest, address, room, size);
	return cursor_over((struct bytes){ room, size }, guest->program.big_endian);
}

uint64_t guest_word(const struct guest *guest, uint64_t address)
{
	uint8_t room[8];
	struct cursor c = read_into(guest, address, room, guest->cpu->word_size);
	return cursor_uint(&c, c.size);
}

struct instruction guest_instruction(const struct guest *guest, const struct context *context)
{
	uint8_t room[4];
	return guest->cpu->decode(
		read_into(guest, context->word[guest->cpu->pc], room, sizeof room), context);
}

void guest_attach(struct guest *guest, pid_t pid, uint64_t sp)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/mem", pid);
	guest->pid = pid;
	guest->memory = open(path, O_RDWR | O_CLOEXEC);
	if (guest->memory < 0)
		fail("%s: %m", path);

	// argc, the arguments and a null, then the environment and a null.
	uint64_t word = guest->cpu->word_size, start = sp + (guest_word(guest, sp) + 2) * word;
	while (guest_word(guest, start))
		start += word;
	start += word;
	uint64_t end = start;
	for (uint64_t type = AT_IGNORE; type != AT_NULL; end += 2 * word) {
		type = guest_word(guest, end);
		if (type == AT_ENTRY)
			guest->entry = guest_word(guest, end + word);
		else if (type == AT_SYSINFO_EHDR)
			guest->vdso = guest_word(guest, end + word);
	}
	guest->auxiliary_vector = copy_out(guest, start, end);
}

// Under ppc64's first ABI a function's address is that of a descriptor, which is read from the
// file because the loader may not have relocated it yet.
static uint64_t code_of(const struct guest *guest, uint64_t linked_address)
{
	const struct object *program = &guest->program;
	if (object_section(program, ".opd")) {
		struct cursor descriptor =
			cursor_over(object_bytes_at(program, linked_address), program->big_endian);
		linked_address = cursor_u64(&descriptor);
	}
	return cpu_code_address(guest->cpu, guest->entry - program->entry + linked_address);
}

uint64_t guest_entry(const struct guest *guest)
{
	return code_of(guest, guest->program.entry);
}

uint64_t guest_function(const struct guest *guest, const char *name)
{
	elf_version(EV_CURRENT);
	int fd = open(guest->path, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	uint64_t found = 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
			if (strcmp(elf_strptr(elf, header.sh_link, symbol.st_name), name) == 0)
				found = symbol.st_value;
	}
	elf_end(elf);
	close(fd);
	if (!found)
		fail("%s has no function called %s", guest->path, name);
	return code_of(guest, found);
}

// Calls `visit` with each mapping of the guest. The path lasts only for the call.
static void each_region(struct guest *guest, void (*visit)(struct guest *, struct region))
{
	char line[PATH_MAX + 128];
	snprintf(line, sizeof line, "/proc/%d/maps", guest->pid);
	FILE *maps = fopen(line, "re");
	if (!maps)
		fail("%s: %m", line);
	while (fgets(line, sizeof line, maps)) {
		line[strcspn(line, "\n")] = 0;
		char *at;
		struct region region = { .start = strtoull(line, &at, 16) - guest->host_base };
		region.end = strtoull(at + 1, &at, 16) - guest->host_base;
		region.flags = (at[1] == 'r' ? PF_R : 0) | (at[2] == 'w' ? PF_W : 0);
		region.file_offset = strtoull(at + 5, &at, 16);
		region.path = strchr(at, '/');
		if (region.start < guest->limit && region.flags)
			visit(guest, region);
	}
	fclose(maps);
}

static void add_image(struct guest *guest, struct region region)
{
	struct image image = { .start = region.start, .is_vdso = region.start == guest->vdso };
	char magic[SELFMAG];
	if (image.is_vdso) {
		image.path = "linux-vdso.so.1";
		image.object = read_object(guest, copy_out(guest, region.start, region.end));
	} else if (region.path && region.file_offset == 0 && !guest_image_at(guest, region.start) &&
		   try_read(guest, region.start, magic, SELFMAG) &&
		   memcmp(magic, ELFMAG, SELFMAG) == 0) {
		image.path = arena_printf(&guest->arena, "%s", region.path);
		image.object = map_object(guest, image.path);
	} else {
		return;
	}
	image.end = image.start + round_up(image.object.end - image.object.base, GUEST_PAGE);
	vector_push(&guest->images, image);
}

void guest_find_images(struct guest *guest)
{
	each_region(guest, add_image);
	guest_read_regions(guest);
}

// qemu never lets the host execute the guest's code, so the headers have to say where it is.
static bool holds_code(const struct image *image, struct region region)
{
	for (size_t i = 0; i < image->object.segment_count; i++) {
		const struct segment *segment = &image->object.segments[i];
		uint64_t start = image->start + segment->address - image->object.base;
		if (segment->type == PT_LOAD && (segment->flags & PF_X) && start < region.end &&
		    region.start < start + segment->memory_size)
			return true;
	}
	return false;
}

static void add_region(struct guest *guest, struct region region)
{
	const struct image *image = guest_image_at(guest, region.start);
	region.path = image && region.path ? image->path : NULL;
	if (image && holds_code(image, region))
		region.flags |= PF_X;
	vector_push(&guest->regions, region);
}

void guest_read_regions(struct guest *guest)
{
	guest->regions.count = 0;
	each_region(guest, add_region);
}

const struct image *guest_image_at(const struct guest *guest, uint64_t address)
{
	vector_each(image, &guest->images)
		if (address >= image->start && address < image->end)
			return image;
	return NULL;
}

const struct region *guest_region_at(const struct guest *guest, uint64_t address)
{
	vector_each(region, &guest->regions)
		if (address >= region->start && address < region->end)
			return region;
	return NULL;
}
