// Programs with handlers of their own. Each must say and do the same with the library as without.
#include "tests/programs/captured.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

static sigjmp_buf recovery;
static volatile char *page;

FRAME void handle(int number, void (*handler)(int), unsigned flags)
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = (int)flags },
		  NULL);
}

FRAME void note(int number)
{
	say(number == SIGSEGV ? "SIGSEGV\n" : "another\n");
}

FRAME void mend(int number, siginfo_t *info, void *context)
{
	note(info->si_addr == page && context ? number : 0);
	mprotect((void *)page, 1, PROT_READ | PROT_WRITE);
}

FRAME void mends(void)
{
	page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = mend, .sa_flags = SA_SIGINFO },
		  NULL);
	*(volatile int *)&errno = EDOM;
	*page = 1;
	say(*(volatile int *)&errno == EDOM ? "errno is kept\n" : "errno is lost\n");
}

FRAME void jump(int number)
{
	note(number);
	siglongjmp(recovery, 1);
}

FRAME void jumps(void)
{
	signal(SIGSEGV, jump);
	for (volatile int i = 0; i < 3; i++)
		if (!sigsetjmp(recovery, 1))
			fault();
}

FRAME void jumps_then_crashes(void)
{
	jumps();
	signal(SIGSEGV, SIG_DFL);
	raise(SIGSEGV);
	NO_TAIL_CALL;
}

FRAME void leave(int number)
{
	note(number);
	_exit(7);
}

FRAME void exits(void)
{
	handle(SIGSEGV, leave, 0);
	fault();
}

FRAME void reset(int number)
{
	note(number);
	signal(number, SIG_DFL);
}

FRAME void resets(void)
{
	handle(SIGSEGV, reset, 0);
	fault();
}

FRAME void one_shot(void)
{
	handle(SIGSEGV, note, SA_RESETHAND);
	fault();
}

FRAME void reraise(int number)
{
	reset(number);
	raise(number);
	say("raised\n");
}

FRAME void reraises(void)
{
	handle(SIGSEGV, reraise, 0);
	fault();
}

FRAME void reraises_at_once(void)
{
	handle(SIGSEGV, reraise, SA_NODEFER);
	fault();
}

FRAME void unblock_and_reraise(int number)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_UNBLOCK, &all, NULL);
	reraise(number);
}

FRAME void unblocks_and_reraises(void)
{
	handle(SIGSEGV, unblock_and_reraise, 0);
	fault();
}

FRAME void kill_process(int number)
{
	reset(number);
	kill(getpid(), number);
}

FRAME void *faulter(void *unused)
{
	fault();
	return unused;
}

FRAME void kills_from_a_thread(void)
{
	handle(SIGSEGV, kill_process, 0);
	pthread_join(start(faulter, "faulter"), NULL);
}

FRAME void kill_and_wait(int number)
{
	kill_process(number);
	idle();
}

FRAME void kills_from_a_thread_and_waits(void)
{
	handle(SIGSEGV, kill_and_wait, 0);
	pthread_join(start(faulter, "faulter"), NULL);
}

FRAME void *unmasked_faulter(void *unused)
{
	mask_all_behind_libc(SIG_UNBLOCK);
	return faulter(unused);
}

// libc blocks everything for a moment, as in pthread_create. The signal must wait for the process.
FRAME void kills_while_no_other_thread_listens(void)
{
	handle(SIGSEGV, kill_and_wait, 0);
	mask_all_behind_libc(SIG_BLOCK);
	start(unmasked_faulter, "faulter");
	sem_wait(&started);
	mask_all_behind_libc(SIG_UNBLOCK);
	_exit(3);
}

FRAME void abort_now(int number)
{
	note(number);
	abort();
}

FRAME void aborts(void)
{
	handle(SIGSEGV, abort_now, 0);
	fault();
	NO_TAIL_CALL;
}

FRAME void fault_again(int number)
{
	note(number);
	fault();
	NO_TAIL_CALL;
}

FRAME void faults_in_handler(void)
{
	handle(SIGSEGV, fault_again, 0);
	fault();
}

FRAME void faults_with_all_masked(void)
{
	struct sigaction action = { .sa_handler = fault_again };
	sigfillset(&action.sa_mask);
	sigaction(SIGTERM, &action, NULL);
	raise(SIGTERM);
}

FRAME void overflows_with_no_stack_for_handler(void)
{
	handle(SIGSEGV, leave, 0);
	recurse(0);
}

FRAME void returns_from_abort(void)
{
	handle(SIGABRT, note, 0);
	abort();
}

FRAME void ignores_abort(void)
{
	signal(SIGABRT, SIG_IGN);
	abort();
}

FRAME void returns_from_raise(void)
{
	handle(SIGABRT, note, 0);
	raise(SIGABRT);
}

FRAME void raise_over_leftovers(void)
{
	char untouched[512];
	__asm__ volatile("" : : "r"(untouched) : "memory");
	raise(SIGABRT);
	NO_TAIL_CALL;
}

FRAME void raises_after_leaving_abort(void)
{
	raise(0); // these are bound first, or the loader would wipe the stack
	signal(SIGABRT, jump);
	if (!sigsetjmp(recovery, 1))
		abort();
	signal(SIGABRT, note);
	raise_over_leftovers();
	NO_TAIL_CALL;
}

