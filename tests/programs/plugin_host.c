// Crashes under a library that was loaded in an unusual way:
//
//     deleted FILE FUNCTION    by dlopen, and then unlinked
//     split FILE FUNCTION      by dlopen, with a page of its code then made writable
//     archive FILE OFFSET...   by hand, side by side; it calls the entry point of the last
//     holes FILE OTHER         by hand, with OTHER and anonymous memory between its segments
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define PAGE 4096UL
#define ROOM (64UL << 20)

typedef void entry_point(void (*next)(void));

static int *volatile nowhere = (int *)0x40;
static volatile int sink;

KEEP static void fault(void)
{
	*nowhere = 1;
}

// Maps the library at `offset` in the file, and moves `*next` past it.
static entry_point *load(const char *path, off_t offset, char **next)
{
	struct {
		ElfW(Ehdr) file;
		ElfW(Phdr) segments[16];
	} headers;
	int fd = open(path, O_RDONLY);
	if (pread(fd, &headers, sizeof headers, offset) != sizeof headers)
		exit(1);
	char *base = *next;
	for (const ElfW(Phdr) *s = headers.segments; s < headers.segments + headers.file.e_phnum;
	     s++) {
		if (s->p_type != PT_LOAD)
			continue;
		size_t lead = s->p_vaddr % PAGE,
		       size = (lead + s->p_memsz + PAGE - 1) / PAGE * PAGE;
		int access = PROT_READ | (s->p_flags & PF_W ? PROT_WRITE : 0) |
			     (s->p_flags & PF_X ? PROT_EXEC : 0);
		int kind = MAP_PRIVATE | MAP_FIXED | (s->p_filesz ? 0 : MAP_ANONYMOUS);
		char *start = mmap(base + s->p_vaddr - lead, size, access, kind, fd,
				   offset + (off_t)(s->p_offset - lead));
		*next = start + size;
	}
	return (entry_point *)(base + headers.file.e_entry);
}

static entry_point *load_by_hand(int argc, char **argv)
{
	char *room = mmap(NULL, ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *next = room;
	entry_point *entry = NULL;
	if (strcmp(argv[1], "archive") == 0) {
		for (int i = 3; i < argc; i++)
			entry = load(argv[2], strtol(argv[i], NULL, 10), &next);
		return entry;
	}
	entry = load(argv[2], 0, &next);
	next = room + 16 * PAGE;
	load(argv[3], 0, &next);
	return entry;
}

static entry_point *load_properly(char **argv)
{
	char *entry = dlsym(dlopen(argv[2], RTLD_NOW), argv[3]);
	if (strcmp(argv[1], "split") == 0) {
		mprotect(entry - (size_t)entry % PAGE + PAGE, PAGE, PROT_READ | PROT_WRITE);
		return (entry_point *)entry;
	}
	unlink(argv[2]);
	// Has a core hold private mappings of files too.
	FILE *filter = fopen("/proc/self/coredump_filter", "w");
	if (!filter || fputs("0x37", filter) < 0 || fclose(filter) != 0)
		exit(1);
	return (entry_point *)entry;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	int is_proper = strcmp(argv[1], "deleted") == 0 || strcmp(argv[1], "split") == 0;
	entry_point *entry = is_proper ? load_properly(argv) : load_by_hand(argc, argv);
	if (entry)
		entry(fault);
	return sink;
}
