#include "unwind/analysis/death_note.h"

#include "base/text.h"
#include "unwind/probe/last_words.h"
#include "unwind/symbols/demangle.h"

#include <ctype.h>

// What glibc, bionic, Scudo, libc++abi and the common logging libraries say. The first fit counts.
static const struct {
	const char *phrase;
	enum cause cause;
} phrases[] = {
	{ "uncaught exception", CAUSE_UNCAUGHT_EXCEPTION },
	{ "Fatal glibc error: malloc", CAUSE_HEAP_CORRUPTION },
	{ "Assertion `", CAUSE_ASSERTION },
	{ "assertion \"", CAUSE_ASSERTION },
	{ "Assertion failed", CAUSE_ASSERTION },
	{ "assertion failed", CAUSE_ASSERTION },
	{ "Check failed", CAUSE_ASSERTION },
	{ "stack smashing detected", CAUSE_STACK_SMASHING },
	{ "stack corruption detected", CAUSE_STACK_SMASHING },
	{ "buffer overflow detected", CAUSE_BUFFER_OVERFLOW },
	{ "FD_SETSIZE", CAUSE_BUFFER_OVERFLOW },
	{ "-byte buffer", CAUSE_BUFFER_OVERFLOW },
	{ "Pure virtual function called", CAUSE_PURE_VIRTUAL_CALL },
	{ "Sanitizer: ", CAUSE_SANITIZER },
	{ "Scudo ERROR: out of memory", CAUSE_OUT_OF_MEMORY },
	{ "Scudo ERROR", CAUSE_HEAP_CORRUPTION },
	{ "free(): ", CAUSE_HEAP_CORRUPTION },
	{ "alloc(): ", CAUSE_HEAP_CORRUPTION },
	{ "_chunk(): ", CAUSE_HEAP_CORRUPTION },
	{ "malloc_consolidate(): ", CAUSE_HEAP_CORRUPTION },
	{ "double free or corruption", CAUSE_HEAP_CORRUPTION },
	{ "corrupted size vs.", CAUSE_HEAP_CORRUPTION },
	{ "corrupted double-linked list", CAUSE_HEAP_CORRUPTION },
};

static struct memory_range view_snapshot(const void *memory, uint64_t address, size_t size)
{
	struct memory_range piece = memory_from(memory, address);
	uint64_t gap = min_u64(piece.address - address, size);
	piece.contents = bytes_clip(piece.contents, 0, size - gap);
	return piece;
}

// Takes the buffer.
static const char *keep(const struct snapshot *s, struct buffer *raw)
{
	struct buffer clean = { 0 };
	while (raw->size > 0 && isspace(raw->data[raw->size - 1]))
		raw->size--;
	text_append_repaired(&clean, utf8_prefix(buffer_bytes(raw), MAX_LAST_WORDS_SIZE));
	const char *text = clean.size ? arena_string(s->arena, buffer_bytes(&clean)) : NULL;
	s->arena->failed |= raw->failed || clean.failed;
	buffer_deinit(raw);
	buffer_deinit(&clean);
	return text;
}

static struct death_note classify(const struct snapshot *s, struct bytes text)
{
	struct buffer raw = { 0 };
	buffer_append(&raw, text.data, text.size);
	struct death_note note = { .text = keep(s, &raw) };
	for (size_t i = 0; i < COUNT_OF(phrases) && note.text && !note.cause; i++)
		if (strstr(note.text, phrases[i].phrase))
			note.cause = phrases[i].cause;
	return note;
}

// The innermost frame is glibc's, unless it is the vDSO's.
static struct death_note abort_note(const struct snapshot *s, const struct probe *probe,
				    const struct stack *stack)
{
	struct bytes text = { 0 };
	for (size_t i = 0; i < min_u64(stack->count, 2) && text.size == 0; i++) {
		const struct module *module = stack->frames[i].module;
		if (module && (i == 0 || module != stack->frames[0].module))
			text = find_abort_message(probe, module->end).text;
	}
	return classify(s, text);
}

