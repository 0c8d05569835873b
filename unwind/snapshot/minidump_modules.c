// A minidump's modules, with the ids and the version that each system gives them.
#include "unwind/snapshot/minidump.h"

#define MODULE_SIZE 108
#define VERSION_INFO_SIZE 52
#define VERSION_SIGNATURE 0xfeef04bd
#define VERSION_LAYOUT 0x10000
#define GUID_SIZE 16

enum codeview {
	CODEVIEW_BUILD_ID = 0x4270454c, // "BpEL": Breakpad's own, for ELF
	CODEVIEW_GUID = 0x53445352,	// "RSDS": a PDB since version 7, or a Mach-O file's UUID
	CODEVIEW_TIME = 0x3031424e,	// "NB10": an older PDB
};

// Its first three fields follow the minidump's byte order, except that Linux's writers fill it
// with the bytes of a build id.
static const char *read_guid_and_age(struct snapshot *s, struct cursor *c)
{
	static const uint8_t swapped[GUID_SIZE] = { 3, 2, 1,  0,  5,  4,  7,  6,
						    8, 9, 10, 11, 12, 13, 14, 15 };
	struct bytes stored = cursor_bytes(c, GUID_SIZE);
	bool needs_swap = c->big_endian && s->system != SYSTEM_LINUX;
	uint8_t guid[GUID_SIZE] = { 0 };
	for (size_t i = 0; i < stored.size; i++)
		guid[needs_swap ? swapped[i] : i] = stored.data[i];
	return debug_id_from_guid(s->arena, (struct bytes){ guid, GUID_SIZE }, cursor_u32(c));
}

static const char *read_time_and_age(struct snapshot *s, struct cursor *c)
{
	cursor_skip(c, 4); // an offset, which is always 0
	unsigned time = cursor_u32(c), age = cursor_u32(c);
	return time && !c->failed ? arena_printf(s->arena, "%08X%x", time, age) : NULL;
}

static void read_codeview(struct snapshot *s, struct cursor c, struct module *module)
{
	uint32_t kind = cursor_u32(&c);
	if (kind == CODEVIEW_BUILD_ID) {
		module->identity = identity_from_build_id(s->arena, cursor_rest(&c));
	} else if (kind == CODEVIEW_GUID || kind == CODEVIEW_TIME) {
		module->identity.debug_id =
			kind == CODEVIEW_GUID ? read_guid_and_age(s, &c) : read_time_and_age(s, &c);
		module->debug_file = snapshot_text(s, cursor_rest(&c), UNSPOOL_MAX_NAME_SIZE);
	}
}

// A PE file is known by when it was linked and its size, and a Mach-O file by its UUID.
static const char *code_id_of(struct snapshot *s, const char *debug_id, uint32_t time,
			      uint32_t size)
{
	if (s->system == SYSTEM_WINDOWS)
		return arena_printf(s->arena, "%08x%x", time, size);
	char uuid[2 * GUID_SIZE];
	if (s->system != SYSTEM_APPLE || !debug_id || strlen(debug_id) < sizeof uuid)
		return NULL;
	for (size_t i = 0; i < sizeof uuid; i++)
		uuid[i] = (char)(debug_id[i] | 0x20); // lower case; the digits have the bit already
	return arena_printf(s->arena, "%.*s", (int)sizeof uuid, uuid);
}

// Windows packs the four numbers into two fields. Linux's writers give each a field of its own.
static const char *read_version(struct snapshot *s, struct cursor c)
{
	if (cursor_u32(&c) != VERSION_SIGNATURE || cursor_u32(&c) != VERSION_LAYOUT)
		return NULL;
	unsigned high = cursor_u32(&c), low = cursor_u32(&c);
	if (s->system == SYSTEM_WINDOWS || s->system == SYSTEM_APPLE)
		return arena_printf(s->arena, "%u.%u.%u.%u", high >> 16, high & 0xffff, low >> 16,
				    low & 0xffff);
	unsigned third = cursor_u32(&c), fourth = cursor_u32(&c);
	return arena_printf(s->arena, "%u.%u.%u.%u", high, low, third, fourth);
}

static void describe(struct minidump *dump, struct cursor c, uint32_t size, struct module *module)
{
	struct snapshot *s = dump->snapshot;
	cursor_skip(&c, 4); // a checksum
	uint32_t time = cursor_u32(&c);
	module->path = minidump_string(dump, cursor_u32(&c), UNSPOOL_MAX_NAME_SIZE);
	module->version = read_version(s, cursor_part(&c, VERSION_INFO_SIZE));
	read_codeview(s, minidump_location(dump, &c), module);
	if (!module->identity.code_id)
		module->identity.code_id = code_id_of(s, module->identity.debug_id, time, size);
}

void minidump_modules_read(struct minidump *dump, struct cursor stream)
{
	struct snapshot *s = dump->snapshot;
	// Entries may share their text, which must not multiply a small file into a large job.
	size_t ceiling = s->arena->used + 8 * dump->file.size + MIB;
	for (struct cursor list = minidump_list(dump, stream, MODULE_SIZE, "modules");
	     cursor_more(&list);) {
		struct cursor c = minidump_entry(&list, MODULE_SIZE);
		struct module module = { .start = cursor_u64(&c),
					 .is_main = s->modules.count == 0 };
		uint32_t size = cursor_u32(&c);
		module.end = add_saturating(module.start, size);
		if (s->arena->used < ceiling)
			describe(dump, c, size, &module);
		else
			warn(s->warnings,
			     "the modules' names expand beyond reason, and some were left out");
		if (!snapshot_add_module(s, module))
			return;
	}
}
