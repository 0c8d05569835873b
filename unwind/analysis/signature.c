#include "unwind/analysis/signature.h"

#include "base/text.h"
#include "unwind/analysis/crash_reason.h"

#include <inttypes.h>
#include <strings.h>

#define SIGNATURE_FRAMES 2
#define MAX_PART_SIZE 200

// What stands between a bug and the end of the process. A star stands for the rest of a name.
// clang-format off
static const char *const *const common_messengers = NAMES(
	"raise", "abort", "pthread_kill", "__pthread_kill*", "std::terminate*", "std::__terminate*",
	"__cxxabiv1::*", "__cxa_*", "__gnu_cxx::__verbose_terminate*", "abort_message",
	"__abort_message", "demangling_terminate_handler*", "__clang_call_terminate");

static const struct messengers {
	const char *const *functions;
	const char *const *modules; // passed over whole, as their symbols are seldom at hand
} messengers[SYSTEM_OTHER + 1] = {
	[SYSTEM_LINUX] = {
		NAMES("__assert_*", "__libc_message*", "__restore_rt*", "__kernel_rt_sigreturn*",
		      "gsignal", "__kernel_vsyscall*", "__libc_do_syscall*", "art::Runtime::Abort*",
		      "android::base::LogMessage::~LogMessage*"),
		NAMES("libc.so", "liblog.so"), // Android's
	},
	[SYSTEM_WINDOWS] = {
		NAMES("DebugBreak", "DbgBreakPoint", "KiUserExceptionDispatch*", "_CxxThrowException",
		      "__CxxFrameHandler*", "__scrt_unhandled_exception_filter", "terminate",
		      "__std_terminate", "_wassert", "_assert", "common_assert*", "_invoke_watson",
		      "_invalid_parameter*", "_purecall", "__report_gsfailure",
		      "__report_rangecheckfailure", "__report_securityfailure"),
		NAMES("ntdll.dll", "kernelbase.dll", "kernel32.dll", "ucrtbase*", "vcruntime*",
		      "msvcr*", "msvcp*"),
	},
	[SYSTEM_APPLE] = {
		NAMES("__abort", "__assert_rtn", "_sigtramp", "_objc_fatal*", "_swift_runtime_on_report",
		      "Swift._assertionFailure*", "_assertionFailure*", "-[NSAssertionHandler *"),
		NAMES("libsystem_*", "libc++abi.dylib", "libc++.1.dylib", "libobjc.A.dylib",
		      "CoreFoundation"),
	},
};
// clang-format on

struct signature {
	const struct snapshot *snapshot;
	struct buffer text;
	unsigned parts;
};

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

static bool is_listed(const char *const *patterns, struct bytes name,
		      int (*compare)(const char *, const char *, size_t))
{
	for (; patterns && *patterns; patterns++) {
		size_t fixed = strcspn(*patterns, "*");
		if (((*patterns)[fixed] ? name.size >= fixed : name.size == fixed) &&
		    compare((const char *)name.data, *patterns, fixed) == 0)
			return true;
	}
	return false;
}

static bool is_messenger(const struct snapshot *s, struct bytes name)
{
	if (!name.data)
		return false;
	if (s->system == SYSTEM_WINDOWS) // a PDB may give even a C function its parameters
		name = without_parameters(name);
	return is_listed(common_messengers, name, strncmp) ||
	       is_listed(messengers[s->system].functions, name, strncmp);
}

static bool is_in_any(const char *const *modules, const struct frame *frame)
{
	return frame->module &&
	       is_listed(modules, bytes_of_string(text_base_name(frame->module->path)),
			 strncasecmp);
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
	if (name.data && !is_messenger(s->snapshot, name) && begin_part(s))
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
static size_t pass_messengers(const struct snapshot *s, const struct stack *stack,
			      const char *const *modules)
{
	size_t first = 0;
	for (size_t i = 0; i < stack->count && i <= first + SIGNATURE_FRAMES; i++) {
		struct symbol symbol;
		frame_symbol(&stack->frames[i], &symbol);
		bool is_passed = is_messenger(s, symbol.place.function) ||
				 (i == first && is_in_any(modules, &stack->frames[i]));
		if (is_passed && i + 1 < stack->count)
			first = i + 1;
		else if (symbol.place.function.data)
			break;
	}
	return first;
}

// The system's modules are suspects if they faulted, or if there is no other.
static size_t first_suspect(const struct snapshot *s, const struct stack *stack)
{
	const char *const *modules = crash_was_raised(s) ? messengers[s->system].modules : NULL;
	size_t first = pass_messengers(s, stack, modules);
	return first > 0 && is_in_any(modules, &stack->frames[first])
		       ? pass_messengers(s, stack, NULL)
		       : first;
}

// A scan passes over whatever it cannot check, and so tends to land in libc's first frames.
static bool is_telling(const struct frame *frame)
{
	return frame->method != BY_SCAN || (frame->module && frame->module->is_main);
}

const char *signature_of(const struct snapshot *snapshot, const struct stack *stacks)
{
	const struct stack *stack =
		&stacks[snapshot->has_crashing_thread ? snapshot->crashing_thread : 0];
	struct arena *arena = snapshot->arena;
	struct signature s = { .snapshot = snapshot };
	for (size_t i = first_suspect(snapshot, stack);
	     i < stack->count && s.parts < SIGNATURE_FRAMES &&
	     (s.parts == 0 || is_telling(&stack->frames[i]));
	     i++)
		add_frame(&s, &stack->frames[i]);
	const char *text = s.parts ? arena_string(arena, buffer_bytes(&s.text)) : "(no frames)";
	arena->failed |= s.text.failed;
	buffer_deinit(&s.text);
	return text;
}
