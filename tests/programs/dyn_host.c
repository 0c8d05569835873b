// Registers generated code as libunwind wants it, for amd64 or x86, and crashes below it.
//
//     dyn_host FORMAT [DAMAGE | OFFSET]
//
// With an OFFSET, the inner function traps there. With -DREAL it uses libunwind itself, and prints
// what unw_step finds. Otherwise it keeps the list, with or without -DLOAD_OFFSET.
#include <alloca.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define WORD ((int)sizeof(uintptr_t))
#define SLOT_SIZE 64

enum {
	REGIONS,
	TABLE,
	REMOTE_TABLE,
	IP_OFFSET = 4,
	WIDE_TABLE
};
enum {
	STOP,
	SAVE_REG,
	SPILL_FP_REL,
	SPILL_SP_REL,
	ADD,
	POP_FRAMES,
	LABEL,
	COPY,
	ALIAS
};

struct operation {
	int8_t tag, predicate;
	int16_t target;
	int32_t when;
	intptr_t value;
};

struct region {
	struct region *next;
	int32_t length;
	uint32_t count;
	struct operation operations[8];
};

#if defined(REAL) || defined(LOAD_OFFSET)
#define MAYBE_LOAD_OFFSET uintptr_t load_offset;
#else
#define MAYBE_LOAD_OFFSET
#endif

struct entry {
	struct entry *next, *previous;
	char *start, *end, *global_pointer;
	int32_t format, padding;
	MAYBE_LOAD_OFFSET
	const char *name;
	union {
		struct {
			void *handler;
			uint32_t flags, more_padding;
			struct region *regions;
		};
		struct {
			char *segment;
			uintptr_t length;
			void *table;
		};
	};
};

struct frame_list {
	char *start, *end;
	MAYBE_LOAD_OFFSET
	char *section;
	size_t section_size;
	void *pairs;
	size_t pairs_size;
	void *next;
};

#ifdef REAL
#define UNW_LOCAL_ONLY
#include <libunwind.h>

_Static_assert(sizeof(struct entry) == sizeof(unw_dyn_info_t), "this is libunwind's layout");

static void publish(struct entry *entry)
{
	_U_dyn_register((unw_dyn_info_t *)entry);
}

static inline __attribute__((always_inline)) void print_callers(void)
{
	unw_context_t context;
	unw_cursor_t cursor;
	unw_getcontext(&context);
	unw_init_local(&cursor, &context);
	for (unw_word_t pc; unw_step(&cursor) > 0 && unw_get_reg(&cursor, UNW_REG_IP, &pc) == 0;)
		printf("%#jx\n", (uintmax_t)pc);
	fflush(stdout);
}
#else
static volatile struct {
	uint32_t version, generation;
	struct entry *first;
} list;

void _U_dyn_register(struct entry *entry); // NOLINT: the name is libunwind's

#define publish _U_dyn_register

__attribute__((noinline)) void publish(struct entry *entry)
{
	list.generation++;
	entry->next = list.first;
	if (entry->next)
		entry->next->previous = entry;
	list.first = entry;
}

static void print_callers(void)
{
}
#endif

// clang-format off
#ifdef __x86_64__
enum { BX = 3, BP = 6, SP = 7, PC = 16, DWARF_BP = BP, DWARF_SP = SP, LOCALS = 24 };
#define WIDE 0x48
#define CALL_ARGUMENT 0x90, 0x90, 0xff, 0xd7
#else
enum { BX = 3, BP = 6, SP = 7, PC = 8, DWARF_BP = 5, DWARF_SP = 4, LOCALS = 20 };
#define WIDE 0x90
#define CALL_ARGUMENT 0xff, 0x54, 0x24, LOCALS + 12
#endif

// Neither function leaves the frame pointer as it found it, nor makes a frame record of it.
static const uint8_t plain[] = {
	0x55,                      //  0  push bp
	0x53,                      //  1  push bx
	0x31, 0xed,                //  2  xor  bp, bp
	WIDE, 0x83, 0xec, LOCALS,  //  4  sub  sp, LOCALS
	0xeb, 0x07,                //  8  jmp  17
	WIDE, 0x83, 0xc4, LOCALS,  // 10  add  sp, LOCALS
	0x5b,                      // 14  pop  bx
	0x5d,                      // 15  pop  bp
	0xc3,                      // 16  ret
	CALL_ARGUMENT,             // 17  call its argument
	WIDE, 0x83, 0xc4, LOCALS,  // 21  add  sp, LOCALS
	0x5b,                      // 25  pop  bx
	0x5d,                      // 26  pop  bp
	0xc3,                      // 27  ret
};

