// A native Sentry event. The reporter has walked its own stacks, and sends their addresses and its
// list of images, but no memory.
#include "base/text.h"
#include "unwind/snapshot/readers.h"
#include "unwind/snapshot/sentry_values.h"

#include <ctype.h>
#include <strings.h>

#define GUID_DIGITS 32
#define MAX_AGE_DIGITS 8
#define MAX_LABEL_SIZE 256
#define MAX_NUMBER_SIZE 64
#define UNSTATED_IMAGE_SIZE (2 * GIB)

// Inside a string the quotes would be escaped, so this finds only a whole key, or a whole value.
static bool mentions(struct bytes text, const char *quoted)
{
	return text.size > 0 && memmem(text.data, text.size, quoted, strlen(quoted));
}

bool unspool_is_native_event(struct bytes event)
{
	return mentions(event, "\"instruction_addr\"") && mentions(event, "\"image_addr\"") &&
	       (mentions(event, "\"debug_id\"") || mentions(event, "\"code_id\"") ||
		mentions(event, "\"symbolic\"") || mentions(event, "\"apple\""));
}

// An integer, or a string in hex or decimal.
static bool read_number(const json_t *value, uint64_t *number)
{
	const char *text = json_string_value(value);
	double real = json_real_value(value);
	*number = real > 0 && real < 0x1p64 ? (uint64_t)real : (uint64_t)json_integer_value(value);
	if (!text)
		return json_is_number(value);
	if (json_string_length(value) > MAX_NUMBER_SIZE) // any number of frames may refer to it
		return false;
	if (strncasecmp(text, "0x", 2) == 0)
		return text_parse_hex(text, number);
	char *end;
	*number = strtoull(text, &end, 10);
	return end > text && !*end;
}

static bool number_at(const json_t *object, const char *key, uint64_t *number)
{
	return read_number(json_object_get(object, key), number);
}

static const char *copy_at(struct snapshot *s, const json_t *object, const char *key, size_t limit)
{
	return snapshot_text(s, text_of(json_object_get(object, key)), limit);
}

static json_t *context_of(const struct snapshot *s, const char *name)
{
	return json_object_get(json_object_get(s->event, "contexts"), name);
}

static json_t *images_of(const struct snapshot *s)
{
	return json_object_get(json_object_get(s->event, "debug_meta"), "images");
}

static void read_system(struct snapshot *s)
{
	json_t *os = context_of(s, "os");
	const char *name = text_at(os, "name");
	const char *format = text_at(json_array_get(images_of(s), 0), "type");
	if (strcmp(format, "pe") == 0 || strcasecmp(name, "Windows") == 0) {
		s->system = SYSTEM_WINDOWS;
		s->os = "Windows NT";
	} else if (strcmp(format, "macho") == 0 || strcmp(format, "apple") == 0 ||
		   strcasecmp(name, "macOS") == 0) {
		s->system = SYSTEM_APPLE;
		s->os = strcasecmp(name, "iOS") == 0 ? "iOS" : "Mac OS X";
	} else if (strcasecmp(name, "Android") == 0) {
		s->os = "Android";
	}
	s->os_version = copy_at(s, os, "version", MAX_LABEL_SIZE);
}

static void read_cpu(struct snapshot *s, const json_t *registers)
{
	static const struct {
		const char *telling_register, *cpu;
	} signs[] = { { "rip", "amd64" }, { "eip", "x86" }, { "x28", "arm64" }, { "r0", "arm" } };
	s->arch = arch_by_name(text_at(json_array_get(images_of(s), 0), "arch"))
			  ?: arch_by_name(text_at(context_of(s, "device"), "arch"));
	for (size_t i = 0; i < COUNT_OF(signs) && !s->arch; i++)
		if (json_object_get(registers, signs[i].telling_register))
			s->arch = arch_by_name(signs[i].cpu);
	s->cpu_is_unstated = !s->arch;
	s->arch = s->arch ?: &arch_amd64;
}

// Sentry writes a UUID, and then a PDB's age after another hyphen.
static const char *read_debug_id(struct arena *arena, const char *text)
{
	char digits[GUID_DIGITS + MAX_AGE_DIGITS + 1] = { 0 };
	size_t count = 0;
	for (; *text; text++) {
		if (*text == '-')
			continue;
		if (!isxdigit((uint8_t)*text) || count == sizeof digits - 1)
			return NULL;
		digits[count++] = (char)toupper((uint8_t)*text);
	}
	if (count < GUID_DIGITS || strspn(digits, "0") >= GUID_DIGITS)
		return NULL;
	return arena_printf(arena, "%.32s%lx", digits, strtoul(digits + GUID_DIGITS, NULL, 16));
}

