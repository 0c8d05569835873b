// A program for Windows that needs nothing of it, so that pe_loader.c can run it here.
#define CALLED __attribute__((noinline, disable_tail_calls))

int _fltused;
static int *volatile nowhere;
static volatile int sink = 1; // so that the data has a page of the file

// No frame is large enough to need its probes.
#ifdef _M_IX86
__attribute__((naked)) void _chkstk(void)
{
	__asm__("pop %ecx; sub %eax, %esp; jmp *%ecx");
}
#else
__attribute__((naked)) void __chkstk(void)
{
	__asm__("ret");
}
#endif

CALLED int fault(int value)
{
	return *nowhere = value; // @fault
}

CALLED int __stdcall pops_arguments(int a, int b, int c, int d, int e, int f)
{
	volatile int locals[9] = { a, b, c };
	return fault(locals[1] + d + e) + f; // @pops_arguments
}

static inline __attribute__((always_inline)) int inlined(int value)
{
	return pops_arguments(value, 2, 3, sink, 5, sink) * 3; // @inlined
}

CALLED int realigned(int value)
{
	_Alignas(64) volatile int wide[16];
	wide[sink] = value;
	return inlined(wide[1]) + wide[2]; // @realigned
}

CALLED int growing(int size)
{
	volatile char *room = __builtin_alloca(size);
	room[1] = 1;
	return realigned(room[1]) + room[2]; // @growing
}

CALLED int __fastcall saving(int a, int b, int c)
{
	int x = sink, y = sink, z = sink, w = sink;
	return (((growing(a + b + c) ^ x) + y) ^ z) * w; // @saving
}

int start(void)
{
	return saving(sink + 100, sink, sink) + 1; // @start
}
