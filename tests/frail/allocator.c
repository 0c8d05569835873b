// Linked with all of the server to make unspoold-frail, in which any allocation can be made to
// fail: its own, libc's or another library's. The test gives its orders through the file "orders"
// in the working folder, which a worker inherits and maps before it is confined.
#include "store/jobs/worker_main.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum side {
	NEITHER,
	SERVER,
	WORKER
};

struct orders {
	_Atomic int32_t side;
	_Atomic int32_t spared;			    // allocations, before the first that fails
	_Atomic int32_t victim;			    // the process that it failed in, or 0
	_Atomic int32_t is_lasting;		    // so all that follow fail too, in that process
	_Atomic int32_t poison_size, poison_signal; // for a worker that allocates about so much
};

static struct orders *orders;
static enum side own_side;

__attribute__((constructor)) static void start(int argc, char **argv)
{
	bool is_worker = argc > 1 && (strcmp(argv[1], WORKER_ARGUMENT) == 0 ||
				      strcmp(argv[1], UNPACKER_ARGUMENT) == 0);
	own_side = is_worker ? WORKER : SERVER;
	int fd = open("orders", O_RDWR);
	void *shared = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared == MAP_FAILED)
		abort();
	close(fd);
	orders = shared;
}

// A sanitizer allocates before it is ready to check anything.
#if __has_attribute(disable_sanitizer_instrumentation)
#define UNCHECKED __attribute__((disable_sanitizer_instrumentation, no_sanitize("undefined")))
#else
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

UNCHECKED static bool is_to_fail(size_t size)
{
	if (orders && own_side == WORKER && orders->poison_size &&
	    size - (size_t)orders->poison_size < 16)
		raise(orders->poison_signal);
	if (!orders || orders->side != (int32_t)own_side)
		return false;
	if (orders->spared-- == 0)
		orders->victim = getpid();
	else if (!orders->is_lasting || orders->victim != getpid())
		return false;
	errno = ENOMEM;
	return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
// A sanitizer's where there is one, and otherwise libc's.
#define STAND_IN(name, parameters, arguments)                                                      \
	void *__libc_##name parameters;                                                            \
	__attribute__((weak)) void *__interceptor_##name parameters;                               \
	UNCHECKED void *name parameters                                                            \
	{                                                                                          \
		return is_to_fail(size) ? NULL : (__interceptor_##name ?: __libc_##name)arguments; \
	}

STAND_IN(malloc, (size_t size), (size))
STAND_IN(calloc, (size_t nmemb, size_t size), (nmemb, size))
STAND_IN(realloc, (void *ptr, size_t size), (ptr, size))
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
