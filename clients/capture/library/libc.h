// The C library's own functions, beneath those of the same names in interposed.c.
// Async-signal-safe once libc_find has run, apart from libc_pthread_create and libc_mlockall.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

// A handler must not allocate on its first use of a thread's variable. musl never does.
#ifdef __GLIBC__
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

#define KERNEL_SIGSET_SIZE (_NSIG / 8)

void libc_find(void);
int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old);
int libc_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			void *(*routine)(void *), void *argument);
int libc_mlockall(int flags);
int libc_sigmask(int how, const sigset_t *set, sigset_t *old);
uintptr_t libc_abort_address(void);

// These also go round a sanitizer, which would put off a handler, or take a clone for a fork.
int libc_bare_sigaction(int number, const struct sigaction *action, struct sigaction *old);
pid_t libc_clone(int (*routine)(void *), void *stack_top, int flags, void *argument);

// These go straight to the kernel, so they also reach the signals that libc keeps for itself.
int kernel_sigaltstack(const stack_t *stack, stack_t *old);
int kernel_sigmask(int how, const sigset_t *set, sigset_t *old);
void kernel_block_all(void);
void kernel_unblock(int number);
void kernel_restore_default(int number);
void kernel_copy_action(int from, int to);
uint32_t kernel_thread_id(void);
void kernel_sleep(unsigned microseconds);
uint64_t kernel_milliseconds(void);
