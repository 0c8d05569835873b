#include "unwind/breakpad/sym_file.h"

#include "base/text.h"
#include "unwind/breakpad/sym_words.h"

#include <ctype.h>
#include <strings.h>

#define GUID_DIGITS 32
#define SHORTEST_ID 9 // the oldest PDB files have a time and an age
#define LONGEST_ID (GUID_DIGITS + 8)
#define MAX_BUILD_ID_SIZE 256
#define MAX_FILE_NAME_SIZE 1024

// Where the tools' names for a CPU differ from ours. Each stands for all that start with it.
static const struct {
	const char *prefix;
	const struct arch *arch;
} spellings[] = {
	{ "x86_64", &arch_amd64 }, { "arm64_32", NULL }, { "arm64", &arch_arm64 },
	{ "arm", &arch_arm },	   { "riscv32", NULL },	 { "riscv", &arch_riscv64 },
	{ "s390", &arch_s390x },
};

static const struct arch *arch_by_spelling(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(spellings); i++)
		if (strncasecmp(name, spellings[i].prefix, strlen(spellings[i].prefix)) == 0)
			return spellings[i].arch;
	return arch_by_name(name);
}

static enum sym_origin origin_by_system(const char *name)
{
	if (strncasecmp(name, "win", 3) == 0)
		return SYM_FROM_PE;
	return strncasecmp(name, "mac", 3) == 0 || strcasecmp(name, "ios") == 0 ? SYM_FROM_MACH_O
										: SYM_FROM_ELF;
}

static const char *copy_name(struct arena *arena, struct bytes text)
{
	return arena_string(arena, utf8_prefix(skip_spaces(text), MAX_FILE_NAME_SIZE));
}

static bool is_hex(struct bytes text, size_t shortest, size_t longest)
{
	if (text.size < shortest || text.size > longest)
		return false;
	for (size_t i = 0; i < text.size; i++)
		if (hex_digit(text.data[i]) < 0)
			return false;
	return true;
}

// Spelled as a snapshot's is: in capitals but for the age, which is there and is not padded.
static const char *read_debug_id(struct arena *arena, struct bytes digits)
{
	char id[LONGEST_ID + 1] = "";
	size_t size = 0, age_at = digits.size < GUID_DIGITS ? SHORTEST_ID - 1 : GUID_DIGITS;
	for (size_t i = 0; i < digits.size; i++)
		if (size != GUID_DIGITS || digits.data[i] != '0')
			id[size++] = (char)(i < age_at ? toupper : tolower)(digits.data[i]);
	if (size == GUID_DIGITS)
		id[size++] = '0';
	return strspn(id, "0") < min_u64(size, GUID_DIGITS) ? arena_printf(arena, "%s", id) : NULL;
}

// A build id is believed only if the debug id came from it. For a big-endian module, some tools
// take its first bytes as they lie.
static void read_build_id(struct sym_file *file, struct bytes digits, struct arena *arena)
{
	uint8_t id[MAX_BUILD_ID_SIZE];
	size_t size = digits.size / 2;
	for (size_t i = 0; i < size; i++)
		id[i] = (uint8_t)(hex_digit(digits.data[2 * i]) * 16 +
				  hex_digit(digits.data[2 * i + 1]));
	struct identity identity = identity_from_build_id(arena, (struct bytes){ id, size });
	const char *stated = file->identity.debug_id;
	if (!stated || !identity.debug_id || digits.size % 2 != 0 ||
	    (strcmp(identity.debug_id, stated) != 0 &&
	     strncasecmp(identity.code_id, stated, min_u64(digits.size, GUID_DIGITS)) != 0))
		return;
	file->identity = identity;
	file->has_whole_build_id = digits.size != GUID_DIGITS;
}

static void read_code_id(struct sym_file *file, struct bytes line, struct arena *arena)
{
	struct bytes digits = take_word(&line);
	if (!is_hex(digits, 2, (size_t)2 * MAX_BUILD_ID_SIZE))
		return;
	file->code_file = copy_name(arena, line);
	if (file->origin == SYM_FROM_ELF) {
		read_build_id(file, digits, arena);
		return;
	}
	char id[2 * MAX_BUILD_ID_SIZE];
	for (size_t i = 0; i < digits.size; i++)
		id[i] = (char)tolower(digits.data[i]);
	file->identity.code_id = arena_printf(arena, "%.*s", (int)digits.size, id);
}

bool sym_file_open(struct sym_file *file, struct bytes bytes, struct arena *arena,
		   struct error *err)
{
	*file = (struct sym_file){ .whole = bytes, .code_file = "" };
	file->ends_mid_line = bytes_without_suffix(bytes, "\n").size == bytes.size;
	file->body = text_unmarked(bytes);
	file->head_number = 1 + skip_blank_lines(&file->body);
	file->head = take_line(&file->body);

	if (text_is_utf16(bytes))
		return error_set(err, ERR_MALFORMED,
				 "this Breakpad symbol file is in UTF-16, as PowerShell's > "
				 "writes; save it as UTF-8, or use dump_syms --output");
	if (file->body.size == 0 && file->head.size > 0 &&
	    memchr(file->head.data, '\r', file->head.size))
		return error_set(err, ERR_MALFORMED,
				 "this Breakpad symbol file has lines that end in CR alone; save "
				 "it with LF or CRLF");

	struct bytes line = file->head;
	bool is_module = take_keyword(&line, "MODULE");
	file->origin = origin_by_system(copy_name(arena, take_word(&line)));
	file->arch = arch_by_spelling(copy_name(arena, take_word(&line)));
	struct bytes id = take_word(&line);
	// With nothing after it, the id may itself be cut short.
	bool is_cut = line.size == 0 && file->ends_mid_line && file->body.size == 0;
	if (!is_module || is_cut || !is_hex(id, SHORTEST_ID, LONGEST_ID))
		return error_set(
			err, is_cut ? ERR_TRUNCATED : ERR_MALFORMED,
			"this Breakpad symbol file does not start with \"MODULE system cpu "
			"id name\"; %s",
			is_cut ? "check that it was copied whole" : "make it again with dump_syms");
	file->identity.debug_id = read_debug_id(arena, id);
	file->debug_file = copy_name(arena, line);

	for (struct bytes rest = file->body;
	     line = take_filled_line(&rest), take_keyword(&line, "INFO");) {
		if (take_keyword(&line, "CODE_ID")) {
			// A build id that is cut short would still yield the same debug id.
			if (rest.size > 0 || !file->ends_mid_line)
				read_code_id(file, line, arena);
			break;
		}
	}
	return !arena->failed || error_no_memory(err);
}
