#include "store/jobs/sandbox.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_PRIVILEGED_ADVICE MADV_HWPOISON
#define LANDLOCK_FIRST_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define NAMESPACES                                                                     \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
	 CLONE_NEWPID | CLONE_NEWNET)
#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

// Seccomp

// A system call, and what one of its arguments must be. A name that this CPU lacks is passed over.
struct permit {
	const char *call;
	struct scmp_arg_cmp conditions[2]; // up to the first whose `op` is 0
};

// clang-format off
#define ALWAYS(name) { #name, { { 0 } } }
#define IF_EQUAL(name, argument, value) { #name, { { argument, SCMP_CMP_EQ, value, 0 } } }
#define BITS(argument, mask, value) { argument, SCMP_CMP_MASKED_EQ, mask, value }
#define IF_BITS(name, argument, mask, value) { #name, { BITS(argument, mask, value) } }
// No new code, and no shared memory, which the limit on its heap would not count.
#define PRIVATE_DATA(name) { #name, { BITS(2, PROT_EXEC, 0), BITS(3, MAP_SHARED, 0) } }

static const struct permit for_all[] = {
	// Descriptors. A connected socket can reach only its other end.
	ALWAYS(read), ALWAYS(pread64), ALWAYS(write), ALWAYS(writev), ALWAYS(pwrite64), ALWAYS(lseek),
	ALWAYS(_llseek), ALWAYS(ftruncate), ALWAYS(ftruncate64), ALWAYS(fstat),
	ALWAYS(fstat64), ALWAYS(dup), ALWAYS(close), ALWAYS(poll), ALWAYS(ppoll), ALWAYS(ppoll_time64),
	IF_EQUAL(fcntl, 1, F_GETFL), IF_EQUAL(fcntl64, 1, F_GETFL),
	// Memory
	ALWAYS(brk), ALWAYS(munmap), ALWAYS(mremap), ALWAYS(sysinfo),
	{ "madvise", { { 2, SCMP_CMP_LT, FIRST_PRIVILEGED_ADVICE, 0 } } },
	// Threads, signals and time
	ALWAYS(futex), ALWAYS(futex_time64), ALWAYS(set_robust_list), ALWAYS(rseq), ALWAYS(sched_yield),
	ALWAYS(sched_getaffinity), ALWAYS(getpid), ALWAYS(gettid), ALWAYS(exit), ALWAYS(exit_group),
	ALWAYS(rt_sigaction), ALWAYS(rt_sigprocmask), ALWAYS(rt_sigreturn), ALWAYS(sigreturn),
	ALWAYS(sigaltstack), ALWAYS(restart_syscall), ALWAYS(clock_gettime), ALWAYS(clock_gettime64),
	ALWAYS(gettimeofday), ALWAYS(nanosleep), ALWAYS(clock_nanosleep), ALWAYS(getrandom),
};

static const struct permit for_a_worker[] = {
	ALWAYS(sendmsg), ALWAYS(recvmsg),
	PRIVATE_DATA(mmap), PRIVATE_DATA(mmap2),
	IF_BITS(mprotect, 2, PROT_EXEC, 0),
	IF_BITS(clone, CLONE_FLAGS_ARGUMENT, CLONE_THREAD, CLONE_THREAD),
#if !FILE_STATUS_TAKES_NO_PATH // and so the size and times of any file can be learnt
	ALWAYS(newfstatat), ALWAYS(fstatat64), ALWAYS(statx),
#endif
};

// To give back room in its bundle, and to feed dump_syms.
static const struct permit for_an_unpacker[] = { ALWAYS(fallocate), ALWAYS(memfd_create), ALWAYS(pipe2) };

