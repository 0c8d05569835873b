#include "unwind/emit/padding.h"

#define TRACEBACK_HAS_SIZE (UINT64_C(1) << 45)
#define TRACEBACK_HAS_NAME (UINT64_C(1) << 38)

// An instruction that does nothing, or half of one. The bits of `ignored` may be anything.
static const struct filler {
	uint16_t machine;
	uint8_t size;
	uint32_t bits, ignored;
} fillers[] = {
	{ EM_AARCH64, 4, 0xd503201f, 0 },
	{ EM_ARM, 4, 0xe320f000, 0 },
	{ EM_ARM, 4, 0xe1a00000, 0 }, // mov r0, r0
	{ EM_ARM, 2, 0xbf00, 0 },
	{ EM_ARM, 2, 0x46c0, 0 },	       // mov r8, r8
	{ EM_ARM, 2, 0xf3af, 0 },	       // nop.w,
	{ EM_ARM, 2, 0x8000, 0 },	       // in two halves
	{ EM_MIPS, 4, 0x00200825, 0 },	       // move at, at
	{ EM_PPC, 4, 0x60000000, 0x00630000 }, // ori rN, rN, 0
	{ EM_PPC64, 4, 0x60000000, 0x00630000 },
	{ EM_RISCV, 4, 0x00000013, 0 },
	{ EM_RISCV, 2, 0x0001, 0 },
	{ EM_S390, 2, 0x0700, 0x000f }, // nopr
};

static bool skip_filler(const struct object *object, struct cursor *c)
{
	for (const struct filler *f = fillers; f < fillers + COUNT_OF(fillers); f++) {
		struct cursor after = *c;
		if (f->machine == object->machine &&
		    (cursor_uint(&after, f->size) & ~f->ignored) == f->bits && !after.failed) {
			*c = after;
			return true;
		}
	}
	return cursor_u16(c) == 0;
}

// Each is one of these, less its prefixes and the zeros of its displacement.
static bool skip_x86_filler(struct cursor *c)
{
	static const char *const instructions[] = {
		"\x90",		"\xcc", // nop, int3
		"\x0f\x1f\x40", "\x0f\x1f\x44", "\x0f\x1f\x80", "\x0f\x1f\x84", "\x0f\x1f", // nopl
		"\x8d\x76",	"\x8d\x74\x26", "\x8d\xb6",	"\x8d\xb4\x26", // lea 0(%esi), %esi
		"\x66",		"\x2e",						// the prefixes
	};
	struct cursor ahead = *c;
	struct bytes rest = cursor_rest(&ahead);
	for (size_t i = 0; i < COUNT_OF(instructions); i++) {
		if (bytes_start_with(rest, instructions[i])) {
			cursor_skip(c, strlen(instructions[i]));
			return true;
		}
	}
	return cursor_u8(c) == 0;
}

// Long padding starts with a jump over itself.
static void skip_jump_to_end(const struct object *object, struct cursor *c)
{
	struct cursor after = *c;
	bool jumps = false;
	if (object->machine == EM_386 || object->machine == EM_X86_64)
		jumps = cursor_u8(&after) == 0xeb && cursor_u8(&after) == cursor_left(c) - 2;
	if (object->machine == EM_PPC || object->machine == EM_PPC64)
		jumps = cursor_u32(&after) == (0x48000000 | cursor_left(c));
	if (jumps && cursor_more(&after))
		*c = after;
}

// On ppc64 a function may end with a description of itself, which a word of zero announces.
static void skip_traceback_table(struct cursor *c)
{
	struct cursor after = *c;
	if (cursor_u32(&after) != 0)
		return;
	uint64_t flags = cursor_u64(&after); // as one number, which is how glibc writes them
	cursor_skip(&after, flags & TRACEBACK_HAS_SIZE ? 4 : 0);
	if (flags & TRACEBACK_HAS_NAME)
		cursor_skip(&after, round_up(2 + cursor_u16(&after), 4) - 2);
	if (!after.failed)
		*c = after;
}

bool is_all_padding(const struct object *object, struct bytes code)
{
	struct cursor c =
		cursor_over(code, arch_code_is_big_endian(object->arch, object->big_endian));
	bool is_x86 = object->machine == EM_386 || object->machine == EM_X86_64;
	if (object->machine == EM_PPC64)
		skip_traceback_table(&c);
	skip_jump_to_end(object, &c);
	while (cursor_more(&c))
		if (!(is_x86 ? skip_x86_filler(&c) : skip_filler(object, &c)))
			return false;
	return true;
}
