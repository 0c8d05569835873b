// One function for jit_host.c to load. It refers to nothing, so its code needs no relocating.
#ifndef NAME
#define NAME guest
#endif

typedef int step(void *const *next);
step NAME;

static inline __attribute__((always_inline)) int pass_on(void *const *next)
{
	return ((step *)next[0])(next + 1); // @pass_on
}

int NAME(void *const *next)
{
	volatile char locals[200];
	locals[0] = 1;
	return pass_on(next) + locals[0]; // @guest
}