static struct region epilogue = { NULL, -7, 3, {
	{ POP_FRAMES, .when = 5, .value = 1 },
	{ ADD, 0, SP, 3, LOCALS },
	{ ADD, 0, SP, 4, WORD } } };
static struct region body = { &epilogue, 2, 8, { { COPY, .when = -1, .value = 7 }, { STOP } } };
static struct region early_return = { &body, 7, 1, { { POP_FRAMES, .when = 5, .value = 1 } } };
static struct region prologue = { &early_return, 10, 6, {
	{ SPILL_SP_REL, 0, BP, 0, 0 },
	{ ADD, 0, SP, 0, -WORD },
	{ ADD, 0, SP, 1, -WORD },
	{ SPILL_FP_REL, 0, BX, 1, -3L * WORD },
	{ ADD, 0, SP, 7, -LOCALS },
	{ LABEL, .when = -1, .value = 7 } } };

static const uint8_t anchored[] = {
	0x55,                      //  0  push bp
	0x53,                      //  1  push bx
	WIDE, 0x89, 0xe3,          //  2  mov  bx, sp
	WIDE, 0x83, 0xec, LOCALS,  //  5  sub  sp, LOCALS: of which the description says nothing
	0x31, 0xed,                //  9  xor  bp, bp
	CALL_ARGUMENT,             // 11  call its argument
};

static struct region anchoring = { NULL, 5, 4, {
	{ ADD, 0, SP, 1, -2L * WORD },
	{ SAVE_REG, 0, SP, 4, BX },
	{ SPILL_FP_REL, 0, BP, 4, WORD },
	{ SPILL_FP_REL, 0, BX, 4, 0 } } };

static const uint8_t common_entry[] = {
	1, 'z', 'R', 0, 1, 0x80 - WORD, PC, 1, 0, // addresses are whole
	0x0c, DWARF_SP, WORD, 0x80 + PC, 1,
};
static const uint8_t frame_rules[] = {
	0, 0x41, 0x0e, 2 * WORD, 0x80 + DWARF_BP, 2, 0x41, 0x0e, 3 * WORD, 0x80 + BX, 3,
	0x46, 0x0e, 3 * WORD + LOCALS,
};
// clang-format on

static char *functions[2];
static struct entry entries[2];
static bool returns;

static char *put(char *at, const void *data, size_t size)
{
	return (char *)memcpy(at, data, size) + size;
}

static void describe_by_table(struct entry *entry, char *segment)
{
	bool is_debug_frame = entry->format == TABLE;
	char *section = segment + 1024, *at = section;
	at = put(at, (uint32_t[]){ 4 + sizeof common_entry, is_debug_frame ? UINT32_MAX : 0 }, 8);
	at = put(at, common_entry, sizeof common_entry);
	static int32_t pairs[4];
	static int64_t wide_pairs[4];
	for (size_t i = 0; i < 2; i++) {
		wide_pairs[2 * i] =
			functions[i] - (entry->format == IP_OFFSET ? entry->start : segment);
		wide_pairs[2 * i + 1] = at - (is_debug_frame ? section : segment);
		uint32_t link = is_debug_frame ? 0 : (uint32_t)(at + 4 - section);
		uintptr_t start =
			(uintptr_t)functions[i] - (is_debug_frame ? (uintptr_t)segment : 0);
		at = put(at, (uint32_t[]){ 4 + 2 * WORD + sizeof frame_rules, link }, 8);
		at = put(at, (uintptr_t[]){ start, sizeof plain }, 2 * sizeof start);
		at = put(at, frame_rules, sizeof frame_rules);
	}
	for (size_t i = 0; i < 4; i++)
		pairs[i] = (int32_t)wide_pairs[i];
	static struct frame_list frames;
	frames = (struct frame_list){ entry->start,	  entry->end,
				      .section = section, .section_size = (size_t)(at - section),
				      .pairs = pairs,	  .pairs_size = sizeof pairs };
	entry->segment = segment;
	entry->table = entry->format == WIDE_TABLE ? (void *)wide_pairs
		       : is_debug_frame		   ? (void *)&frames
						   : pairs;
	entry->length = (entry->format == WIDE_TABLE ? sizeof wide_pairs : sizeof pairs) / WORD;
}