FRAME void ignores_fault(void)
{
	signal(SIGSEGV, SIG_IGN);
	raise(SIGSEGV);
	say("ignored\n");
	fault();
}

FRAME void ignores_across_exec(void)
{
	signal(SIGQUIT, SIG_IGN);
	execl("/bin/sh", "sh", "-c", "kill -QUIT $$; echo ignored", NULL);
}

// NOLINTBEGIN(*vfork,*Vfork)
FRAME void resets_in_a_child_of_vfork(void)
{
	handle(SIGSEGV, leave, 0);
	if (vfork() == 0) {
		signal(SIGSEGV, SIG_DFL);
		_exit(0);
	}
	fault();
}
// NOLINTEND(*vfork,*Vfork)

FRAME void describe(int number)
{
	struct sigaction now;
	sigaction(number, NULL, &now);
	unsigned flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESETHAND | SA_NODEFER;
	printf("%d %d %d %x %d\n", now.sa_handler == SIG_DFL, now.sa_handler == SIG_IGN,
	       now.sa_handler == note, (unsigned)now.sa_flags & flags,
	       sigismember(&now.sa_mask, SIGINT));
}

FRAME void looks(void)
{
	describe(SIGSEGV);
	struct sigaction action = { .sa_handler = note, .sa_flags = (int)SA_RESETHAND };
	sigaddset(&action.sa_mask, SIGINT);
	sigaction(SIGSEGV, &action, &action);
	describe(SIGSEGV);
	raise(SIGSEGV);
	describe(SIGSEGV);
	signal(SIGBUS, SIG_IGN);
	describe(SIGBUS);
	printf("%d %d\n", sigaction(SIGKILL, &action, NULL), signal(-1, note) == SIG_ERR);
}

FRAME void *idler(void *unused)
{
	idle();
	return unused;
}

FRAME void await(const sigset_t *set)
{
	pthread_sigmask(SIG_BLOCK, set, NULL);
	start(idler, "idler");
	sem_wait(&started);
	int first, second;
	kill(getpid(), SIGTRAP);
	sigwait(set, &first);
	raise(SIGSYS);
	sigwait(set, &second);
	printf("%d %d\n", first, second);
}

FRAME void awaits_all(void)
{
	sigset_t all;
	sigfillset(&all);
	await(&all);
}

FRAME void awaits_two(void)
{
	sigset_t two;
	sigemptyset(&two);
	sigaddset(&two, SIGTRAP);
	sigaddset(&two, SIGSYS);
	await(&two);
}

FRAME void traps_once_unblocked(void)
{
	sigset_t all, before;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	raise(SIGTRAP);
	say("held\n");
	sigprocmask(SIG_SETMASK, &before, NULL);
	NO_TAIL_CALL;
}

FRAME void traps_after_jumping_out_of_a_mask(void)
{
	sigset_t all;
	sigfillset(&all);
	if (!sigsetjmp(recovery, 1)) {
		sigprocmask(SIG_BLOCK, &all, NULL);
		siglongjmp(recovery, 1);
	}
	raise(SIGTRAP);
	NO_TAIL_CALL;
}

FRAME void *show_thread(void *unused)
{
	sigset_t mask;
	stack_t stack;
	struct sigaction action;
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	sigaltstack(NULL, &stack);
	sigaction(SIGTERM, NULL, &action);
	printf("%d %d %d\n", sigismember(&mask, SIGSEGV), stack.ss_flags,
	       sigismember(&action.sa_mask, SIGSEGV));
	return unused;
}

FRAME void shows_masks(void)
{
	struct sigaction action = { .sa_handler = note };
	sigfillset(&action.sa_mask);
	sigaction(SIGTERM, &action, NULL);
	sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
	pthread_join(start(show_thread, "shower"), NULL);
}

// The limit does not hold for root.
FRAME void locks_memory(void)
{
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) != 0 ||
	    (getuid() == 0 && setuid(65534) != 0))
		exit(3);
	page = malloc(2 << 20);
	if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
		exit(4);
	for (int i = 0; i < 6; i++)
		start(idler, "idler");
	while (mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		continue;
	fault();
}

FRAME void terminated(void)
{
	raise(SIGTERM);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		CASE(mends),
		CASE(jumps),
		CASE(jumps_then_crashes),
		CASE(exits),
		CASE(resets),
		CASE(one_shot),
		CASE(reraises),
		CASE(reraises_at_once),
		CASE(unblocks_and_reraises),
		CASE(kills_from_a_thread),
		CASE(kills_from_a_thread_and_waits),
		CASE(kills_while_no_other_thread_listens),
		CASE(aborts),
		CASE(faults_in_handler),
		CASE(faults_with_all_masked),
		CASE(overflows_with_no_stack_for_handler),
		CASE(returns_from_abort),
		CASE(ignores_abort),
		CASE(returns_from_raise),
		CASE(raises_after_leaving_abort),
		CASE(ignores_fault),
		CASE(ignores_across_exec),
		CASE(resets_in_a_child_of_vfork),
		CASE(looks),
		CASE(awaits_all),
		CASE(awaits_two),
		CASE(traps_once_unblocked),
		CASE(traps_after_jumping_out_of_a_mask),
		CASE(shows_masks),
		CASE(locks_memory),
		CASE(terminated),
	};
	return argc > 1 ? run_case(cases, sizeof cases / sizeof *cases, argv) : 2;
}
