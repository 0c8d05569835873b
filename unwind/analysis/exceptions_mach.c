// The Mach exceptions of macOS and iOS, and their codes.
#include "unwind/analysis/exceptions.h"

#include <elf.h>

enum exception {
	EXC_NONE, // what Crashpad makes of an EXC_CRASH that began as a signal
	EXC_BAD_ACCESS,
	EXC_BAD_INSTRUCTION,
	EXC_ARITHMETIC,
	EXC_EMULATION,
	EXC_SOFTWARE,
	EXC_BREAKPOINT,
	EXC_SYSCALL,
	EXC_MACH_SYSCALL,
	EXC_RPC_ALERT,
	EXC_CRASH,
	EXC_RESOURCE,
	EXC_GUARD,
	EXC_CORPSE_NOTIFY,
	EXCEPTION_COUNT,
};

// Crashpad's own.
#define SIMULATED 0x43507378		 // "CPsx"
#define UNCAUGHT_NS_EXCEPTION 0x43506e78 // "CPnx"

#define CODES(...) ((const struct named_code[]){ __VA_ARGS__, { 0 } })

// clang-format off
static const struct exception_names {
	const char *name;
	const struct named_code *codes, *x86_codes, *arm_codes;
} exceptions[EXCEPTION_COUNT] = {
	[EXC_BAD_ACCESS] = { "EXC_BAD_ACCESS",
		CODES({ 1, "KERN_INVALID_ADDRESS" }, { 2, "KERN_PROTECTION_FAILURE" },
		      { 5, "KERN_FAILURE" }, { 8, "KERN_NO_ACCESS" }, { 9, "KERN_MEMORY_FAILURE" },
		      { 10, "KERN_MEMORY_ERROR" }, { 50, "KERN_CODESIGN_ERROR" }),
		CODES({ 13, "EXC_I386_GPFLT" }),
		CODES({ 0x101, "EXC_ARM_DA_ALIGN" }, { 0x102, "EXC_ARM_DA_DEBUG" },
		      { 0x103, "EXC_ARM_SP_ALIGN" }, { 0x104, "EXC_ARM_SWP" },
		      { 0x105, "EXC_ARM_PAC_FAIL" }) },
	[EXC_BAD_INSTRUCTION] = { "EXC_BAD_INSTRUCTION", NULL,
		CODES({ 1, "EXC_I386_INVOP" }, { 10, "EXC_I386_INVTSSFLT" },
		      { 11, "EXC_I386_SEGNPFLT" }, { 12, "EXC_I386_STKFLT" },
		      { 13, "EXC_I386_GPFLT" }, { 17, "EXC_I386_ALIGNFLT" }),
		CODES({ 1, "EXC_ARM_UNDEFINED" }) },
	[EXC_ARITHMETIC] = { "EXC_ARITHMETIC", NULL,
		CODES({ 1, "EXC_I386_DIV" }, { 2, "EXC_I386_INTO" }, { 3, "EXC_I386_NOEXT" },
		      { 4, "EXC_I386_EXTOVR" }, { 5, "EXC_I386_EXTERR" }, { 6, "EXC_I386_EMERR" },
		      { 7, "EXC_I386_BOUND" }, { 8, "EXC_I386_SSEEXTERR" }),
		CODES({ 1, "EXC_ARM_FP_IO" }, { 2, "EXC_ARM_FP_DZ" }, { 3, "EXC_ARM_FP_OF" },
		      { 4, "EXC_ARM_FP_UF" }, { 5, "EXC_ARM_FP_IX" }, { 6, "EXC_ARM_FP_ID" }) },
	[EXC_EMULATION] = { .name = "EXC_EMULATION" },
	[EXC_SOFTWARE] = { .name = "EXC_SOFTWARE", .codes =
		CODES({ 0x10000, "SIGSYS" }, { 0x10001, "SIGPIPE" }, { 0x10002, "SIGABRT" },
		      { 0xdeadc0de, "UNCAUGHT_NS_EXCEPTION" }) },
	[EXC_BREAKPOINT] = { "EXC_BREAKPOINT", NULL,
		CODES({ 1, "EXC_I386_SGL" }, { 2, "EXC_I386_BPT" }),
		CODES({ 1, "EXC_ARM_BREAKPOINT" }) },
	[EXC_SYSCALL] = { .name = "EXC_SYSCALL" },
	[EXC_MACH_SYSCALL] = { .name = "EXC_MACH_SYSCALL" },
	[EXC_RPC_ALERT] = { .name = "EXC_RPC_ALERT" },
	[EXC_CRASH] = { .name = "EXC_CRASH" },
	[EXC_RESOURCE] = { .name = "EXC_RESOURCE" },
	[EXC_GUARD] = { .name = "EXC_GUARD" },
	[EXC_CORPSE_NOTIFY] = { .name = "EXC_CORPSE_NOTIFY" },
};

// Darwin's numbers, for those that become an EXC_CRASH.
static const struct named_code *const signals = CODES(
	{ 3, "SIGQUIT" }, { 4, "SIGILL" }, { 5, "SIGTRAP" }, { 6, "SIGABRT" }, { 7, "SIGEMT" },
	{ 8, "SIGFPE" }, { 9, "SIGKILL" }, { 10, "SIGBUS" }, { 11, "SIGSEGV" }, { 12, "SIGSYS" });

