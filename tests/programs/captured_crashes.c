// Crashes in the states in which a process is hardest to capture.
#include "tests/programs/captured.h"

#include <assert.h>
#include <fcntl.h>
#include <link.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#if __has_include(<linux/seccomp.h>)
#include <linux/filter.h>
#include <linux/seccomp.h>
#endif

#define NOBODY 65534

static pthread_barrier_t together;

FRAME void *sleeper(void *unused)
{
	idle();
	return unused;
}

FRAME void *spinner(void *unused)
{
	static volatile int stop;
	sem_post(&started);
	while (!stop)
		continue;
	return unused;
}

FRAME void block_all(void)
{
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

FRAME void *blocker(void *unused)
{
	block_all();
	idle();
	return unused;
}

FRAME void *deaf(void *unused)
{
	mask_all_behind_libc(SIG_BLOCK);
	idle();
	return unused;
}

FRAME void start_and_wait(void *(*routine)(void *), const char *name)
{
	start(routine, name);
	sem_wait(&started);
}

FRAME void threads(void)
{
	start_and_wait(sleeper, "sleeper");
	start_and_wait(spinner, "spinner");
	start_and_wait(blocker, "blocker");
	fault();
	NO_TAIL_CALL;
}

FRAME void deaf_thread(void)
{
	start_and_wait(deaf, "deaf");
	fault();
}

FRAME void crowd(void)
{
	for (int i = 0; i < 500; i++)
		start_and_wait(sleeper, "sleeper");
	fault();
}

FRAME void *nothing(void *unused)
{
	return unused;
}

FRAME void *churner(void *unused)
{
	for (;; sem_post(&started)) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, nothing, NULL) == 0)
			pthread_join(thread, NULL);
	}
	return unused;
}

FRAME void churn(void)
{
	for (int i = 0; i < 4; i++)
		start(churner, "churner");
	for (int i = 0; i < 200; i++)
		sem_wait(&started);
	fault();
}

FRAME void overflow(void)
{
	recurse(0);
	NO_TAIL_CALL;
}

FRAME void *overflower(void *unused)
{
	overflow();
	return unused;
}

FRAME void thread_overflow(void)
{
	pthread_join(start(nothing, "first"), NULL); // whose alternate stack is used again
	pthread_join(start(overflower, "overflower"), NULL);
}

FRAME void *faulter(void *unused)
{
	pthread_barrier_wait(&together);
	fault();
	return unused;
}

FRAME void many_at_once(void)
{
	pthread_barrier_init(&together, NULL, 4);
	for (int i = 0; i < 3; i++)
		start(faulter, "faulter");
	faulter(NULL);
}

FRAME void blocked(void)
{
	block_all();
	fault();
}

FRAME void *outliver(void *first)
{
	pthread_join((pthread_t)first, NULL);
	fault();
	return NULL;
}

FRAME void main_has_ended(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, outliver, (void *)pthread_self());
	pthread_exit(NULL);
}

FRAME void cancelled(void)
{
	pthread_cancel(pthread_self());
	fault();
}

FRAME void assertion(void)
{
	assert(nowhere == NULL);
}

// With a second thread, malloc takes its lock before it finds the damage.
FRAME void heap(void)
{
	start_and_wait(sleeper, "sleeper");
	char *volatile block = malloc(5000);
	memset(block, 0x41, 5100);
	NO_TAIL_CALL;
	block = malloc(50000);
}

FRAME int fault_in_loader(struct dl_phdr_info *info, size_t size, void *unused)
{
	fault();
	return info && size && unused;
}

FRAME void loader_lock(void)
{
	dl_iterate_phdr(fault_in_loader, NULL);
}

FRAME void no_descriptors(void)
{
	start_and_wait(sleeper, "sleeper");
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 });
	while (open("/dev/null", O_RDONLY) >= 0)
		continue;
	fault();
}

FRAME void no_memory(void)
{
	start_and_wait(sleeper, "sleeper");
	setrlimit(RLIMIT_AS, &(struct rlimit){ 256 << 20, 256 << 20 });
	for (size_t size = 1 << 20; size >= 4096; size /= 2)
		while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
		       MAP_FAILED)
			continue;
	fault();
}

