#include "clients/cli/supervisor/privileges.h"

#include "clients/cli/supervisor/proc.h"
#include "clients/cli/supervisor/tracee.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define SYSCALL_STOP (SIGTRAP | 0x80)

// Addresses in the process.
struct exec_call {
	uint64_t path, argv, envp;
};

static bool transfer(int what, pid_t pid, long type, void *registers, size_t size)
{
	struct iovec set = { registers, size };
	return ptrace(what, pid, type, &set) == 0 && set.iov_len == size; // not so at 32 bits
}

#if defined(__x86_64__)

static uint64_t stack_pointer(const struct user_regs_struct *r)
{
	return r->rsp;
}

static void replace_call(pid_t pid, struct user_regs_struct r, struct exec_call call)
{
	r.orig_rax = SYS_execve;
	r.rdi = call.path;
	r.rsi = call.argv;
	r.rdx = call.envp;
	transfer(PTRACE_SETREGSET, pid, NT_PRSTATUS, &r, sizeof r);
}

#elif defined(__aarch64__)

static uint64_t stack_pointer(const struct user_regs_struct *r)
{
	return r->sp;
}

static void replace_call(pid_t pid, struct user_regs_struct r, struct exec_call call)
{
	int number = SYS_execve;
	r.regs[0] = call.path;
	r.regs[1] = call.argv;
	r.regs[2] = call.envp;
	if (transfer(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &number, sizeof number))
		transfer(PTRACE_SETREGSET, pid, NT_PRSTATUS, &r, sizeof r);
}

#else
#error "the supervisor runs on amd64 and arm64 only"
#endif

bool privileges_were_withheld(pid_t pid)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/exe", pid);
	struct stat file;
	if (stat(path, &file) != 0)
		return false;
	// The last of the ids in each line is the one for files, which follows the effective one.
	return (file.st_mode & S_ISUID && proc_status_number(pid, "Uid", 10) != file.st_uid) ||
	       (file.st_mode & S_ISGID && proc_status_number(pid, "Gid", 10) != file.st_gid) ||
	       (getxattr(path, "security.capability", NULL, 0) > 0 &&
		proc_status_number(pid, "CapPrm", 16) == 0);
}

static uint64_t find_path(pid_t pid)
{
	struct buffer auxv = { 0 };
	struct error ignored;
	proc_read(pid, "auxv", 4 * KIB, &auxv, &ignored);
	uint64_t address = 0;
	for (struct cursor c = cursor_over(buffer_bytes(&auxv), HOST_BIG_ENDIAN);
	     cursor_more(&c) && !address;) {
		uint64_t type = cursor_uint(&c, 8), value = cursor_uint(&c, 8);
		address = type == AT_EXECFN ? value : 0;
	}
	buffer_deinit(&auxv);
	return address;
}

// It does not after an fexecve, nor for a script's interpreter.
static bool names_the_program(pid_t pid, const char *name)
{
	char path[PATH_MAX + 32];
	struct stat named, running;
	snprintf(path, sizeof path, "/proc/%d/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
	if (stat(path, &named) != 0)
		return false;
	snprintf(path, sizeof path, "/proc/%d/exe", pid);
	return stat(path, &running) == 0 && named.st_dev == running.st_dev &&
	       named.st_ino == running.st_ino;
}

// A new program's stack holds the count of its arguments, those, a null, and its environment.
static bool recall_exec(pid_t pid, struct exec_call *call)
{
	struct user_regs_struct registers;
	if (!transfer(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers, sizeof registers))
		return false;
	int memory = proc_open(pid, "mem");
	if (memory < 0)
		return false;
	uint64_t sp = stack_pointer(&registers), path = find_path(pid), count = 0;
	char name[PATH_MAX] = "";
	bool is_read = pread(memory, &count, sizeof count, (off_t)sp) == sizeof count &&
		       pread(memory, name, sizeof name - 1, (off_t)path) > 0;
	close(memory);
	*call = (struct exec_call){ path, sp + 8, sp + 8 * (count + 2) };
	return is_read && names_the_program(pid, name);
}

// Returns what it next stops with, or 0. Its death is left for the tracer to find.
static int step_to_syscall(pid_t pid)
{
	siginfo_t info = { 0 };
	bool has_stopped =
		trace_request(PTRACE_SYSCALL, pid, 0) &&
		waitid(P_PID, (id_t)pid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL) == 0 &&
		info.si_code == CLD_TRAPPED;
	return has_stopped ? info.si_status : 0;
}

int privileges_arrange_exec(pid_t pid)
{
	struct exec_call call;
	if (!recall_exec(pid, &call) ||
	    !trace_request(PTRACE_SETOPTIONS, pid, PTRACE_O_TRACESYSGOOD))
		return 0;
	int stop = step_to_syscall(pid); // out of the exec
	if (stop == SYSCALL_STOP)
		stop = step_to_syscall(pid); // into the new program's first call
	struct user_regs_struct registers;
	if (stop == SYSCALL_STOP &&
	    transfer(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers, sizeof registers))
		replace_call(pid, registers, call);
	return stop < NSIG ? stop : 0;
}
