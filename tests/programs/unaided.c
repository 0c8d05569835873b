// Stacks that have to be walked with little help. The argument picks one.
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

static int *volatile nowhere = (int *)0x40;
static volatile int sink;

KEEP static void fault(void)
{
	*nowhere = 1;
	sink++;
}

// Leaves return addresses, and pointers to functions, all over the stack below its caller.
KEEP static void litter(int depth)
{
	void (*volatile decoys[2])(void) = { fault, NULL };
	if (depth > 0)
		litter(depth - 1);
	sink += decoys[0] == decoys[1];
}

KEEP static void give_up(void)
{
	litter(100);
	if (sink >= 0)
		abort();
}

KEEP static void littered(void)
{
	give_up();
	sink++;
}

// Its cases are reached only through a table of addresses.
KEEP static void choose(int which)
{
	volatile char large[70000];
	large[which] = 1;
	switch (which) {
	case 0:
		litter(3);
		break;
	case 1:
		sink += 17;
		break;
	case 2:
		sink ^= large[2];
		break;
	case 3:
		litter(sink);
		sink--;
		break;
	case 4:
		sink *= 5;
		break;
	case 5:
		fault();
		sink += 2;
		break;
	case 6:
		abort();
	case 7:
		sink <<= 3;
		break;
	default:
		break;
	}
	sink += large[0];
}

KEEP static void switched(void)
{
	choose(5 + sink);
	sink++;
}

// Replaces its own return address, wherever it was saved, and nothing else.
KEEP static void dent(uintptr_t filler)
{
	volatile uintptr_t here = 0;
	static volatile uintptr_t *volatile word;
	litter(0);
	word = &here;
	for (int i = -8; i < 40; i++)
		if (word[i] == (uintptr_t)__builtin_return_address(0))
			word[i] = filler;
	word = NULL;
	fault();
	sink++;
}

KEEP static void dented(uintptr_t filler)
{
	volatile char large[100000];
	large[0] = 1;
	litter(20);
	dent(filler);
	sink += large[0];
}

static void give_up_at_once(int signal)
{
	(void)signal;
	abort();
}

KEEP static void handled(void)
{
	_Alignas(128) volatile char aligned[128];
	aligned[0] = 1;
	signal(SIGSEGV, give_up_at_once);
	fault();
	sink += aligned[0];
}

#ifdef __x86_64__
void call_unannounced(void (*function)(void));
void call_then_exit(void (*function)(void));
void call_on_stack(void (*function)(void), char *top);

__asm__(".text\n"
	".type call_unannounced, @function\n"
	"call_unannounced:\n"
	"	.cfi_startproc\n" // and not a word about the frame
	"	push %rbx; sub $48, %rsp\n"
	"	call *%rdi\n"
	"	add $48, %rsp; pop %rbx; ret\n"
	"	.cfi_endproc\n"
	".size call_unannounced, . - call_unannounced\n"
	".type call_then_exit, @function\n"
	"call_then_exit:\n" // in the very instructions with which glibc starts a thread
	"	.cfi_startproc\n"
	"	push %rbx; .cfi_def_cfa_offset 16\n"
	"	mov %rdi, %rax\n"
	"	call *%rax; mov %rax, %rdi; mov $60, %eax; syscall\n"
	"	.cfi_endproc\n"
	".size call_then_exit, . - call_then_exit\n"
	".type call_on_stack, @function\n"
	"call_on_stack:\n"
	"	.cfi_startproc\n"
	"	push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
	"	mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
	"	mov %rsi, %rsp\n"
	"	call *%rdi\n"
	"	leave; .cfi_def_cfa rsp, 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size call_on_stack, . - call_on_stack\n");

KEEP static void unannounced(void)
{
	call_unannounced(fault);
	sink++;
}

static char *high_stack;

KEEP static void back_up(void)
{
	call_on_stack(fault, high_stack);
	sink++;
}

// Goes down to a stack among the program's data, and from there up to a part of the first again.
KEEP static void two_stacks(void)
{
	_Alignas(16) static char low[4096];
	_Alignas(16) char high[4096];
	high_stack = high + sizeof high;
	call_on_stack(back_up, low + sizeof low);
	high_stack = NULL;
}
#endif

int main(int argc, char **argv)
{
	const char *which = argc > 1 ? argv[1] : "";
	if (strcmp(which, "littered") == 0)
		littered();
	if (strcmp(which, "switched") == 0)
		switched();
	if (strcmp(which, "dented") == 0)
		dented(strtoul(argv[2], NULL, 16));
	if (strcmp(which, "handled") == 0)
		handled();
#ifdef __x86_64__
	if (strcmp(which, "unannounced") == 0)
		unannounced();
	if (strcmp(which, "look_alike") == 0)
		call_then_exit(fault);
	if (strcmp(which, "two_stacks") == 0)
		two_stacks();
#endif
	return sink;
}
