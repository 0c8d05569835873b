// The JSON snapshot: the least that a client with no minidump writer has to send.
#include "base/base64.h"
#include "base/text.h"
#include "unwind/snapshot/json_text.h"
#include "unwind/snapshot/readers.h"

#define FORMAT_VERSION 1

// One entry of the document, for warnings that say where to look.
struct entry {
	struct snapshot *snapshot;
	const char *list;
	size_t number;
	json_t *object;
};

static void complain(const struct entry *entry, const char *key, const char *problem)
{
	struct warnings *warnings = entry->snapshot->warnings;
	if (entry->number == SIZE_MAX)
		warn(warnings, "%s.%.64s %s", entry->list, key, problem);
	else
		warn(warnings, "%s[%zu].%.64s %s", entry->list, entry->number, key, problem);
}

static bool to_number(const struct entry *entry, const char *key, const json_t *value,
		      uint64_t *number)
{
	if (json_is_integer(value)) {
		*number = (uint64_t)json_integer_value(value);
		return true;
	}
	// Some encoders write 4096.0, which is exact as far as a double is.
	double real = json_real_value(value);
	if (json_is_real(value) && real > -0x1p53 && real < 0x1p53 &&
	    real == (double)(int64_t)real) {
		*number = (uint64_t)(int64_t)real;
		return true;
	}
	// Without its 0x, "10" could be meant either way.
	const char *text = json_string_value(value) ?: "";
	if (strncasecmp(text, "0x", 2) == 0 && text_parse_hex(text, number))
		return true;
	*number = 0;
	complain(entry, key,
		 value ? "is neither an integer nor a hex string such as \"0x2a\"" : "is missing");
	return false;
}

static bool required_number(const struct entry *entry, const char *key, uint64_t *number)
{
	return to_number(entry, key, json_object_get(entry->object, key), number);
}

static bool optional_number(const struct entry *entry, const char *key, uint64_t *number)
{
	const json_t *value = json_object_get(entry->object, key);
	*number = 0;
	return value && !json_is_null(value) && to_number(entry, key, value, number);
}

static bool read_thread(const struct entry *entry)
{
	struct snapshot *s = entry->snapshot;
	uint64_t number;
	struct thread thread = {
		.id = optional_number(entry, "id", &number) ? (uint32_t)number
							    : (uint32_t)entry->number,
		.name = snapshot_text(s, text_of(json_object_get(entry->object, "name")),
				      MAX_THREAD_NAME_SIZE),
	};
	uint64_t register_mask = UINT64_MAX >> (64 - 8 * s->arch->register_size);
	const char *name;
	json_t *value;
	json_object_foreach(json_object_get(entry->object, "registers"), name, value) {
		unsigned slot = arch_slot_by_name(s->arch, name);
		if (slot != NO_REGISTER && to_number(entry, name, value, &number))
			register_set(&thread.registers, slot, number & register_mask);
	}
	if (!register_is_known(&thread.registers, s->arch->pc))
		complain(entry, "registers", "lacks the program counter");
	snapshot_add_thread(s, &thread, json_is_true(json_object_get(entry->object, "crashed")));
	return true;
}

static bool read_memory(const struct entry *entry)
{
	struct snapshot *s = entry->snapshot;
	struct bytes encoded = text_of(json_object_get(entry->object, "base64")), contents;
	uint64_t address;
	if (!encoded.data || !base64_decode(s->arena, encoded, &contents))
		complain(entry, "base64", encoded.data ? "is not base64" : "is missing");
	else if (required_number(entry, "address", &address))
		snapshot_add_memory(s, address, contents);
	return true;
}

static struct identity read_build_id(const struct entry *entry)
{
	struct identity identity = { 0 };
	if (!identity_from_hex(entry->snapshot->arena,
			       text_of(json_object_get(entry->object, "build_id")), &identity))
		complain(entry, "build_id", "is not an even number of hex digits");
	return identity;
}

static bool read_mapping(const struct entry *entry)
{
	struct snapshot *s = entry->snapshot;
	struct mapping mapping = {
		.path = snapshot_text(s, text_of(json_object_get(entry->object, "path")),
				      UNSPOOL_MAX_NAME_SIZE),
		.identity = read_build_id(entry),
	};
	uint64_t size;
	if (!required_number(entry, "base", &mapping.start) ||
	    !required_number(entry, "size", &size))
		return true;
	mapping.end = add_saturating(mapping.start, size);
	optional_number(entry, "offset", &mapping.file_offset);
	return snapshot_add_mapping(s, mapping);
}

