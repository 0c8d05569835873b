// Code that compilers and linkers move about. With an argument, it crashes in one of two identical
// functions; with none, in a function's cold part. -DPART=1 and -DPART=2 make two files of it.
#define KEEP __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

void earlier_twin(volatile int *cells);
void later(volatile int *cells);

#if !defined PART || PART == 1
INLINE void earlier_store(volatile int *cell)
{
	*cell = 1; // @earlier_store
}

KEEP void earlier_twin(volatile int *cells)
{
	earlier_store(cells); // @earlier_twin
	cells[1] = 2;
}
#endif

#if !defined PART || PART == 2
static volatile int *volatile nowhere = (int *)0x45;
static volatile int sink;

INLINE void later_store(volatile int *cell)
{
	*cell = 1; // @later_store
}

KEEP void later(volatile int *cells)
{
	later_store(cells); // @later
	cells[1] = 2;
}

__attribute__((cold)) KEEP static void complain(void)
{
	sink++;
}

INLINE void give_up(int value)
{
	complain();
	*nowhere = value; // @give_up
	complain();
}

KEEP static void check(int value)
{
	if (__builtin_expect(value == 1, 0))
		give_up(value); // @check
	sink += value;
}

int main(int argc, char **argv)
{
	check(argc); // @main
	if (argv[1][0] == 'e')
		earlier_twin(nowhere);
	else
		later(nowhere);
	return sink;
}
#endif
