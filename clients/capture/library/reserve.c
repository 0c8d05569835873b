#include "clients/capture/library/reserve.h"

#include "clients/capture/library/own_memory.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define RESERVE_SIZE (4 * MIB)

static void *_Atomic reserve;

void reserve_take(void)
{
	reserve = own_memory_set_aside(RESERVE_SIZE);
}

bool reserve_release(void)
{
	void *addresses = atomic_exchange(&reserve, NULL);
	return addresses && munmap(addresses, RESERVE_SIZE) == 0;
}