// It may be a script that starts the real one, but nothing can leave its process group.
static const struct permit for_a_program[] = {
	IF_BITS(open, 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
	IF_BITS(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
	ALWAYS(access), ALWAYS(faccessat), ALWAYS(faccessat2), ALWAYS(stat), ALWAYS(stat64),
	ALWAYS(newfstatat), ALWAYS(fstatat64), ALWAYS(statx), ALWAYS(readlink), ALWAYS(readlinkat),
	ALWAYS(getcwd), ALWAYS(pipe2), ALWAYS(getdents64), ALWAYS(dup2), ALWAYS(dup3),
	IF_EQUAL(fcntl, 1, F_DUPFD), IF_EQUAL(fcntl, 1, F_DUPFD_CLOEXEC), IF_EQUAL(fcntl, 1, F_GETFD),
	IF_EQUAL(fcntl, 1, F_SETFD), ALWAYS(mmap), ALWAYS(mmap2), ALWAYS(mprotect),
	ALWAYS(execve), ALWAYS(vfork), ALWAYS(wait4), IF_BITS(clone, CLONE_FLAGS_ARGUMENT, NAMESPACES | CLONE_PARENT, 0),
	ALWAYS(arch_prctl), ALWAYS(set_thread_area), ALWAYS(set_tls), ALWAYS(set_tid_address),
	IF_EQUAL(prlimit64, 2, 0), ALWAYS(ugetrlimit), ALWAYS(uname), ALWAYS(getppid), ALWAYS(getuid),
	ALWAYS(geteuid), ALWAYS(getgid), ALWAYS(getegid),
};
// clang-format on

// Only a kernel that knows of filters gets as far as finding that there is none at this address.
bool sandbox_has_seccomp(void)
{
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 && errno == EFAULT;
}

// Like libseccomp's own functions, it returns 0 or an error number, negated.
static int allow(scmp_filter_ctx filter, const struct permit *permits, size_t count)
{
	int status = 0;
	for (const struct permit *p = permits; p < permits + count && status == 0; p++) {
		int call = seccomp_syscall_resolve_name(p->call);
		unsigned conditions = !!p->conditions[0].op + !!p->conditions[1].op;
		if (call != __NR_SCMP_ERROR)
			status = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, conditions,
							p->conditions);
	}
	return status;
}

// Any other call seems not to exist, so that libc falls back from one that is newer than this list.
static bool filter_calls(const struct permit *permits, size_t count, bool unpacks,
			 struct error *err)
{
	if (!sandbox_has_seccomp())
		return true;
	const struct permit to_abort = IF_EQUAL(tgkill, 0, (scmp_datum_t)getpid());
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int status = filter ? allow(filter, for_all, COUNT_OF(for_all)) : -ENOMEM;
	status = status ?: allow(filter, permits, count);
	status = status ?: allow(filter, for_an_unpacker, unpacks ? COUNT_OF(for_an_unpacker) : 0);
	status = status ?: allow(filter, &to_abort, 1);
	status = status ?: seccomp_load(filter);
	seccomp_release(filter);
	errno = -status;
	return status == 0 || error_from_errno(err, "cannot apply a seccomp filter");
}

bool sandbox_enter(bool unpacks, struct error *err)
{
	return filter_calls(for_a_worker, COUNT_OF(for_a_worker), unpacks, err);
}

// Landlock, as seccomp cannot tell one path from another

bool sandbox_has_landlock(void)
{
	return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
}

// What is not there needs no rule.
static bool let_read(int rules, const char *path)
{
	struct landlock_path_beneath_attr rule = {
		.allowed_access = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE,
		.parent_fd = open(path, O_PATH | O_CLOEXEC),
	};
	if (rule.parent_fd < 0)
		return true;
	bool ok = syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
	close(rule.parent_fd);
	return ok;
}

static bool hide_files(const char *program, struct error *err)
{
	if (!sandbox_has_landlock())
		return true;
	char own_libraries[PATH_MAX];
	snprintf(own_libraries, sizeof own_libraries, "%.*s../lib",
		 (int)(text_base_name(program) - program), program);
	const char *const readable[] = {
		program,      own_libraries,  "/etc/ld.so.cache", "/bin",
		"/lib",	      "/lib64",	      "/usr/bin",	  "/usr/lib",
		"/usr/lib64", "/usr/libexec", "/usr/local/bin",	  "/usr/local/lib",
		"/nix/store",
	};
	struct landlock_ruleset_attr all = { .handled_access_fs = LANDLOCK_FIRST_RIGHTS };
	int rules = (int)syscall(SYS_landlock_create_ruleset, &all, sizeof all, 0);
	bool ok = rules >= 0;
	for (size_t i = 0; ok && i < COUNT_OF(readable); i++)
		ok = let_read(rules, readable[i]);
	ok = (ok && syscall(SYS_landlock_restrict_self, rules, 0) == 0) ||
	     error_from_errno(err, "cannot apply Landlock's rules");
	if (rules >= 0)
		close(rules);
	return ok;
}

bool sandbox_enter_for_program(const char *program, struct error *err)
{
	return hide_files(program, err) &&
	       filter_calls(for_a_program, COUNT_OF(for_a_program), false, err);
}
