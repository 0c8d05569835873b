#include "arch/families.h"

#include <elf.h>

static const struct trampoline trampolines[] = {
	// addi r1, r1, 128; li r0, SYS_rt_sigreturn; sc. Past those 128 bytes lies a ucontext.
	{ CODE(4, 0x38210080, 0x380000ac, 0x44000002), .registers_at = 128 + 232, .pops = 128 },
	// qemu leaves sp alone, and 16 bytes more.
	{ CODE(4, 0x380000ac, 0x44000002), .registers_at = 144 + 232 },
	// ld r1, 0(r1); ld r3, uc(r1); ld r2, toc(r1), under each ABI
	{ CODE(4, 0xe8210000, 0xe8610020, 0xe8410018), .starts_stack = true },
	{ CODE(4, 0xe8210000, 0xe8610030, 0xe8410028), .starts_stack = true },
	// bctrl; ld r2, toc(r1); li r0, SYS_exit; sc
	{ CODE(4, 0x4e800421, 0xe8410018, 0x38000001, 0x44000002), .starts_stack = true },
	{ CODE(4, 0x4e800421, 0xe8410028, 0x38000001, 0x44000002), .starts_stack = true },
};

// A function may end with a word of zero and a table that describes it. gcc writes that as bytes,
// and glibc's assembly as one number, followed by a size and a name.
static bool skip_padding(struct cursor *code)
{
	struct cursor after = *code;
	bool is_announced = cursor_u32(&after) == 0;
	struct cursor in_order = after;
	in_order.big_endian = true;
	uint64_t flags = cursor_u64(&in_order);
	bool is_glibcs = cursor_u64(&after) >> 32 == 0x000c2040;
	bool is_gccs = flags != 0 && (flags & 0xfff0fffc7fc0ff00) == 0;
	if (is_glibcs) {
		cursor_skip(&after, 4);
		cursor_skip(&after, ((2 + cursor_u16(&after) + 3) & ~3) - 2);
	}
	if (!is_announced || after.failed || !(is_glibcs || is_gccs))
		return ppc_skip_padding(code);
	*code = after;
	return true;
}

const struct arch arch_ppc64 = {
	PPC_FAMILY,
	.name = "ppc64",
	.aliases = NAMES("ppc64le"),
	.elf_machine = EM_PPC64,
	.relocations = { { R_PPC64_ADDR32, R_PPC64_ADDR64 }, { R_PPC64_REL32, R_PPC64_REL64 } },
	.word_size = 8,
	.register_size = 8,
	.skip_padding = skip_padding,
	.back_chain_link = 16,
	.cell_size = { 8, 8, 8 },
	.minidump = { { .processor = 0x8002,
			.size = 1160,
			.flag = 0x1000000,
			.has_wide_flags = true } },
};
