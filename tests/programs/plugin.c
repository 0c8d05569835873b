// A library that needs no relocation, so that a few calls to mmap can load it.
#define KEEP __attribute__((noinline))

void plugin_relay(void (*next)(void));
void plugin_enter(void (*next)(void));

static volatile int sink;

void plugin_relay(void (*next)(void))
{
	next();
	sink++;
}

KEEP static void unexported(void (*next)(void))
{
	volatile char scratch[100] = { 0 };
	next();
	sink += scratch[0];
}

void plugin_enter(void (*next)(void))
{
	unexported(next);
	sink++;
}

// Spreads the code over several pages.
__asm__(".text; .skip 20000");
