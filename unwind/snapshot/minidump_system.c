// A minidump's system information: which system it was, and its version.
#include "unwind/snapshot/minidump.h"

#define CPU_COUNT_AT 6
#define MAX_DETAILS_SIZE 256

static const struct platform {
	uint32_t id;
	enum system system;
	const char *name;
} platforms[] = {
	{ 1, SYSTEM_WINDOWS, "Windows NT" },  { 2, SYSTEM_WINDOWS, "Windows NT" },
	{ 0x8101, SYSTEM_APPLE, "Mac OS X" }, { 0x8102, SYSTEM_APPLE, "iOS" },
	{ 0x8201, SYSTEM_LINUX, "Linux" },    { 0x8202, SYSTEM_OTHER, "Solaris" },
	{ 0x8203, SYSTEM_LINUX, "Android" },  { 0x8204, SYSTEM_OTHER, "PS3" },
	{ 0x8205, SYSTEM_OTHER, "NaCl" },     { 0x8206, SYSTEM_OTHER, "Fuchsia" },
};

static struct bytes trimmed(struct bytes text)
{
	while (text.size > 0 && text.data[text.size - 1] <= ' ')
		text.size--;
	while (text.size > 0 && text.data[0] <= ' ')
		text = bytes_from(text, 1);
	return text;
}

// Breakpad leaves Linux's numbers at zero, and gives what uname does: the system's name, the
// release, the build and the machine. The middle two are the version.
static struct bytes version_in_uname(struct bytes uname)
{
	bytes_take_until(&uname, ' ');
	uname = bytes_without_suffix(uname, " Linux/GNU");
	const uint8_t *last_gap = uname.size ? memrchr(uname.data, ' ', uname.size) : NULL;
	return last_gap ? bytes_clip(uname, 0, (size_t)(last_gap - uname.data)) : uname;
}

static const char *read_version(struct snapshot *s, struct cursor numbers, const char *details)
{
	unsigned major = cursor_u32(&numbers), minor = cursor_u32(&numbers),
		 build = cursor_u32(&numbers);
	struct bytes text = trimmed(bytes_of_string(details ?: ""));
	bool is_numbered = major || minor || build;
	if (!is_numbered && strcmp(s->os, "Linux") == 0)
		return snapshot_text(s, version_in_uname(text), MAX_DETAILS_SIZE);
	if (text.size == 0)
		return is_numbered ? arena_printf(s->arena, "%u.%u.%u", major, minor, build) : NULL;
	return arena_printf(s->arena, "%u.%u.%u %.*s", major, minor, build, (int)text.size,
			    text.data);
}

void minidump_system_read(struct minidump *dump, struct cursor c)
{
	struct snapshot *s = dump->snapshot;
	cursor_seek(&c, CPU_COUNT_AT);
	s->cpu_count = cursor_u8(&c);
	cursor_skip(&c, 1); // workstation or server
	struct cursor numbers = cursor_part(&c, 12);
	uint32_t id = cursor_u32(&c);
	const char *details = minidump_string(dump, cursor_u32(&c), MAX_DETAILS_SIZE);
	if (c.failed)
		return;
	const struct platform *known = NULL;
	for (size_t i = 0; i < COUNT_OF(platforms); i++)
		if (platforms[i].id == id)
			known = &platforms[i];
	s->system = known ? known->system : SYSTEM_OTHER;
	s->os = known ? known->name : arena_printf(s->arena, "0x%08x", id);
	s->os_version = read_version(s, numbers, details);
}
