// A JIT in miniature. It loads objects of one function each, describes them, and crashes below them
// all.
//
//     jit_host HOW OTHERS OBJECT...
//
// OTHERS more functions are registered after them, and never run.
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOT_SIZE 256
#define MAX_IMAGE_SIZE 65536
#define MAX_OBJECTS 8

typedef int step(void *const *next);

struct entry {
	struct entry *next, *previous;
	const char *image;
	uint64_t size;
};

struct {
	uint32_t version, action;
	struct entry *relevant, *first;
} __jit_debug_descriptor = { .version = 1 }; // NOLINT: the name is GDB's

void __jit_debug_register_code(void); // NOLINT

__attribute__((noinline)) void __jit_debug_register_code(void) // NOLINT
{
	__asm__ volatile("" ::: "memory");
}

static const char *how;

static bool is(const char *name)
{
	return strcmp(how, name) == 0;
}

static ElfW(Shdr) * text_of(char *image)
{
	ElfW(Ehdr) *header = (void *)image;
	ElfW(Shdr) *section = (void *)(image + header->e_shoff);
	while (!(section->sh_flags & SHF_EXECINSTR))
		section++;
	return section;
}

static struct entry *publish(const char *original, size_t size, const char *code)
{
	struct entry *entry = calloc(1, sizeof *entry);
	char *image = memcpy(calloc(1, size ?: 1), original, size);
	ElfW(Ehdr) *header = (void *)image;
	ElfW(Shdr) *sections = (void *)(image + header->e_shoff);
	// As LLVM does. Other JITs give an address to the code alone.
	for (size_t i = 0; i < header->e_shnum && is("plain"); i++)
		sections[i].sh_addr =
			sections[i].sh_flags & SHF_ALLOC ? (uintptr_t)code + SLOT_SIZE / 2 : 0;
	text_of(image)->sh_addr = (uintptr_t)code;
	*entry = (struct entry){ __jit_debug_descriptor.first, NULL, image, size };
	if (entry->next)
		entry->next->previous = entry;
	__jit_debug_descriptor.first = __jit_debug_descriptor.relevant = entry;
	__jit_debug_descriptor.action = 1;
	__jit_debug_register_code();
	return entry;
}

static void add_to_perf_map(const char *code, size_t size, const char *path)
{
	char name[64];
	snprintf(name, sizeof name, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(getenv("PERF_MAP") ?: name, "a");
	fprintf(map, "%jx %zx %s at %p\n", (uintmax_t)(uintptr_t)code, size, strrchr(path, '/') + 1,
		(const void *)code);
	fclose(map);
}

// Programs keep pointers to the ELF headers of what they have loaded, and so does the kernel: the
// vDSO's lies where an entry has its image, for an entry that starts at the environment's end.
static void add_lookalikes(void)
{
	static volatile struct {
		uint32_t version, action;
		const void *relevant, *first;
	} heads[2] = { { .version = 1 }, { .version = 1 } };
	static struct entry loaded;
	char **end = environ;
	while (*end)
		end++;
	loaded.image = (const char *)(getauxval(AT_PHDR) - sizeof(ElfW(Ehdr)));
	heads[0].first = end;
	heads[1].first = &loaded;
}

// `oldest` is the outermost function's entry.
static void spoil(struct entry *oldest)
{
	struct entry *first = __jit_debug_descriptor.first;
	if (is("cycle"))
		oldest->next = first;
	else if (is("wild_link"))
		oldest->next = (struct entry *)0x4000;
	else if (is("huge_size"))
		oldest->size = UINT64_MAX / 2;
	else if (is("missing_image"))
		oldest->image = (const char *)0x4000;
	else if (is("half_made"))
		*first = (struct entry){ .next = first->next };
	else if (is("lookalikes"))
		add_lookalikes();
}

static __attribute__((noinline)) int crash(void *const *next)
{
	return *(volatile int *)*next + 1; // @crash
}

// A JIT that keeps its code from being writable maps it from a file.
static char *make_room(size_t size)
{
	int fd = is("memfd") ? memfd_create("code", 0) : is("file") ? fileno(tmpfile()) : -1;
	if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
		abort();
	static _Alignas(65536) char array[65536];
	if (is("array") && mprotect(array, sizeof array, PROT_READ | PROT_WRITE | PROT_EXEC) == 0)
		return array;
	return mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
		    fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
}

int main(int argc, char **argv)
{
	static char image[MAX_IMAGE_SIZE];
	how = argv[1];
	size_t others = strtoul(argv[2], NULL, 10), size = 0;
	char *code = make_room((MAX_OBJECTS + others) * SLOT_SIZE);
	void *steps[MAX_OBJECTS + 2] = { 0 };
	struct entry *oldest = NULL;
	int count = 0;
	for (; count < argc - 3 && count < MAX_OBJECTS; count++, code += SLOT_SIZE) {
		size = (size_t)read(open(argv[3 + count], O_RDONLY), image, sizeof image);
		const ElfW(Shdr) *text = text_of(image);
		steps[count] = memcpy(code, image + text->sh_offset, text->sh_size);
		__builtin___clear_cache(code, code + SLOT_SIZE);
		if (is("perf_map")) {
			add_to_perf_map(code, text->sh_size, argv[3 + count]);
		} else if (!is("silent")) {
			struct entry *entry = publish(image, size, code);
			oldest = oldest ?: entry;
		}
	}
	for (; others > 0; others--, code += SLOT_SIZE)
		publish(image, size, code);
	spoil(oldest);
	steps[count] = (void *)crash;
	return ((step *)steps[0])(steps + 1) + 1; // @main
}
