#include "unwind/analysis/crash_reason.h"

#include "unwind/analysis/exceptions.h"

#define SENT_BY_USER 0
#define SENT_BY_KERNEL 0x80
#define MAX_FAULT_CODES 14

// Linux's numbers, spelled out because the host's may differ.
// clang-format off
static const char *const signal_names[] = {
	NULL, "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE",
	"SIGKILL", "SIGUSR1", "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM", "SIGSTKFLT",
	"SIGCHLD", "SIGCONT", "SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGURG", "SIGXCPU",
	"SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO", "SIGPWR", "SIGSYS",
};

// The signals that an instruction can raise, and their codes from 1.
static const struct fault {
	uint32_t signal;
	const char *codes[MAX_FAULT_CODES];
} faults[] = {
	{ 4, { "ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC", "ILL_PRVREG",
	       "ILL_COPROC", "ILL_BADSTK" } },
	{ 5, { "TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT", "TRAP_UNK", "TRAP_PERF" } },
	{ 7, { "BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO" } },
	{ 8, { "FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND", "FPE_FLTRES",
	       "FPE_FLTINV", "FPE_FLTSUB", [13] = "FPE_FLTUNK" } },
	{ 11, { "SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR", "SEGV_ACCADI",
		"SEGV_ADIDERR", "SEGV_ADIPERR", "SEGV_MTEAERR", "SEGV_MTESERR", "SEGV_CPERR" } },
	{ 31, { "SYS_SECCOMP", "SYS_USER_DISPATCH" } },
};

// From -1 down.
static const char *const sender_codes[] = {
	"SI_QUEUE", "SI_TIMER", "SI_MESGQ", "SI_ASYNCIO", "SI_SIGIO", "SI_TKILL", "SI_DETHREAD",
};
// clang-format on

static const struct fault *fault_of(uint32_t signal)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		if (faults[i].signal == signal)
			return &faults[i];
	return NULL;
}

static const char *code_name(uint32_t signal, int32_t code)
{
	const struct fault *fault = fault_of(signal);
	if (code == SENT_BY_KERNEL)
		return "SI_KERNEL";
	if (code < 0 && code >= -(int32_t)COUNT_OF(sender_codes))
		return sender_codes[-code - 1];
	return fault && code > 0 && code <= MAX_FAULT_CODES ? fault->codes[code - 1] : NULL;
}

// 0 for a signal that only this CPU has.
static uint32_t common_signal(const struct snapshot *s)
{
	const uint8_t *common = s->arch->common_signals;
	return common && s->signal < COUNT_OF(signal_names) ? common[s->signal] : s->signal;
}

const char *crash_type(const struct snapshot *s)
{
	if (s->ending == ENDING_UNKNOWN || s->ending_name)
		return s->ending_name;
	if (s->ending == ENDING_REQUESTED)
		return "DUMP_REQUESTED";
	if (s->system == SYSTEM_WINDOWS)
		return windows_exception_type(s);
	if (s->system == SYSTEM_APPLE)
		return mach_exception_type(s);
	const char *name = s->ending == ENDING_SIGNAL && s->signal < COUNT_OF(signal_names)
				   ? signal_names[common_signal(s)]
				   : NULL;
	if (!name)
		return arena_printf(s->arena, "0x%08x / 0x%08x", s->signal, (uint32_t)s->code);
	if (!s->has_code || s->code == SENT_BY_USER)
		return name;
	const char *code = code_name(common_signal(s), s->code);
	return code ? arena_printf(s->arena, "%s / %s", name, code)
		    : arena_printf(s->arena, "%s / 0x%08x", name, (uint32_t)s->code);
}

struct bytes crash_signal(const struct snapshot *s)
{
	const char *type = crash_type(s) ?: "", *end = strstr(type, " / ");
	struct bytes name =
		bytes_clip(bytes_of_string(type), 0, end ? (size_t)(end - type) : SIZE_MAX);
	if (s->system != SYSTEM_WINDOWS)
		return name;
	name = bytes_without_suffix(bytes_without_suffix(name, "_READ"), "_WRITE");
	return bytes_without_suffix(name, "_EXEC");
}

bool crash_has_address(const struct snapshot *s)
{
	if (s->ending != ENDING_SIGNAL)
		return s->ending == ENDING_EXCEPTION && s->has_fault_address;
	// SI_KERNEL is a fault for which the CPU gave no address, and its 0 must not pass for NULL.
	// Old reporters left the code at 0, so that alone does not show that the signal was sent.
	return s->has_fault_address && fault_of(common_signal(s)) && s->code >= 0 &&
	       s->code != SENT_BY_KERNEL;
}

bool crash_was_raised(const struct snapshot *s)
{
	if (s->ending == ENDING_SIGNAL)
		return !fault_of(common_signal(s)) || s->code < 0;
	return s->ending == ENDING_EXCEPTION &&
	       (s->system == SYSTEM_WINDOWS
			? windows_exception_was_raised(s)
			: s->system == SYSTEM_APPLE && mach_exception_was_raised(s));
}
