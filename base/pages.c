#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// Only the units that lie wholly inside.
static void advise(char *memory, size_t size, size_t unit, int advice)
{
	size_t skipped = -(uintptr_t)memory % unit;
	if (size >= skipped + unit)
		madvise(memory + skipped, (size - skipped) / unit * unit, advice);
}

void pages_prepare(void *memory, size_t size)
{
	advise(memory, size, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	advise(memory, size, (size_t)getpagesize(), MADV_POPULATE_WRITE);
}