static void append_type(struct buffer *out, struct bytes mangled)
{
	static const char preamble[] = "typeinfo name for ";
	struct buffer symbol = { 0 }, name = { 0 };
	buffer_text(&symbol, "_ZTS");
	mangled = bytes_from(mangled, bytes_start_with(mangled, "*")); // that marks a local type
	buffer_append(&symbol, mangled.data, mangled.size);
	append_demangled(&name, buffer_bytes(&symbol));
	if (bytes_start_with(buffer_bytes(&name), preamble))
		buffer_append(out, name.data + strlen(preamble), name.size - strlen(preamble));
	out->failed |= symbol.failed || name.failed;
	buffer_deinit(&symbol);
	buffer_deinit(&name);
}

// A core leaves out read-only data, and so the type's name, but the destructor tells its class.
static void append_class(struct buffer *out, const struct snapshot *s, uint64_t destructor)
{
	struct symbol symbol;
	frame_symbol(
		&(struct frame){ .pc = destructor, .module = snapshot_module_at(s, destructor) },
		s->arena, &symbol);
	struct bytes name = symbol.place.function;
	const uint8_t *end = name.size ? memmem(name.data, name.size, "::~", 3) : NULL;
	if (end)
		buffer_append(out, name.data, (size_t)(end - name.data));
}

static struct death_note exception_note(const struct snapshot *s, struct last_words thrown)
{
	struct buffer raw = { 0 };
	if (thrown.mangled_type.size > 0)
		append_type(&raw, thrown.mangled_type);
	else
		append_class(&raw, s, thrown.destructor);
	if (raw.size > 0 && thrown.text.size > 0)
		buffer_text(&raw, ": ");
	buffer_append(&raw, thrown.text.data, thrown.text.size);
	return (struct death_note){ CAUSE_UNCAUGHT_EXCEPTION, keep(s, &raw) };
}

// "panicked at PLACE:\nMESSAGE\n" becomes "MESSAGE, at PLACE".
static struct death_note panic_note(const struct snapshot *s, struct bytes text)
{
	struct buffer raw = { 0 };
	if (text.size > 0) {
		struct bytes place = bytes_without_suffix(bytes_take_until(&text, '\n'), ":");
		bytes_take_until(&place, ' ');
		buffer_append(&raw, text.data, bytes_without_suffix(text, "\n").size);
		buffer_text(&raw, ", ");
		buffer_append(&raw, place.data, place.size);
	}
	const char *kept = keep(s, &raw);
	return (struct death_note){ kept ? CAUSE_PANIC : CAUSE_UNKNOWN, kept };
}

// Where the frames have no names, it has to do that nothing caught it but the runtime, which does
// so to print it.
static bool is_uncaught(const struct snapshot *s, const struct delivery *d,
			const struct last_words *thrown)
{
	if (d->cause)
		return d->cause == CAUSE_UNCAUGHT_EXCEPTION || d->cause == CAUSE_TERMINATE;
	return thrown->catcher == 0 || module_is_libstdcxx(snapshot_module_at(s, thrown->catcher));
}

// What is found on a stack may be left over, so it counts only where the frames do not gainsay it.
struct death_note death_note_of(const struct snapshot *s, const struct calls *calls,
				const struct delivery *d, const char *reported)
{
	if (reported)
		return classify(s, bytes_of_string(reported));
	if (s->system != SYSTEM_LINUX || calls->count == 0)
		return (struct death_note){ 0 };
	struct probe probe = { view_snapshot, &s->memory, s->arch->word_size,
			       s->memory.big_endian };
	uint64_t sp = calls->stack->frames[0].sp;
	bool is_nameless = d->culprit < calls->count && !calls->items[d->culprit].callee->name;
	struct death_note note = abort_note(s, &probe, calls->stack);
	if (note.text)
		return note;
	struct last_words thrown = find_exception(&probe, sp);
	if (thrown.evidence_count > 0 && is_uncaught(s, d, &thrown))
		return exception_note(s, thrown);
	bool may_have_panicked = d->cause ? d->cause == CAUSE_PANIC : is_nameless;
	return may_have_panicked ? panic_note(s, find_panic_message(&probe, sp).text) : note;
}