static const char *in_lower_case(struct arena *arena, const char *text, size_t limit)
{
	char *copy = (char *)arena_string(arena, bytes_clip(bytes_of_string(text), 0, limit));
	for (char *at = copy; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	return *copy ? copy : NULL;
}

// The ids are spelled as those of a minidump's modules are.
static struct identity read_identity(struct snapshot *s, const json_t *image)
{
	struct identity identity = { 0 };
	const char *code_id = text_at(image, "code_id");
	if (s->system == SYSTEM_LINUX &&
	    identity_from_hex(s->arena, bytes_of_string(code_id), &identity) && identity.debug_id)
		return identity;
	identity.debug_id = read_debug_id(s->arena, text_at(image, "debug_id"))
		?: read_debug_id(s->arena, text_at(image, "id")) ?: read_debug_id(s->arena, text_at(image, "uuid"));
	if (s->system == SYSTEM_WINDOWS)
		identity.code_id = in_lower_case(s->arena, code_id, MAX_LABEL_SIZE);
	else if (s->system == SYSTEM_APPLE && identity.debug_id)
		identity.code_id = in_lower_case(s->arena, identity.debug_id, GUID_DIGITS);
	return identity;
}

// The older types of image, "symbolic" and "apple", have a `name`, and an `id` or a `uuid`.
static void read_images(struct snapshot *s)
{
	size_t position;
	json_t *image, *images = images_of(s);
	json_array_foreach(images, position, image) {
		struct module module = { .is_main = s->modules.count == 0 };
		uint64_t size;
		if (!number_at(image, "image_addr", &module.start))
			continue;
		module.end_is_a_guess = !number_at(image, "image_size", &size) || size == 0;
		module.end = add_saturating(module.start,
					    module.end_is_a_guess ? UNSTATED_IMAGE_SIZE : size);
		module.path = copy_at(s, image, "code_file", UNSPOOL_MAX_NAME_SIZE)
				      ?: copy_at(s, image, "name", UNSPOOL_MAX_NAME_SIZE);
		module.debug_file = copy_at(s, image, "debug_file", UNSPOOL_MAX_NAME_SIZE);
		module.identity = read_identity(s, image);
		if (!snapshot_add_module(s, module))
			return;
	}
}

static bool read_address(const struct snapshot *s, const json_t *frame, uint64_t *address)
{
	struct bytes mode = bytes_of_string(text_at(frame, "addr_mode"));
	uint64_t base = 0;
	if (!number_at(frame, "instruction_addr", address))
		return false;
	if (bytes_start_with(mode, "rel:")) {
		size_t image = strtoul((const char *)mode.data + strlen("rel:"), NULL, 10);
		if (!number_at(json_array_get(images_of(s), image), "image_addr", &base))
			return false;
	}
	*address += base;
	return true;
}

// A reporter that has the debug information lists an address again for each call inlined there.
static bool is_inlined_twin(const json_t *frame, const json_t *callee)
{
	return json_equal(json_object_get(frame, "instruction_addr"),
			  json_object_get(callee, "instruction_addr")) &&
	       strcmp(text_at(frame, "function"), text_at(callee, "function")) != 0;
}

static void read_frames(struct snapshot *s, const json_t *frames, struct thread *thread)
{
	struct listed_frame *listed =
		arena_array(s->arena, json_array_size(frames), sizeof *listed);
	thread->listed = listed;
	for (size_t i = json_array_size(frames); listed && i-- > 0;) { // the innermost comes last
		const json_t *frame = json_array_get(frames, i);
		const char *trust = text_at(frame, "trust");
		struct listed_frame *next = &listed[thread->listed_count];
		if (!read_address(s, frame, &next->pc) ||
		    is_inlined_twin(frame, json_array_get(frames, i + 1)))
			continue;
		next->how = strcmp(trust, "fp") == 0 ? LISTED_BY_FRAME_POINTER
			    : strstr(trust, "scan")  ? LISTED_BY_SCAN
						     : LISTED_PLAINLY;
		thread->listed_count++;
	}
}

static void read_registers(const struct snapshot *s, json_t *given, struct registers *registers)
{
	const char *name;
	json_t *value;
	json_object_foreach(given, name, value) {
		unsigned slot = arch_slot_by_name(s->arch, name);
		uint64_t number;
		if (slot != NO_REGISTER && read_number(value, &number))
			register_set(registers, slot, number & arch_address_mask(s->arch));
	}
}

// A reporter that cannot walk from a signal's context starts from its own handler.
static void drop_handler_frames(struct thread *thread, uint64_t pc)
{
	for (size_t i = 0; i < thread->listed_count; i++) {
		if (thread->listed[i].pc == pc) {
			thread->listed += i;
			thread->listed_count -= i;
			return;
		}
	}
}

static void mark_exact_frames(struct thread *thread, const char *adjustment, bool was_interrupted)
{
	struct listed_frame *listed = (struct listed_frame *)thread->listed;
	for (size_t i = 0; i < thread->listed_count; i++)
		listed[i].is_exact = strcmp(adjustment, "none") == 0;
	listed[0].is_exact |= strcmp(adjustment, "all_but_first") == 0 ||
			      (was_interrupted && strcmp(adjustment, "all") != 0);
}

// `described` may be NULL. A thread with no frames is left out.
static void add_thread(struct snapshot *s, const json_t *described, const json_t *trace,
		       bool crashed)
{
	uint64_t id;
	struct thread thread = {
		.id = number_at(described, "id", &id) ? (uint32_t)id : 0,
		.name = copy_at(s, described, "name", MAX_THREAD_NAME_SIZE),
	};
	read_frames(s, json_object_get(trace, "frames"), &thread);
	if (thread.listed_count == 0)
		return;
	if (!s->cpu_is_unstated)
		read_registers(s, json_object_get(trace, "registers"), &thread.registers);
	bool has_context = register_is_known(&thread.registers, s->arch->pc);
	if (has_context)
		drop_handler_frames(&thread, thread.registers.value[s->arch->pc]);
	// On Android and Windows, even the reporters that send no registers start from them.
	thread.may_start_in_reporter =
		!has_context && (s->ending == ENDING_UNKNOWN ||
				 (s->ending == ENDING_SIGNAL && strcmp(s->os, "Android") != 0));
	mark_exact_frames(&thread, text_at(trace, "instruction_addr_adjustment"),
			  has_context || (crashed && s->ending != ENDING_UNKNOWN));
	snapshot_add_thread(s, &thread, crashed);
}

static json_t *trace_of(const json_t *owner)
{
	json_t *trace = json_object_get(owner, "stacktrace");
	return json_array_size(json_object_get(trace, "frames")) > 0 ? trace : NULL;
}

// Causes come first, and the exception that ended it last.
static json_t *last_exception(const struct snapshot *s)
{
	json_t *list = sentry_list(json_object_get(s->event, "exception"));
	for (size_t i = json_array_size(list); i-- > 0;)
		if (trace_of(json_array_get(list, i)))
			return json_array_get(list, i);
	return json_array_get(list, json_array_size(list) - 1);
}

static json_t *crashed_thread(json_t *threads, const json_t *exception)
{
	size_t position;
	json_t *thread, *current = NULL;
	json_array_foreach(threads, position, thread) {
		if (json_is_true(json_object_get(thread, "crashed")) ||
		    json_equal(json_object_get(thread, "id"),
			       json_object_get(exception, "thread_id")))
			return thread;
		if (json_is_true(json_object_get(thread, "current")))
			current = thread;
	}
	return current ?: json_array_size(threads) == 1 ? json_array_get(threads, 0) : NULL;
}

// Apple's numbers are Linux's for the other signals that end a process.
static uint32_t linux_signal_for_apple(uint32_t signal)
{
	enum {
		APPLE_SIGBUS = 10,
		APPLE_SIGSYS = 12,
		LINUX_SIGBUS = 7,
		LINUX_SIGSYS = 31
	};
	return signal == APPLE_SIGBUS	? LINUX_SIGBUS
	       : signal == APPLE_SIGSYS ? LINUX_SIGSYS
					: signal;
}

static void read_ending(struct snapshot *s, const json_t *exception)
{
	json_t *meta = json_object_get(json_object_get(exception, "mechanism"), "meta");
	json_t *signal = json_object_get(meta, "signal");
	uint64_t number, code;
	bool is_numbered = number_at(signal, "number", &number);
	if (!is_numbered || s->system == SYSTEM_APPLE)
		s->ending_name = copy_at(s, exception, "type", MAX_LABEL_SIZE);
	if (!is_numbered)
		return;
	s->ending = s->system == SYSTEM_WINDOWS ? ENDING_EXCEPTION : ENDING_SIGNAL;
	s->signal = (uint32_t)number;
	s->has_code = number_at(signal, "code", &code);
	s->code = (int32_t)code;
	if (s->system == SYSTEM_APPLE) {
		s->signal = linux_signal_for_apple(s->signal);
		s->ending_name = s->ending_name ?: arena_printf(s->arena, "signal %d", (int)number);
	}
}

bool sentry_event_read(struct snapshot *s, struct bytes file, struct error *err)
{
	if (!(s->event = json_text_parse(file, &sentry_event_rules, s->warnings, err)))
		return false;
	json_t *exception = last_exception(s);
	json_t *threads = sentry_list(json_object_get(s->event, "threads"));
	json_t *thread, *crashed = crashed_thread(threads, exception);
	json_t *trace = trace_of(exception) ?: trace_of(crashed) ?: trace_of(s->event);
	s->time = sentry_time(json_object_get(s->event, "timestamp")) / MICROSECONDS;
	read_system(s);
	read_cpu(s, json_object_get(trace, "registers"));
	read_images(s);
	read_ending(s, exception);
	if (!crashed)
		add_thread(s, NULL, trace, true);
	size_t position;
	json_array_foreach(threads, position, thread)
		add_thread(s, thread, thread == crashed ? trace : trace_of(thread),
			   thread == crashed);
	memory_seal(&s->memory);
	return s->threads.count > 0 ||
	       error_set(err, ERR_MALFORMED,
			 "the Sentry event has no stack trace with instruction addresses");
}
