// Some system calls touch a pointer before they do anything else, and report a fault as EFAULT.
// process_vm_readv and /proc/self/mem are the plain way, but sandboxes refuse the one, the other is
// shut to a process that has changed its user, and emulators have neither.
#include "clients/capture/library/own_memory.h"

#include "clients/capture/library/libc.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SMALLEST_PAGE (4 * KIB)
#define NO_SUCH_OPERATION (-1)

static uintptr_t aligned(uintptr_t address)
{
	return address - address % KERNEL_SIGSET_SIZE;
}

bool own_memory_is_readable(uintptr_t address)
{
	return syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, aligned(address), NULL,
		       KERNEL_SIGSET_SIZE) != 0 &&
	       errno == EINVAL;
}

bool own_memory_try_writing(uintptr_t address)
{
	return syscall(SYS_rt_sigpending, aligned(address), KERNEL_SIGSET_SIZE) == 0;
}

// Not memcpy, which a sanitizer would check against the program's own bounds.
static void copy_unchecked(uint8_t *into, const volatile uint8_t *from, size_t size)
{
	typedef uintptr_t __attribute__((may_alias, aligned(1))) word;
	size_t done = 0;
	for (; size - done >= sizeof(word); done += sizeof(word))
		*(word *)(into + done) = *(const volatile word *)(from + done);
	for (; done < size; done++)
		into[done] = from[done];
}

size_t own_memory_read(void *unused, uint64_t address, void *into, size_t size)
{
	(void)unused;
	size_t done = 0;
	for (uint64_t at = address; done < size && at == (uintptr_t)at; at = address + done) {
		size_t part = min_u64(size - done, SMALLEST_PAGE - at % SMALLEST_PAGE);
		if (!own_memory_is_readable((uintptr_t)at))
			break;
		// NOLINTNEXTLINE(performance-no-int-to-ptr): reading any address is the purpose
		copy_unchecked((uint8_t *)into + done, (const void *)(uintptr_t)at, part);
		done += part;
	}
	return done;
}

void *own_memory_set_aside(size_t size)
{
	void *addresses = mmap(NULL, size, PROT_NONE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
	if (addresses == MAP_FAILED)
		return NULL;
	syscall(SYS_munlock, addresses, size);
	return addresses;
}
