// A program with many bugs, of which its first argument picks one. With a second argument, a bug
// that has several callers is reached through another.
#include <assert.h>
#include <dirent.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

// NOLINTBEGIN: every finding here is meant

// It stays a call of its own. Others are left for the compiler to inline or to clone.
#define APART __attribute__((noinline))
// Keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

struct row {
	long id, cells[8];
};

// The compiler must not see the bugs coming.
static struct row *volatile no_row;
static char *volatile no_text;
static void (*volatile callback)(void);
static void *volatile block;
static volatile long zero, sink, many = 200;
static int route;

static void store_cell(struct row *row, int column)
{
	row->cells[column] = many;
}

APART static void clear_cell(void)
{
	store_cell(no_row, 1);
}

APART static void fill_row(void)
{
	for (int column = 0; column < 8; column++)
		store_cell(no_row, column);
}

APART static void edit_row(void)
{
	route ? clear_cell() : fill_row();
	STAY();
}

// -O2 makes this copy inline, and leaves the next to the library.
APART static void copy_header(void)
{
	static struct row header = { 1 };
	memcpy(no_row, &header, sizeof header);
	STAY();
}

APART static void copy_body(void)
{
	static char body[256];
	memcpy(body, no_text, (size_t)many);
	sink = body[zero];
}

APART static void copy_footer(void)
{
	static char footer[256];
	memcpy(no_text, footer, (size_t)many);
	STAY();
}

APART static void measure_name(void)
{
	sink = (long)strlen(no_text);
}

// This becomes puts().
APART static void print_title(void)
{
	printf("%s\n", no_text + 8);
	STAY();
}

APART static void check_width(long width)
{
	assert(width < 100);
}

APART static void widen_column(void)
{
	check_width(many + 1);
	STAY();
}

APART static void assert_width(void)
{
	route ? widen_column() : check_width(many);
	STAY();
}

APART static void check_height(void)
{
	assert(zero > 0 && "a table has rows");
}

// The calls leave return addresses on the stack, to mislead a scan.
APART static void refuse_config(void)
{
	char text[32];
	snprintf(text, sizeof text, "%ld", many);
	fprintf(stderr, "bad configuration %s\n", text);
	abort();
}

APART static void refuse_licence(void)
{
	if (many)
		abort();
}

APART static void close_file(void)
{
	block = malloc(40);
	free(block);
	free(block);
	STAY();
}

APART static void close_socket(void)
{
	block = calloc(1, 64);
	free((char *)block + 16 + zero);
	STAY();
}

APART static void grow_table(void)
{
	block = malloc(24);
	memset(block, 0xff, (size_t)many);
	block = malloc(4096);
}

APART static void read_line(void)
{
	char line[16];
	for (volatile char *at = line; at < line + many / 4;)
		*at++ = 'x';
}

APART static void set_label(void)
{
	static char label[16], text[256];
	__builtin___memcpy_chk(label, text, (size_t)many, sizeof label);
	sink = label[zero];
}

// What FD_SET() calls under _FORTIFY_SOURCE.
long __fdelt_chk(long descriptor);

APART static void watch_socket(void)
{
	sink = __fdelt_chk(many * 1000);
}

APART static void list_folder(void)
{
	block = readdir((DIR *)no_text);
}

APART static void format_date(void)
{
	sink = mktime((struct tm *)no_text);
}

void missing_tracer(void) __attribute__((weak));

APART static void trace(void)
{
	missing_tracer();
	STAY();
}

// Leaves pointers to code on the stack with a small number in their lower halves, as a struct's
// padding may. Where they point depends on where the program was loaded, which the route mimics.
APART static void litter(void)
{
	volatile uintptr_t words[4];
	for (int i = 0; i < 4; i++)
		words[i] = ((uintptr_t)litter | 0xfff) + 1 + 0x1000 * (uintptr_t)route +
			   (i < 2 ? 1 : 0x123);
	refuse_licence();
	sink = (long)words[0];
}

APART static void average(void)
{
	sink = many / zero;
}

APART static void notify(void)
{
	callback();
	STAY();
}

APART static void call_plugin(void)
{
	void *code = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(code, 4096);
	callback = (void (*)(void))code;
	callback();
	STAY();
}

APART static void capitalise(void)
{
	no_text = (char *)"constant";
	*no_text = 'C';
}

APART static void give_up(void)
{
	if (many)
		__builtin_trap();
}

static int compare_rows(const void *left, const void *right)
{
	return (int)((*(struct row *const *)left)->id - (*(struct row *const *)right)->id);
}

APART static void sort_rows(void)
{
	struct row *rows[] = { no_row, no_row, no_row };
	qsort(rows, 3, sizeof *rows, compare_rows);
}

// Null at the end of a list: recursion that is not the bug.
APART static long last_id(long depth)
{
	long id = depth > 0 ? last_id(depth - 1) : no_row->id;
	STAY();
	return id;
}

APART static void find_last(void)
{
	sink = last_id(route ? 3000 : 2);
}

APART static void log_depth(long depth)
{
	char text[32];
	sink = snprintf(text, sizeof text, "%ld", depth);
}

// By one route the stack runs out in here, and by the other in the C library.
static void descend(long depth)
{
	if (route)
		log_depth(depth);
	if (!zero)
		descend(depth + 1);
	STAY();
}

APART static void recurse(void)
{
	descend(0);
	STAY();
}

static void parse_list(void);

static void parse_value(void)
{
	if (!zero)
		parse_list();
	STAY();
}

APART static void parse_item(void)
{
	parse_value();
	STAY();
}

static void parse_list(void)
{
	volatile char room[40];
	room[0] = 0;
	parse_item();
	sink = room[0];
}

APART static void parse(void)
{
	route ? parse_list() : parse_value();
	STAY();
}

static void on_fault(int number)
{
	fprintf(stderr, "caught signal %d\n", number);
	abort();
}

APART static void save_row(void)
{
	if (route)
		signal(SIGSEGV, on_fault);
	no_row->id = 1;
}

#define BUG(name)           \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} bugs[] = {
		BUG(edit_row),	   BUG(copy_header),   BUG(copy_body),	    BUG(copy_footer),
		BUG(measure_name), BUG(print_title),   BUG(assert_width),   BUG(check_height),
		BUG(close_file),   BUG(refuse_config), BUG(refuse_licence), BUG(close_socket),
		BUG(grow_table),   BUG(read_line),     BUG(set_label),	    BUG(average),
		BUG(notify),	   BUG(call_plugin),   BUG(capitalise),	    BUG(give_up),
		BUG(sort_rows),	   BUG(find_last),     BUG(recurse),	    BUG(parse),
		BUG(save_row),	   BUG(watch_socket),  BUG(list_folder),    BUG(format_date),
		BUG(trace),	   BUG(litter),
	};
	setrlimit(RLIMIT_STACK, &(struct rlimit){ 1 << 20, 1 << 20 }); // for quicker overflows
	route = argc > 2;
	for (size_t i = 0; argc > 1 && i < sizeof bugs / sizeof *bugs; i++)
		if (strcmp(argv[1], bugs[i].name) == 0)
			bugs[i].run();
	return 0;
}

// NOLINTEND
