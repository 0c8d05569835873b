// A mapping holds a guard, the stack, and on top its struct. Pages that no handler has run on take
// no memory. Mapping one costs nearly as much as making a thread, so some are kept for reuse.
//
// A thread adopts its stack before a sanitizer has set that thread up, when any function that the
// sanitizer intercepts would crash. Hence the bare system calls.
#include "clients/capture/library/alternate_stack.h"

#include "base/bytes.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/library/own_memory.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// The program's own handlers run here too. Less where addresses are scarce.
#define STACK_SIZE (32 * KIB * sizeof(void *))
#define GUARD_SIZE (64 * KIB) // whole pages, on any CPU
#define USABLE_SIZE (STACK_SIZE - 64)

static struct alternate_stack *_Atomic spares[64];
static pthread_key_t owned;
static int key_error;

static uint8_t *bottom_of(struct alternate_stack *stack)
{
	return (uint8_t *)stack - USABLE_SIZE;
}

static void on_thread_end(void *stack);

static void make_key(void)
{
	key_error = pthread_key_create(&owned, on_thread_end);
}

struct alternate_stack *alternate_stack_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, make_key);
	for (size_t i = 0; i < COUNT_OF(spares); i++) {
		struct alternate_stack *spare =
			spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
		if (spare)
			return spare;
	}
	uint8_t *guard = own_memory_set_aside(GUARD_SIZE + STACK_SIZE);
	if (!guard)
		return NULL;
	if (mprotect(guard + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) == 0)
		return (struct alternate_stack *)(guard + GUARD_SIZE + USABLE_SIZE);
	munmap(guard, GUARD_SIZE + STACK_SIZE);
	return NULL;
}

void alternate_stack_release(struct alternate_stack *stack)
{
	for (size_t i = 0; i < COUNT_OF(spares); i++) {
		struct alternate_stack *none = NULL;
		if (!spares[i] && atomic_compare_exchange_strong(&spares[i], &none, stack))
			return;
	}
	syscall(SYS_munmap, bottom_of(stack) - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
}

static void on_thread_end(void *stack)
{
	stack_t was;
	if (kernel_sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &was) != 0)
		return; // it is ending inside a handler
	if (was.ss_sp != bottom_of(stack) && !(was.ss_flags & SS_DISABLE))
		kernel_sigaltstack(&was, NULL);
	alternate_stack_release(stack);
}

int alternate_stack_adopt(struct alternate_stack *stack)
{
	stack_t present;
	int error = kernel_sigaltstack(NULL, &present) == 0 ? key_error : errno;
	if (error || !(present.ss_flags & SS_DISABLE)) {
		alternate_stack_release(stack);
		return error;
	}
	struct alternate_stack *disabled = pthread_getspecific(owned);
	if (disabled)
		alternate_stack_release(disabled);
	error = pthread_setspecific(owned, stack);
	if (error) {
		alternate_stack_release(stack);
		return error;
	}
	stack_t ours = { .ss_sp = bottom_of(stack), .ss_size = USABLE_SIZE };
	return kernel_sigaltstack(&ours, NULL) == 0 ? 0 : errno;
}
