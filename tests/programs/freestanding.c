// A crash with no libc, for ABIs that Debian has a compiler but no libraries for.
#define KEEP __attribute__((noinline))

static int *volatile nowhere = (int *)0x40;
static volatile int sink;

KEEP static void fault(void)
{
	*nowhere = 1;
}

KEEP static void caller(void)
{
	fault();
	sink++;
}

void begin(void);

void begin(void)
{
	caller();
	sink++;
}
