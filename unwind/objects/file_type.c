// Knowing files by their first bytes, well enough to tell someone what they sent by mistake.
#include "base/decompress.h"
#include "unwind/include/unspool.h"
#include "unwind/objects/object.h"

#include <ctype.h>

#define HEAD_SIZE 512

static const struct signature {
	size_t offset;
	const char *magic;
	struct file_type type;
} signatures[] = {
	{ 0, "MDMP", { FILE_MINIDUMP, "a minidump" } },
	{ 0, "PMDM", { FILE_MINIDUMP, "a minidump" } },
	{ 0, "MODULE ", { FILE_BREAKPAD, "a Breakpad symbol file" } },
	{ 0, "Microsoft C/C++ ", { FILE_OTHER, "a Windows PDB file" } },
	{ 0, "MZ", { FILE_OTHER, "a Windows executable" } },
	{ 0, "PAGEDU", { FILE_OTHER, "a Windows kernel dump" } },
	{ 1, "\xfa\xed\xfe", { FILE_OTHER, "a Mach-O file" } },
	{ 0, "\xca\xfe\xba\xbe", { FILE_OTHER, "a universal Mach-O or Java class file" } },
	{ 0, "!<arch>\ndebian", { FILE_OTHER, "a Debian package" } },
	{ 0, "!<arch>", { FILE_OTHER, "a static library" } },
	{ 0, "\xed\xab\xee\xdb", { FILE_OTHER, "an RPM package" } },
	{ 0, "PK\3\4", { FILE_OTHER, "a zip archive" } },
	{ 257, "ustar", { FILE_OTHER, "a tar archive" } },
	{ 0, "\3757zXZ", { FILE_OTHER, "an xz-compressed file" } },
	{ 0, "BZh", { FILE_OTHER, "a bzip2-compressed file" } },
	{ 0, "\x04\x22\x4d\x18", { FILE_OTHER, "an lz4-compressed file" } },
	{ 0, "\x89PNG", { FILE_OTHER, "a PNG image" } },
	{ 0, "\xff\xd8\xff", { FILE_OTHER, "a JPEG image" } },
	{ 0, "%PDF", { FILE_OTHER, "a PDF document" } },
	{ 0, "SQLite format", { FILE_OTHER, "an SQLite database" } },
	{ 0, "\xff\xfe", { FILE_OTHER, "UTF-16 text, where only UTF-8 is read" } },
	{ 0, "\xfe\xff", { FILE_OTHER, "UTF-16 text, where only UTF-8 is read" } },
	{ 0, "#!", { FILE_OTHER, "a script" } },
	{ 0, "version https://git-lfs", { FILE_OTHER, "a Git LFS pointer" } },
	{ 0, "TURNU", { FILE_OTHER, "a minidump encoded as base64" } },
};

static struct file_type elf_type(struct bytes head)
{
	struct cursor c = cursor_at(head, EI_DATA, false);
	c.big_endian = cursor_u8(&c) == ELFDATA2MSB;
	cursor_seek(&c, EI_NIDENT);
	switch (cursor_u16(&c)) {
	case ET_CORE:
		return (struct file_type){ FILE_CORE, "a core file" };
	case ET_EXEC:
	case ET_DYN:
		return (struct file_type){ FILE_ELF, "an ELF executable or library" };
	case ET_REL:
		return (struct file_type){ FILE_ELF_OBJECT,
					   "an ELF object that has not been linked" };
	default:
		return (struct file_type){ FILE_OTHER, "a damaged ELF file" };
	}
}

static struct file_type text_type(struct bytes head)
{
	if (bytes_start_with(head, "\xef\xbb\xbf"))
		head = bytes_from(head, 3);
	while (head.size > 0 && isspace(head.data[0]))
		head = bytes_from(head, 1);
	for (size_t i = 0; i < head.size; i++)
		if (head.data[i] < ' ' && !isspace(head.data[i]) && head.data[i] != '\33')
			return (struct file_type){ FILE_OTHER, "binary data of no known kind" };
	if (bytes_start_with(head, "{"))
		return (struct file_type){ FILE_JSON, "JSON" };
	if (bytes_start_with(head, "<"))
		return (struct file_type){ FILE_OTHER, "HTML or XML" };
	return (struct file_type){ FILE_OTHER, "plain text" };
}

struct file_type unspool_file_type(struct bytes head)
{
	head = bytes_clip(head, 0, HEAD_SIZE);
	if (head.size == 0)
		return (struct file_type){ FILE_OTHER, "an empty file" };
	if (bytes_start_with(head, ELFMAG))
		return elf_type(head);
	if (is_compressed(head))
		return (struct file_type){ FILE_COMPRESSED, "a compressed file" };
	for (size_t i = 0; i < COUNT_OF(signatures); i++)
		if (bytes_start_with(bytes_from(head, signatures[i].offset), signatures[i].magic))
			return signatures[i].type;
	return text_type(head);
}