// The reader returns false to pass over the rest.
static void read_list(struct snapshot *s, json_t *root, const char *key,
		      bool (*read)(const struct entry *))
{
	json_t *list = json_object_get(root, key);
	if (list && !json_is_array(list) && !json_is_null(list))
		warn(s->warnings, "\"%s\" is not an array", key);
	struct entry entry = { .snapshot = s, .list = key };
	json_array_foreach(list, entry.number, entry.object)
		if (!read(&entry))
			return;
}

static void read_signal(struct snapshot *s, json_t *root)
{
	struct entry entry = { s, "signal", SIZE_MAX, json_object_get(root, "signal") };
	uint64_t number, code;
	if (!entry.object || json_is_null(entry.object) ||
	    !required_number(&entry, "number", &number))
		return;
	s->ending = ENDING_SIGNAL;
	s->signal = (uint32_t)number;
	s->has_code = optional_number(&entry, "code", &code);
	s->code = (int32_t)code;
	s->has_fault_address = optional_number(&entry, "address", &s->fault_address);
}

static void read_annotations(struct snapshot *s, json_t *root)
{
	const char *key;
	json_t *value;
	json_object_foreach(json_object_get(root, "annotations"), key, value) {
		if (!snapshot_add_annotation(s, bytes_of_string(key), spelling_of(value, s->arena)))
			return;
	}
}

static bool is_big_endian(struct snapshot *s, json_t *root)
{
	json_t *value = json_object_get(root, "byte_order");
	const char *order = json_string_value(value) ?: "";
	if (strcasecmp(order, "big") == 0 || strcasecmp(order, "little") == 0)
		return strcasecmp(order, "big") == 0;
	if (value && !json_is_null(value))
		warn(s->warnings, "\"byte_order\" is neither \"big\" nor \"little\"");
	return s->arch->has_either_order ? snapshot_looks_big_endian(s) : s->arch->big_endian;
}

static bool read_header(struct snapshot *s, json_t *root, struct error *err)
{
	const char *arch = json_string_value(json_object_get(root, "arch"));
	json_t *version = json_object_get(root, "snapshot");
	if (!arch && json_object_get(root, "system_info"))
		return error_set(err, ERR_WRONG_KIND,
				 "this looks like a report, not the snapshot behind it");
	if (!arch)
		return error_set(err, ERR_WRONG_KIND,
				 "this looks like JSON of another kind: a snapshot has \"arch\" "
				 "and \"threads\"");
	if (json_integer_value(version) > FORMAT_VERSION)
		return error_set(err, ERR_UNSUPPORTED,
				 "the snapshot's format is newer than version %d", FORMAT_VERSION);
	if (!(s->arch = arch_by_name(arch)))
		return error_set(err, ERR_UNSUPPORTED,
				 "\"arch\" is \"%.32s\", but only %s are read", arch, arch_names);

	struct entry top = { s, "snapshot", SIZE_MAX, root };
	uint64_t number;
	s->pid = optional_number(&top, "pid", &number) ? (uint32_t)number : 0;
	s->time = optional_number(&top, "time", &number) ? (int64_t)number : 0;
	if (strcasecmp(json_string_value(json_object_get(root, "os")) ?: "", "android") == 0)
		s->os = "Android";
	return true;
}

static void read_body(struct snapshot *s, json_t *root)
{
	read_list(s, root, "threads", read_thread);
	read_list(s, root, "memory", read_memory);
	read_list(s, root, "modules", read_mapping);
	read_signal(s, root);
	read_annotations(s, root);
	if (s->threads.count == 0)
		warn(s->warnings, "\"threads\" is missing or empty");
	// With a signal, some thread took it, and clients that send one thread send that one.
	s->has_crashing_thread |= s->ending == ENDING_SIGNAL && s->threads.count == 1;

	uint64_t first_listed = s->mappings.count ? s->mappings.items[0].start : 0;
	memory_seal(&s->memory);
	modules_from_mappings(s, SMALLEST_PAGE);
	snapshot_choose_main_module(s, first_listed);
	s->memory.big_endian = is_big_endian(s, root);
}

bool json_snapshot_read(struct snapshot *s, struct bytes file, struct error *err)
{
	json_t *root = json_text_parse(file, &json_snapshot_rules, s->warnings, err);
	bool ok = root && read_header(s, root, err);
	if (ok)
		read_body(s, root);
	json_decref(root);
	return ok;
}
