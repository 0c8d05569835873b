// Knowing files by their first bytes, well enough to tell someone what they sent by mistake.
#include "base/container.h"
#include "base/text.h"
#include "unwind/include/engine.h"
#include "unwind/objects/object.h"

#include <ctype.h>

// It is not read, but is no file to pass over in silence either.
#define UTF16_MODULE "\xff\xfeM\0O\0D\0U\0L\0E\0 "
#define HEAD_SIZE 512

#define MACH_O_MAGIC_32 0xfeedface
#define MACH_O_MAGIC_64 0xfeedfacf
#define MACH_O_OBJECT 1
#define MACH_O_CORE 4
#define OLDEST_JAVA_VERSION 45

static const struct signature {
	const char *magic;
	struct file_type type;
} signatures[] = {
	{ "MDMP", { FILE_MINIDUMP, "a minidump" } },
	{ "PMDM", { FILE_MINIDUMP, "a minidump" } },
	{ "Microsoft C/C++ MSF 7", { FILE_FOREIGN, "a Windows PDB file" } },
	{ "Microsoft C/C++ program", { FILE_OTHER, "a PDB file from before Visual C++ 7" } },
	{ "BSJB", { FILE_OTHER, "a .NET portable PDB file" } },
	{ "PAGEDU", { FILE_OTHER, "a Windows kernel dump" } },
	{ "!<arch>", { FILE_OTHER, "a static library" } },
	{ "!<thin>", { FILE_OTHER, "a static library" } },
	{ "\x89PNG", { FILE_OTHER, "a PNG image" } },
	{ "\xff\xd8\xff", { FILE_OTHER, "a JPEG image" } },
	{ "%PDF", { FILE_OTHER, "a PDF document" } },
	{ "SQLite format", { FILE_OTHER, "an SQLite database" } },
	{ "\xff\xfe", { FILE_OTHER, "UTF-16 text, where only UTF-8 is read" } },
	{ "\xfe\xff", { FILE_OTHER, "UTF-16 text, where only UTF-8 is read" } },
	{ "#!", { FILE_OTHER, "a script" } },
	{ "version https://git-lfs", { FILE_OTHER, "a Git LFS pointer" } },
	{ "TURNU", { FILE_OTHER, "a minidump encoded as base64" } },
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

static struct file_type mach_o_type(struct bytes head)
{
	struct cursor c = cursor_at(head, 12, bytes_start_with(head, "\xfe"));
	switch (cursor_u32(&c)) {
	case MACH_O_OBJECT:
		return (struct file_type){ FILE_OTHER, "a Mach-O object that has not been linked" };
	case MACH_O_CORE:
		return (struct file_type){ FILE_OTHER, "a macOS core file" };
	default:
		return (struct file_type){ FILE_FOREIGN, "a Mach-O file" };
	}
}

static bool is_mach_o(struct bytes head)
{
	struct cursor c = cursor_over(head, bytes_start_with(head, "\xfe"));
	uint32_t magic = cursor_u32(&c);
	return magic == MACH_O_MAGIC_32 || magic == MACH_O_MAGIC_64;
}

// The two share a magic number. After it, one has a count of CPUs and the other its version.
static struct file_type universal_or_java_type(struct bytes head)
{
	struct cursor c = cursor_at(head, 4, true);
	if (cursor_u32(&c) < OLDEST_JAVA_VERSION)
		return (struct file_type){ FILE_FOREIGN, "a universal Mach-O file" };
	return (struct file_type){ FILE_OTHER, "a Java class file" };
}

// A long DOS stub puts the signature out of sight, but text cannot spell so small an offset.
static bool is_pe(struct bytes head)
{
	struct cursor c = cursor_at(head, 0x3c, false);
	uint32_t offset = cursor_u32(&c);
	if (!bytes_start_with(head, "MZ") || c.failed)
		return false;
	if (offset > HEAD_SIZE - 4)
		return offset < 64 * KIB;
	return bytes_equal(bytes_clip(head, offset, 4),
			   (struct bytes){ (const uint8_t *)"PE\0", 4 });
}

// No JSON document has one object straight after another. sentry-native's first line may be too
// long to see past, but starts with the DSN.
static bool is_envelope(struct bytes head)
{
	struct bytes line = bytes_without_suffix(bytes_take_until(&head, '\n'), "\r");
	if (head.size == 0)
		return bytes_start_with(line, "{\"dsn\":") && line.size >= HEAD_SIZE - 1;
	return bytes_start_with(line, "{") && bytes_without_suffix(line, "}").size < line.size &&
	       bytes_start_with(head, "{") && memmem(head.data, head.size, "\"type\"", 6);
}

static struct file_type text_type(struct bytes head)
{
	if (is_envelope(head))
		return (struct file_type){ FILE_OTHER, "a Sentry envelope" };
	head = text_unmarked(head);
	while (head.size > 0 && isspace(head.data[0]))
		head = bytes_from(head, 1);
	if (bytes_start_with(head, "MODULE "))
		return (struct file_type){ FILE_BREAKPAD, "a Breakpad symbol file" };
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
	enum container container = container_of(head);
	if (container == CONTAINER_GZIP || container == CONTAINER_ZSTD)
		return (struct file_type){ FILE_COMPRESSED, "a compressed file" };
	// A tar archive begins with a member's name, which may be anything: so it is asked first.
	if (container != CONTAINER_NONE)
		return (struct file_type){ FILE_PACKAGE, container_description(container) };
	if (bytes_equal(bytes_clip(head, 0, sizeof UTF16_MODULE),
			(struct bytes){ (const uint8_t *)UTF16_MODULE, sizeof UTF16_MODULE }))
		return (struct file_type){ FILE_BREAKPAD, "a Breakpad symbol file" };
	for (size_t i = 0; i < COUNT_OF(signatures); i++)
		if (bytes_start_with(head, signatures[i].magic))
			return signatures[i].type;
	if (is_mach_o(head))
		return mach_o_type(head);
	if (bytes_start_with(head, "\xca\xfe\xba\xbe") ||
	    bytes_start_with(head, "\xca\xfe\xba\xbf"))
		return universal_or_java_type(head);
	if (is_pe(head))
		return (struct file_type){ FILE_FOREIGN, "a Windows executable or DLL" };
	return text_type(head);
}
