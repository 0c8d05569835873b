#include "unwind/report/signature.h"

#include "base/text.h"
#include "unwind/report/crash_reason.h"

#include <inttypes.h>
#include <strings.h>

#define SIGNATURE_FRAMES 2
#define MAX_PART_SIZE 200

// What stands between a bug and the end of the process. A star stands for the rest of a name.
// clang-format off
static const char *const *const messengers[SYSTEM_OTHER + 1] = {
	[SYSTEM_LINUX] = NAMES(
		"__assert_*", "__libc_message*", "__restore_rt*", "__kernel_rt_sigreturn*", "gsignal",
		"__kernel_vsyscall*", "__libc_do_syscall*",
		// Android's
		"tgkill", "inline_tgkill*", "__assert", "__assert2", "__libc_android_abort",
		"__libc_fatal*", "__fortify_fatal*", "async_safe_fatal*", "__android_log_assert",
		"__android_log_call_aborter", "__android_log_default_aborter", "art::Runtime::Abort*",
		"android::base::LogMessage::~LogMessage*"),
	[SYSTEM_WINDOWS] = NAMES(
		"RaiseException", "RaiseFailFastException", "RtlRaiseException", "RtlRaiseStatus",
		"NtRaiseException", "ZwRaiseException", "RtlFailFast*", "RtlReportCriticalFailure",
		"RtlReportFatalFailure", "KiUserExceptionDispatch*", "KiRaiseUserExceptionDispatcher",
		"RtlDispatchException", "RtlpExecuteHandlerForException", "UnhandledExceptionFilter",
		"DebugBreak", "DbgBreakPoint", "CxxThrowException", "_CxxThrowException*",
		"__CxxFrameHandler*", "__scrt_unhandled_exception_filter*", "terminate",
		"__std_terminate", "_wassert", "_assert", "common_assert*", "_invalid_parameter*",
		"invalid_parameter", "invalid_parameter_noinfo*", "_invoke_watson", "invoke_watson",
		"_purecall", "purecall", "__report_gsfailure", "__report_rangecheckfailure",
		"__report_securityfailure"),
	[SYSTEM_APPLE] = NAMES(
		"__abort*", "abort_with_*", "abort_report_np", "__assert_rtn", "_sigtramp",
		"objc_exception_throw", "objc_exception_rethrow", "objc_terminate", "_objc_terminate*",
		"_objc_fatal*", "__exceptionPreprocess", "__handleUncaughtException",
		"+[NSException raise:*", "-[NSException raise]", "-[NSAssertionHandler *",
		"malloc_report", "malloc_vreport", "malloc_zone_error", "_swift_runtime_on_report",
		"Swift._assertionFailure*", "_assertionFailure*"),
};
static const char *const *const common_messengers = NAMES(
	"raise", "abort", "pthread_kill", "__pthread_kill*", "std::terminate*", "std::__terminate*",
	"__cxxabiv1::*", "__cxa_*", "__gnu_cxx::__verbose_terminate*", "abort_message",
	"__abort_message", "demangling_terminate_handler*", "__clang_call_terminate");

// Where they live on the systems whose own symbols are seldom at hand.
static const char *const *const messenger_modules[SYSTEM_OTHER + 1] = {
	[SYSTEM_LINUX] = NAMES("libc.so", "liblog.so"), // Android's
	[SYSTEM_WINDOWS] = NAMES(
		"ntdll.dll", "kernelbase.dll", "kernel32.dll", "ucrtbase*", "vcruntime*", "msvcr*",
		"msvcp*"),
	[SYSTEM_APPLE] = NAMES(
		"libsystem_*", "libc++abi.dylib", "libc++.1.dylib", "libobjc.A.dylib",
		"CoreFoundation"),
};
// clang-format on

struct signature {
	const struct snapshot *snapshot;
	struct buffer text;
	unsigned parts;
};

static bool is_listed(const char *const *patterns, const char *name,
		      int (*compare)(const char *, const char *, size_t))
{
	for (; name && patterns && *patterns; patterns++) {
		size_t fixed = strcspn(*patterns, "*");
		if (compare(name, *patterns, fixed) == 0 && ((*patterns)[fixed] || !name[fixed]))
			return true;
	}
	return false;
}

static bool is_messenger(const struct snapshot *s, struct bytes name)
{
	return is_listed(common_messengers, (const char *)name.data, strncmp) ||
	       is_listed(messengers[s->system], (const char *)name.data, strncmp);
}

static bool is_in_messenger_module(const struct snapshot *s, const struct frame *frame)
{
	return frame->module && is_listed(messenger_modules[s->system],
					  text_base_name(frame->module->path), strncasecmp);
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
static size_t first_suspect(const struct snapshot *s, const struct stack *stack)
{
	bool was_raised = crash_was_raised(s);
	size_t first = 0;
	for (size_t i = 0; i < stack->count && i <= first + SIGNATURE_FRAMES; i++) {
		const struct frame *frame = &stack->frames[i];
		struct symbol symbol;
		frame_symbol(frame, &symbol);
		bool is_passed =
			symbol.place.function.data
				? is_messenger(s, symbol.place.function)
				: was_raised && i == first && is_in_messenger_module(s, frame);
		if (is_passed && i + 1 < stack->count)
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
