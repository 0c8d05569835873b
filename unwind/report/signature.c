#include "unwind/report/signature.h"

#include "base/text.h"

#include <inttypes.h>

#define SIGNATURE_FRAMES 2
#define MAX_PART_SIZE 200

// What stands between a bug and the signal, known by the start of its name.
static const char *const messengers[] = {
	"__pthread_kill", "pthread_kill",      "raise",
	"abort",	  "__assert_",	       "__libc_message",
	"std::terminate", "__cxxabiv1::",      "__gnu_cxx::__verbose_terminate",
	"__cxa_",	  "__restore_rt",      "__kernel_rt_sigreturn",
	"gsignal",	  "__kernel_vsyscall", "__libc_do_syscall",
};

struct signature {
	struct buffer text;
	unsigned parts;
};

static bool is_messenger(struct bytes name)
{
	for (size_t i = 0; i < COUNT_OF(messengers); i++) {
		// A plain word has to be the whole name: raise_salary is a suspect like any other.
		bool is_prefix = strchr(messengers[i], ':') || messengers[i][0] == '_';
		if (is_prefix ? bytes_start_with(name, messengers[i])
			      : bytes_equal(name, bytes_of_string(messengers[i])))
			return true;
	}
	return false;
}

static struct bytes without_parameters(struct bytes name)
{
	const uint8_t *close = memrchr(name.data, ')', name.size);
	if (!close || memchr(close, ':', name.size - (size_t)(close - name.data)))
		return name; // as in "(anonymous namespace)::f"
	unsigned depth = 0;
	for (const uint8_t *at = close; at > name.data; at--) {
		depth += (*at == ')') - (*at == '(');
		if (depth > 0)
			continue;
		struct bytes before = bytes_clip(name, 0, (size_t)(at - name.data));
		bool is_the_name = bytes_without_suffix(before, "::operator").size < before.size;
		return is_the_name ? name : before;
	}
	return name;
}

static bool begin_part(struct signature *s)
{
	if (s->parts == SIGNATURE_FRAMES)
		return false;
	if (s->parts++ > 0)
		buffer_text(&s->text, " | ");
	return true;
}

static void add_name(struct signature *s, struct bytes name)
{
	if (name.data && !is_messenger(name) && begin_part(s))
		text_append_repaired(&s->text,
				     utf8_prefix(without_parameters(name), MAX_PART_SIZE));
}

static void add_frame(struct signature *s, const struct frame *frame)
{
	const struct module *module = frame->module;
	if (!module) { // its address would differ from run to run
		if (begin_part(s))
			buffer_text(&s->text, "(unknown)");
		return;
	}
	uint64_t offset = frame_address(frame) - module->base;
	struct symbol symbol;
	frame_symbol(frame, &symbol);
	for (size_t i = 0; i < symbol.inline_count; i++)
		add_name(s, symbol.inlines[i].function);
	add_name(s, symbol.place.function);
	if (!symbol.place.function.data && begin_part(s)) {
		struct bytes name = bytes_of_string(text_base_name(module->path));
		text_append_repaired(&s->text, utf8_prefix(name, MAX_PART_SIZE));
		buffer_printf(&s->text, "+0x%" PRIx64, offset);
	}
}

// Everything inside the outermost messenger goes with it, nameless or not.
static size_t first_suspect(const struct stack *stack)
{
	size_t first = 0;
	for (size_t i = 0; i < stack->count && i <= first + SIGNATURE_FRAMES; i++) {
		struct symbol symbol;
		frame_symbol(&stack->frames[i], &symbol);
		if (is_messenger(symbol.place.function) && i + 1 < stack->count)
			first = i + 1;
		else if (symbol.place.function.data)
			break;
	}
	return first;
}

// A scan passes over whatever it cannot check, and so tends to land in libc's first frames.
static bool is_telling(const struct frame *frame)
{
	return frame->method != BY_SCAN || (frame->module && frame->module->is_main);
}

const char *signature_of(const struct stack *stack, struct arena *arena)
{
	struct signature s = { 0 };
	for (size_t i = first_suspect(stack); i < stack->count && s.parts < SIGNATURE_FRAMES &&
					      (s.parts == 0 || is_telling(&stack->frames[i]));
	     i++)
		add_frame(&s, &stack->frames[i]);
	const char *text = s.parts ? arena_string(arena, buffer_bytes(&s.text)) : "(no frames)";
	arena->failed |= s.text.failed;
	buffer_deinit(&s.text);
	return text;
}