// The limit does not hold for root.
FRAME void no_processes(void)
{
	start_and_wait(sleeper, "sleeper");
	if (getuid() == 0 && setuid(NOBODY) != 0)
		exit(3);
	setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 });
	if (fork() >= 0)
		exit(3);
	fault();
}

FRAME void small_alternate_stack(void)
{
	size_t size = 8 << 10, guard = 4 << 10;
	char *room = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(room + guard, size, PROT_READ | PROT_WRITE);
	sigaltstack(&(stack_t){ .ss_sp = room + guard, .ss_size = size }, NULL);
	deaf_thread();
}

// Stricter than any setting of Yama. Where the kernel's headers are missing, so is the filter.
FRAME void sandboxed(void)
{
	prctl(PR_SET_DUMPABLE, 0);
#if __has_include(<linux/seccomp.h>)
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { sizeof filter / sizeof *filter, filter };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
		exit(3);
#endif
	start_and_wait(blocker, "blocker");
	fault();
}

FRAME void die_as(pid_t child)
{
	int status;
	waitpid(child, &status, 0);
	exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : 3);
}

FRAME void daemonized(void)
{
	start_and_wait(sleeper, "left behind");
	pid_t child = fork();
	if (child != 0)
		die_as(child);
	setsid();
	if (chdir("/") != 0 || clearenv() != 0)
		exit(3);
	for (int fd = 0; fd < 1024; fd++)
		close(fd);
	for (int number = 1; number < 32; number++)
		signal(number, number == SIGCHLD ? SIG_IGN : SIG_DFL);
	start_and_wait(sleeper, "sleeper");
	fault();
}

// NOLINTBEGIN(*vfork,*Vfork)
FRAME void after_a_child_of_vfork(void)
{
	if (vfork() == 0)
		fault();
	fault();
}

FRAME void *vforker(void *unused)
{
	pid_t child = vfork();
	if (child == 0)
		faulter(NULL);
	int status, cancellation;
	waitpid(child, &status, 0);
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &cancellation);
	if (WTERMSIG(status) != SIGSEGV || cancellation != PTHREAD_CANCEL_ENABLE)
		exit(3);
	return unused;
}

FRAME void children_of_vfork(void)
{
	pthread_t parents[4];
	pthread_barrier_init(&together, NULL, 4);
	for (int i = 0; i < 4; i++)
		parents[i] = start(vforker, "vforker");
	for (int i = 0; i < 4; i++)
		pthread_join(parents[i], NULL);
}
// NOLINTEND(*vfork,*Vfork)

// It cannot be stopped, and exits once the library has tried.
FRAME void kills_and_exits(void)
{
	start_and_wait(sleeper, "sleeper");
	mask_all_behind_libc(SIG_BLOCK);
	kill(getpid(), SIGABRT);
	sigset_t none = { 0 }, pending = { 0 };
	for (; memcmp(&pending, &none, sizeof none) == 0; sigdelset(&pending, SIGABRT))
		syscall(SYS_rt_sigpending, &pending, _NSIG / 8);
	exit(0);
}

FRAME void trap(void)
{
	__builtin_trap();
}

FRAME void quit(void)
{
	kill(getpid(), SIGQUIT);
	pause();
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		CASE(fault),
		CASE(threads),
		CASE(deaf_thread),
		CASE(crowd),
		CASE(churn),
		CASE(overflow),
		CASE(thread_overflow),
		CASE(many_at_once),
		CASE(blocked),
		CASE(main_has_ended),
		CASE(cancelled),
		CASE(assertion),
		CASE(heap),
		CASE(loader_lock),
		CASE(no_descriptors),
		CASE(no_memory),
		CASE(no_processes),
		CASE(small_alternate_stack),
		CASE(daemonized),
		CASE(after_a_child_of_vfork),
		CASE(sandboxed),
		CASE(children_of_vfork),
		CASE(kills_and_exits),
		CASE(trap),
		CASE(quit),
	};
	return argc > 1 ? run_case(cases, sizeof cases / sizeof *cases, argv) : 2;
}