static void describe_by_regions(const char *format)
{
	static struct region alias = { NULL, sizeof plain, 1, { { .tag = ALIAS } } };
	alias.operations->value = (intptr_t)functions[0];
	for (size_t i = 0; i < 2; i++)
		entries[i] = (struct entry){ .start = functions[i],
					     .end = functions[i] + sizeof plain,
					     .name = i ? "inner" : "outer",
					     .regions = &prologue };
	if (strcmp(format, "alias") == 0)
		entries[1].regions = &alias;
	static const struct region constant = { NULL,
						8,
						3,
						{ { ADD, 0, SP, 0, -WORD },
						  { SPILL_SP_REL, 0, BP, 0, 0 },
						  { ADD, 0, SP, 7, -WORD - LOCALS } } };
	if (strcmp(format, "constant") == 0)
		entries[0].regions = entries[1].regions = (struct region *)&constant;
	if (strcmp(format, "anchored") == 0) {
		memcpy(functions[1], anchored, sizeof anchored);
		entries[1].regions = &anchoring;
	}
	publish(&entries[0]);
	publish(&entries[1]);
}

static void spoil(const char *how)
{
	static struct entry unfinished;
	// A core holds no constants, and so nothing else to know a damaged entry by.
	for (size_t i = 0; i < 2 && entries[i].name; i++)
		entries[i].name = strdup(entries[i].name);
	if (strcmp(how, "cycle") == 0) {
		entries[0].next = &entries[0];
	} else if (strcmp(how, "region_cycle") == 0) {
		body.next = &prologue;
	} else if (strcmp(how, "huge_count") == 0) {
		prologue.count = UINT32_MAX;
	} else if (strcmp(how, "huge_table") == 0) {
		entries[0].length = UINTPTR_MAX / 16;
	} else if (strcmp(how, "missing_table") == 0) {
		entries[0].table = (void *)0x4000;
	} else if (strcmp(how, "wrong_depth") == 0) {
		prologue.operations[4].value = -(1 << 28);
	} else if (strcmp(how, "not_yet_executable") == 0) {
		static char code[SLOT_SIZE];
		unfinished =
			(struct entry){ .start = code, .end = code + sizeof code, .name = "new" };
		publish(&unfinished);
	} else if (strcmp(how, "registering") == 0) { // all but the last step of it
		unfinished.next = &entries[1];
		entries[1].previous = &unfinished;
	}
}

static __attribute__((noinline)) int crash(void)
{
	if (returns)
		return 0;
	print_callers();
	return *(volatile int *)0;
}

static __attribute__((noinline)) int between(void)
{
	// It can be left only by its frame pointer, which the generated code has put away.
	volatile char *room = alloca((size_t)functions[0][0]);
	*room = 1;
	return ((int (*)(int (*)(void)))functions[1])(crash) + *room;
}

int main(int argc, char **argv)
{
	char *segment = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < 2; i++)
		functions[i] = memcpy(segment + (i + 1) * SLOT_SIZE, plain, sizeof plain);
	entries[0] = (struct entry){ .start = functions[0],
				     .end = functions[1] + SLOT_SIZE,
				     .format = (int32_t)strtol(argv[1], NULL, 10),
				     .name = "table" };
	if (entries[0].format == REGIONS) {
		describe_by_regions(argv[1]);
	} else {
		describe_by_table(&entries[0], segment);
		publish(&entries[0]);
	}
	if (argc > 2 && (returns = argv[2][0] <= '9'))
		functions[1][strtol(argv[2], NULL, 10)] = (char)0xf4; // hlt
	else if (argc > 2)
		spoil(argv[2]);
	return ((int (*)(int (*)(void)))functions[0])(between) + 1;
}
