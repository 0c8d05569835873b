// Crashes in a signal handler that returns through a trampoline with no unwind tables, as musl's
// and Go's do. It lies too far from the crash for a snapshot to hold its code. For amd64.
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HAS_RESTORER 0x04000000

void restore(void);
__asm__(".text\n"
	".skip 512\n"
	"restore: mov $15, %rax\n"
	"syscall\n"
	".skip 512\n");

static int *volatile nowhere = (int *)0x45;

static void handler(int signal)
{
	*nowhere = signal;
}

static void trap(void)
{
	__builtin_trap();
}

int main(void)
{
	static void (*volatile trap_pointer)(void) = trap;
	struct {
		void (*handler)(int);
		unsigned long flags;
		void (*restorer)(void);
		unsigned long mask;
	} action = { handler, HAS_RESTORER, restore, 0 };
	syscall(SYS_rt_sigaction, SIGILL, &action, NULL, sizeof action.mask);
	trap_pointer();
	return 0;
}