// The top three bits of these two exceptions' codes give a type, and the next ones its flavour.
#define TYPE_SHIFT 29
static const struct limit {
	const char *type;
	const struct named_code *flavours;
} resources[8] = {
	[1] = { "RESOURCE_TYPE_CPU",
		CODES({ 1, "FLAVOR_CPU_MONITOR" }, { 2, "FLAVOR_CPU_MONITOR_FATAL" }) },
	{ "RESOURCE_TYPE_WAKEUPS", CODES({ 1, "FLAVOR_WAKEUPS_MONITOR" }) },
	{ "RESOURCE_TYPE_MEMORY", CODES({ 1, "FLAVOR_HIGH_WATERMARK" }) },
	{ "RESOURCE_TYPE_IO",
		CODES({ 1, "FLAVOR_IO_PHYSICAL_WRITES" }, { 2, "FLAVOR_IO_LOGICAL_WRITES" }) },
	{ "RESOURCE_TYPE_THREADS", CODES({ 1, "FLAVOR_THREADS_HIGH_WATERMARK" }) },
}, guards[8] = {
	{ "GUARD_TYPE_NONE", NULL },
	{ "GUARD_TYPE_MACH_PORT",
		CODES({ 1, "GUARD_EXC_DESTROY" }, { 2, "GUARD_EXC_MOD_REFS" },
		      { 3, "GUARD_EXC_INVALID_OPTIONS" }, { 4, "GUARD_EXC_SET_CONTEXT" },
		      { 5, "GUARD_EXC_THREAD_SET_STATE" }, { 8, "GUARD_EXC_UNGUARDED" },
		      { 0x10, "GUARD_EXC_INCORRECT_GUARD" }, { 0x20, "GUARD_EXC_IMMOVABLE" },
		      { 0x40, "GUARD_EXC_STRICT_REPLY" }, { 0x80, "GUARD_EXC_MSG_FILTERED" },
		      { 0x100, "GUARD_EXC_INVALID_RIGHT" }, { 0x200, "GUARD_EXC_INVALID_NAME" },
		      { 0x400, "GUARD_EXC_INVALID_VALUE" }, { 0x800, "GUARD_EXC_INVALID_ARGUMENT" }) },
	{ "GUARD_TYPE_FD",
		CODES({ 1, "GUARD_EXC_CLOSE" }, { 2, "GUARD_EXC_DUP" }, { 4, "GUARD_EXC_NOCLOEXEC" },
		      { 8, "GUARD_EXC_SOCKET_IPC" }, { 0x10, "GUARD_EXC_FILEPORT" },
		      { 0x20, "GUARD_EXC_MISMATCH" }, { 0x40, "GUARD_EXC_WRITE" }) },
	{ "GUARD_TYPE_USER", NULL },
	{ "GUARD_TYPE_VN",
		CODES({ 1, "GUARD_EXC_RENAME_TO" }, { 2, "GUARD_EXC_RENAME_FROM" },
		      { 4, "GUARD_EXC_UNLINK" }, { 8, "GUARD_EXC_WRITE_OTHER" },
		      { 0x10, "GUARD_EXC_TRUNC_OTHER" }, { 0x20, "GUARD_EXC_LINK" },
		      { 0x40, "GUARD_EXC_EXCHDATA" }) },
	{ "GUARD_TYPE_VIRT_MEMORY", CODES({ 1, "GUARD_EXC_DEALLOC_GAP" }) },
	{ "GUARD_TYPE_REJECTED_SC", CODES({ 0, "GUARD_EXC_MACH_TRAP" }) },
};
// clang-format on

static const char *limit_name(const struct snapshot *s, const struct limit *limit, uint32_t flavour)
{
	if (!limit->flavours)
		return limit->type;
	return arena_printf(s->arena, "%s / %s", limit->type,
			    name_or_number(s, limit->flavours, flavour));
}

static const char *code_name(const struct snapshot *s)
{
	uint32_t code = (uint32_t)s->code, rest = code & ((1u << TYPE_SHIFT) - 1);
	if (s->signal == EXC_RESOURCE)
		return limit_name(s, &resources[code >> TYPE_SHIFT], rest >> (TYPE_SHIFT - 3));
	if (s->signal == EXC_GUARD)
		return limit_name(s, &guards[code >> TYPE_SHIFT], rest);

	const struct exception_names *names = &exceptions[s->signal];
	unsigned cpu = s->arch->elf_machine;
	return name_of_code(names->codes, code)
		       ?: name_of_code(cpu == EM_386 || cpu == EM_X86_64    ? names->x86_codes
				       : cpu == EM_ARM || cpu == EM_AARCH64 ? names->arm_codes
									    : NULL,
				       code);
}

// Crashpad's parameters are the exception as the kernel sent it, and its codes.
static const char *signal_behind(const struct snapshot *s)
{
	bool is_crash = (s->signal == EXC_NONE || s->signal == EXC_CRASH) &&
			s->parameter_count >= 2 && s->parameters[0] == EXC_CRASH;
	return is_crash ? name_of_code(signals, s->parameters[1] >> 24 & 0xff) : NULL;
}

const char *mach_exception_type(const struct snapshot *s)
{
	if (s->signal == SIMULATED)
		return "Simulated Exception";
	if (s->signal == UNCAUGHT_NS_EXCEPTION)
		return "Uncaught NSException";
	const char *signal = signal_behind(s);
	if (signal)
		return arena_printf(s->arena, "EXC_CRASH / %s", signal);
	if (s->signal == EXC_NONE || s->signal >= EXCEPTION_COUNT)
		return arena_printf(s->arena, "unknown 0x%08x / 0x%08x", s->signal,
				    (uint32_t)s->code);
	return arena_printf(s->arena, "%s / %s", exceptions[s->signal].name,
			    code_name(s) ?: arena_printf(s->arena, "0x%08x", (uint32_t)s->code));
}

bool mach_exception_was_raised(const struct snapshot *s)
{
	return s->signal == EXC_NONE || s->signal == EXC_SOFTWARE || s->signal == EXC_CRASH ||
	       s->signal == SIMULATED || s->signal == UNCAUGHT_NS_EXCEPTION;
}
