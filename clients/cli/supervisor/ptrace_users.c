// Catching the call itself would be exact. But stopping at every system call is slow, and a seccomp
// filter would stay with the process for good, and fail the call once we had gone.
#include "clients/cli/supervisor/ptrace_users.h"

#include "clients/cli/supervisor/proc.h"

#include <gelf.h>
#include <unistd.h>

#define MAX_SYMBOLS (1 << 20)

static bool is_telltale(const char *name)
{
	return strcmp(name, "ptrace") == 0 || strcmp(name, "__asan_init") == 0 ||
	       strcmp(name, "__lsan_init") == 0;
}

static Elf_Scn *find_section(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type == type)
			break;
	return section;
}

static bool has_telltale(Elf *elf)
{
	GElf_Shdr header;
	Elf_Scn *table =
		find_section(elf, SHT_DYNSYM, &header) ?: find_section(elf, SHT_SYMTAB, &header);
	Elf_Data *symbols = table ? elf_getdata(table, NULL) : NULL;
	GElf_Sym symbol;
	for (int i = 0; symbols && i < MAX_SYMBOLS && gelf_getsym(symbols, i, &symbol); i++)
		if (is_telltale(elf_strptr(elf, header.sh_link, symbol.st_name) ?: ""))
			return true;
	return false;
}

bool uses_ptrace(pid_t pid)
{
	int fd = proc_open(pid, "exe");
	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool found = elf && has_telltale(elf);
	elf_end(elf);
	close(fd);
	return found;
}
