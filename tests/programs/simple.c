// The smallest useful crash: parse_row < load < main, writing to address 0x45.
#define KEEP __attribute__((noinline))

static int *volatile nowhere = (int *)0x45;
static volatile int sink;

KEEP static void parse_row(int value)
{
	*nowhere = value; // @parse_row
	sink++;
}

KEEP static void load(int value)
{
	parse_row(value); // @load
	sink++;
}

int main(int argc, char **argv)
{
	(void)argv;
	load(argc); // @main
	return sink;
}
