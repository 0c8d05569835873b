// Ways to crash, to nearly crash and to hang, for `unspool run` and `unspool capture`.
// The first argument picks one.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static int *volatile nowhere = (int *)0x45;
static int *volatile elsewhere = (int *)0x99;
static volatile int sink;
static pthread_barrier_t ready;
static sigjmp_buf safety;
static char **arguments;

KEEP static void fault(void)
{
	*nowhere = 1; // @fault
	sink++;
}

KEEP static int recurse(int depth)
{
	volatile char ballast[200];
	ballast[0] = (char)depth;
	return depth < 0 ? 0 : recurse(depth + 1) + ballast[0];
}

static void handle(int number, void (*handler)(int), int flags)
{
	if (flags & SA_ONSTACK)
		sigaltstack(&(stack_t){ .ss_sp = malloc(65536), .ss_size = 65536 }, NULL);
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

static pthread_t start(void *(*body)(void *), void *argument)
{
	pthread_t thread;
	while (pthread_create(&thread, NULL, body, argument) != 0) // it fails during an exec
		continue;
	return thread;
}

// Handlers

static void on_reraise(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void on_rekill(int number)
{
	signal(number, SIG_DFL);
	kill(getpid(), number);
	pause();
}

static void on_reset(int number)
{
	signal(number, SIG_DFL);
}

static void on_abort(int number)
{
	sink = number;
	abort();
}

static void on_fault(int number)
{
	*elsewhere = number;
	sink++;
}

static void on_escape(int number)
{
	siglongjmp(safety, number);
}

static void on_report(int number)
{
	char line[] = { (char)('0' + number / 10), (char)('0' + number % 10), '\n' };
	sink = (int)write(STDOUT_FILENO, line, sizeof line);
}

// Threads

static void *idle(void *name)
{
	pthread_setname_np(pthread_self(), name);
	pthread_barrier_wait(&ready);
	while (sink >= 0)
		pause();
	return NULL;
}

static void *crash(void *unused)
{
	pthread_setname_np(pthread_self(), "culprit");
	fault();
	return unused;
}

static void *crash_together(void *unused)
{
	pthread_barrier_wait(&ready);
	return crash(unused);
}

static void *crash_after(void *thread)
{
	pthread_join(*(pthread_t *)thread, NULL);
	return crash(NULL);
}

static void *overflow_here(void *unused)
{
	sink = recurse(0);
	return unused;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void *spawn_forever(void *unused)
{
	while (sink >= 0)
		pthread_join(start(do_nothing, NULL), NULL);
	return unused;
}

static void *replace_process(void *unused)
{
	execv(arguments[0], arguments);
	return unused;
}

static int linger(void *unused)
{
	(void)unused;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sink = 1;
	return pause();
}

// Until its child ends, the parent of a vfork can be killed but not stopped.
static void *wait_in_kernel(void *unused)
{
	static _Alignas(16) char stack[65536];
	clone(linger, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
	return unused;
}

// Cases

static void start_stuck_thread(void)
{
	start(wait_in_kernel, NULL);
	while (!sink)
		sched_yield();
}

static void stuck_thread(void)
{
	start_stuck_thread();
	fault();
}

static void call_null(void)
{
	void (*volatile function)(void) = NULL;
	function();
	sink++;
}

static void forbidden_call(void)
{
	struct sock_filter kill_all = BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &kill_all });
	getppid();
}

static void start_idle_threads(void)
{
	static char names[][16] = { "reader", "caf\xc3\xa9 \xf0\x9f\xa7\xb5", "bad\xff" };
	pthread_barrier_init(&ready, NULL, 4);
	for (int i = 0; i < 3; i++)
		start(idle, names[i]);
	pthread_barrier_wait(&ready);
}

static void threads(void)
{
	start_idle_threads();
	pthread_join(start(crash, NULL), NULL);
}

static void all_at_once(void)
{
	pthread_barrier_init(&ready, NULL, 8);
	for (int i = 0; i < 7; i++)
		start(crash_together, NULL);
	crash_together(NULL);
}

static void churn(void)
{
	for (int i = 0; i < 4; i++)
		start(spawn_forever, NULL);
	usleep(20000);
	fault();
}

static void main_exits_first(void)
{
	static pthread_t first;
	first = pthread_self();
	start(crash_after, &first);
	pthread_exit(NULL);
}

static void exec_from_thread(void)
{
	pthread_join(start(replace_process, NULL), NULL);
}

static void overflow(void)
{
	overflow_here(NULL);
}

static void overflow_in_thread(void)
{
	pthread_join(start(overflow_here, NULL), NULL);
}

static void overflow_with_handler(void)
{
	handle(SIGSEGV, on_abort, 0);
	overflow();
}

static void overflow_with_alternate_stack(void)
{
	handle(SIGSEGV, on_abort, SA_ONSTACK);
	overflow();
}

static void rekill(void)
{
	handle(SIGSEGV, on_rekill, 0);
	pthread_join(start(crash, NULL), NULL);
}

static void survive(void)
{
	handle(SIGSEGV, on_escape, 0);
	if (!sigsetjmp(safety, 1))
		fault();
	signal(SIGQUIT, SIG_IGN);
	raise(SIGQUIT);
}

static void survive_then_raise(void)
{
	survive();
	on_reraise(SIGSEGV);
}

// Calls from below a buffer that is all but untouched, and so keeps what the stack held before.
KEEP static void call_from_below(size_t size, void (*callee)(void))
{
	volatile char *buffer = __builtin_alloca(size);
	buffer[0] = 0;
	callee();
	sink += buffer[0];
}

static void raise_again(void)
{
	on_reraise(SIGSEGV);
}

static void survive_then_raise_deeper(void)
{
	handle(SIGSEGV, on_escape, 0);
	if (!sigsetjmp(safety, 1))
		call_from_below(16384, fault);
	call_from_below(65536, raise_again);
	sink++;
}

static void map_files(void)
{
	for (char **path = arguments; *path; path++) {
		struct stat status;
		int fd = open(*path, O_RDONLY);
		if (fd < 0 || fstat(fd, &status) != 0 ||
		    mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			exit(3);
	}
	fault();
}

static void unlink_self(void)
{
	unlink(arguments[0]);
	fault();
}

static void hostile_name(void)
{
	pthread_setname_np(pthread_self(), "../\33[2J'\n$x");
	fault();
}

// Prints its pid, then the number of each signal that it gets, and copies its input.
static void report_signals(void)
{
	handle(SIGUSR1, on_report, SA_RESTART);
	handle(SIGRTMIN, on_report, SA_RESTART);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	char byte;
	while (read(STDIN_FILENO, &byte, 1) == 1)
		sink = (int)write(STDOUT_FILENO, &byte, 1);
}

static void report_among_threads(void)
{
	start_idle_threads();
	report_signals();
}

static void report_amid_churn(void)
{
	for (int i = 0; i < 4; i++)
		start(spawn_forever, NULL);
	report_signals();
}

static void report_beside_stuck_thread(void)
{
	start_stuck_thread();
	report_signals();
}

static void *report_after(void *thread)
{
	pthread_join(*(pthread_t *)thread, NULL);
	report_signals();
	return NULL;
}

static void report_without_main(void)
{
	static pthread_t first;
	first = pthread_self();
	start(report_after, &first);
	pthread_exit(NULL);
}

static void on_count(int number)
{
	sink += number != 0;
}

// Signals itself without a break, and exits if a signal fails to arrive.
static void count_signals(void)
{
	handle(SIGUSR1, on_count, 0);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	do {
		sink = 0;
		raise(SIGUSR1);
	} while (sink == 1);
}

static void exec_for_ever(void)
{
	for (int i = 0; i < 4; i++)
		start(spawn_forever, NULL);
	arguments -= 2;
	exec_from_thread();
}

// The child faults, and the parent exits with the number of the signal that ended it.
static void fault_after(pid_t child)
{
	if (child == 0)
		fault();
	int status;
	waitpid(child, &status, __WALL);
	exit(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

static void fault_in_fork(void)
{
	fault_after(fork());
}

static int fault_in_child(void *unused)
{
	(void)unused;
	fault();
	return 0;
}

static void fault_in_clone_with(int flags)
{
	static _Alignas(16) char stack[65536];
	fault_after(clone(fault_in_child, stack + sizeof stack, flags, NULL));
}

static void fault_in_vfork(void)
{
	fault_in_clone_with(CLONE_VM | CLONE_VFORK | SIGCHLD);
}

static void fault_in_clone(void)
{
	fault_in_clone_with(0);
}

// Leaves a grandchild in a session of its own. That waits in a call which
// any meddling would interrupt, and faults if it is sent a byte or says so if it is sent none.
static void daemonize(void)
{
	if (fork() != 0 || setsid() < 0 || fork() != 0)
		return;
	int poller = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	if (epoll_wait(poller, &event, 1, -1) != 1 || read(STDIN_FILENO, &(char){ 0 }, 1) == 1)
		fault();
	dprintf(STDOUT_FILENO, "unharmed\n");
}

static const struct {
	const char *name;
	void (*run)(void);
	void (*handler)(int); // for SIGSEGV
	int flags;
} cases[] = {
	{ "fault", .run = fault },
	{ "abort", .run = abort },
	{ "threads", .run = threads },
	{ "all-at-once", .run = all_at_once },
	{ "stuck-thread", .run = stuck_thread },
	{ "call-null", .run = call_null },
	{ "forbidden-call", .run = forbidden_call },
	{ "churn", .run = churn },
	{ "main-exits-first", .run = main_exits_first },
	{ "exec-from-thread", .run = exec_from_thread },
	{ "overflow", .run = overflow },
	{ "overflow-in-thread", .run = overflow_in_thread },
	{ "overflow-with-handler", .run = overflow_with_handler },
	{ "overflow-with-alternate-stack", .run = overflow_with_alternate_stack },
	{ "reraise", fault, on_reraise, 0 },
	{ "reraise-at-once", fault, on_reraise, SA_NODEFER | SA_ONSTACK },
	{ "rekill", .run = rekill },
	{ "refault", fault, on_reset, 0 },
	{ "abort-in-handler", fault, on_abort, SA_ONSTACK },
	{ "fault-in-handler", fault, on_fault, 0 },
	{ "survive", .run = survive },
	{ "survive-then-raise", .run = survive_then_raise },
	{ "survive-then-raise-deeper", .run = survive_then_raise_deeper },
	{ "map-files", .run = map_files },
	{ "unlink-self", .run = unlink_self },
	{ "hostile-name", .run = hostile_name },
	{ "report-signals", .run = report_signals },
	{ "report-among-threads", .run = report_among_threads },
	{ "report-amid-churn", .run = report_amid_churn },
	{ "report-beside-stuck-thread", .run = report_beside_stuck_thread },
	{ "report-without-main", .run = report_without_main },
	{ "count-signals", .run = count_signals },
	{ "exec-for-ever", .run = exec_for_ever },
	{ "fault-in-fork", .run = fault_in_fork },
	{ "fault-in-vfork", .run = fault_in_vfork },
	{ "fault-in-clone", .run = fault_in_clone },
	{ "daemonize", .run = daemonize },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		arguments = argv + 2;
		if (cases[i].handler)
			handle(SIGSEGV, cases[i].handler, cases[i].flags);
		cases[i].run();
		return 0;
	}
	return 2;
}
