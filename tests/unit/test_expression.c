#include "tests/unit/unit.h"
#include "unwind/tables/expression.h"

#define STACK 0x7000

// Every byte of the stack holds 0x11.
static bool read_stack(void *context, uint64_t address, size_t width, uint64_t *value)
{
	(void)context;
	*value = UINT64_C(0x1111111111111111) >> (64 - 8 * width);
	return address - STACK < 0x100;
}

static enum evaluation evaluate(struct bytes code, uint64_t pc, uint64_t *result)
{
	struct registers registers = { 0 };
	register_set(&registers, arch_amd64.sp, STACK);
	register_set(&registers, arch_amd64.pc, pc);
	struct expression_frame frame = {
		.arch = &arch_amd64, .registers = &registers, .load_bias = 0x500, .read = read_stack
	};
	return expression_evaluate(code, &frame, NULL, result);
}

static uint64_t value_of(struct bytes code, uint64_t pc)
{
	uint64_t result = 0;
	assert_int_equal(evaluate(code, pc, &result), EVALUATED);
	return result;
}

TEST(the_linkers_rule_for_a_plt)
{
	struct bytes plt = BYTES("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22");
	assert_int_equal(value_of(plt, 0x103a), STACK + 8);
	assert_int_equal(value_of(plt, 0x103b), STACK + 16);
	struct buffer text = { 0 };
	expression_describe(&text, plt, &arch_amd64, false);
	assert_string_equal(buffer_string(&text), "rsp+8 rip+0 15 and 11 ge 3 shl plus");
	buffer_deinit(&text);
}

TEST(operations)
{
	assert_int_equal(value_of(BYTES("\x37\x32\x1c"), 0), 5);		// 7 2 minus
	assert_int_equal(value_of(BYTES("\x09\xf9\x32\x1b"), 0), (uint64_t)-3); // -7 2 div
	assert_int_equal(value_of(BYTES("\x09\xf8\x31\x26\x19"), 0), 4);	// -8 1 shra abs
	assert_int_equal(value_of(BYTES("\x31\x32\x16"), 0), 1);		// 1 2 swap
	assert_int_equal(value_of(BYTES("\x31\x32\x33\x17"), 0), 2);		// 1 2 3 rot
	assert_int_equal(value_of(BYTES("\x31\x32\x33\x17\x15\x02"), 0), 3);	// ... pick(2)
	assert_int_equal(value_of(BYTES("\x35\x31\x28\x01\x00\x36"), 0), 5);	// 5 1 bra over 6
	assert_int_equal(value_of(BYTES("\x77\x00\x94\x02"), 0), 0x1111);	// rsp deref(2)
	assert_int_equal(value_of(BYTES("\x03\x01\0\0\0\0\0\0\0"), 0), 0x501);	// addr(1)
}

// With every register holding `fill`.
static uint64_t value_on(const struct arch *arch, bool big_endian, struct bytes code, uint64_t fill)
{
	struct registers registers = { 0 };
	for (unsigned slot = 0; slot < arch->register_count; slot++)
		register_set(&registers, slot, fill);
	struct expression_frame frame = {
		.arch = arch, .big_endian = big_endian, .registers = &registers, .read = read_stack
	};
	uint64_t result = 0;
	assert_int_equal(expression_evaluate(code, &frame, NULL, &result), EVALUATED);
	return result;
}

TEST(arithmetic_has_the_width_of_an_address)
{
	const struct {
		struct bytes code;
		uint64_t narrow, wide;
	} cases[] = {
		// Register 1 holds 0xfffffff0.
		{ BYTES("\x71\x20"), 0x10, 0x100000010 },	       // r1+32
		{ BYTES("\x71\x00\x30\x2d"), 1, 0 },		       // r1 0 lt
		{ BYTES("\x71\x00\x09\xf0\x29"), 1, 0 },	       // r1 -16 eq
		{ BYTES("\x71\x00\x19"), 16, 0xfffffff0 },	       // r1 abs
		{ BYTES("\x71\x00\x34\x1b"), 0xfffffffc, 0x3ffffffc }, // r1 4 div
		{ BYTES("\x71\x00\x34\x26"), 0xffffffff, 0x0fffffff }, // r1 4 shra
		{ BYTES("\x71\x00\x4c\x24\x4c\x25"), 0, 0xfffffff0 },  // r1 28 shl 28 shr
		{ BYTES("\x09\xff\x4c\x25"), 15, 0xfffffffff },	       // -1 28 shr
		{ BYTES("\x09\xff\x37\x1d"), 3, 1 },		       // -1 7 mod
		{ BYTES("\x31\x08\x20\x24"), 0, 0x100000000 },	       // 1 32 shl
		{ BYTES("\x31\x4f\x24\x09\xff\x1b"), 0x80000000,
		  0xffffffff80000000 },			       // 1 31 shl -1 div
		{ BYTES("\x30\x20"), UINT32_MAX, UINT64_MAX }, // 0 not
	};
	const struct arch *narrow[] = { &arch_x86, &arch_x32, &arch_mips, &arch_mips_n32 };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		for (size_t j = 0; j < COUNT_OF(narrow); j++)
			assert_int_equal(value_on(narrow[j], narrow[j]->big_endian, cases[i].code,
						  0xfffffff0),
					 cases[i].narrow);
		assert_int_equal(value_on(&arch_s390x, true, cases[i].code, 0xfffffff0),
				 cases[i].wide);
	}
}

TEST(registers_wider_than_addresses)
{
	uint64_t dirty = UINT64_C(0xabcd) << 32 | STACK;
	assert_int_equal(value_on(&arch_x32, false, BYTES("\x77\x00\x06"), dirty), 0x11111111);
	assert_int_equal(value_on(&arch_mips_n32, true, BYTES("\x8d\x00\x94\x08"), dirty),
			 0x11111111);
}

TEST(operands_follow_the_byte_order)
{
	assert_int_equal(value_on(&arch_mips, true, BYTES("\x0a\x12\x34"), 0), 0x1234);
	assert_int_equal(value_on(&arch_mips, false, BYTES("\x0a\x12\x34"), 0), 0x3412);
	assert_int_equal(value_on(&arch_mips, true, BYTES("\x03\0\0\x12\x34"), 0), 0x1234);
	assert_int_equal(value_on(&arch_mips, true, BYTES("\x35\x2f\x00\x01\x36"), 0), 5);
}

TEST(misuse_fails_and_ends)
{
	const struct bytes broken[] = {
		BYTES(""),
		BYTES("\x22"),		   // plus, on an empty stack
		BYTES("\x31\x30\x1b"),	   // 1 0 div
		BYTES("\x2f\xfd\xff"),	   // skip to itself
		BYTES("\x31\x2f\xfc\xff"), // push for ever
		BYTES("\x31\x2f\x40\x00"), // skip past the end
		BYTES("\x70\x00"),	   // rax, which is not known
		BYTES("\x77\x00\x94\x09"), // a load of nine bytes
		BYTES("\x31\xe0"),
	};
	uint64_t result;
	for (size_t i = 0; i < COUNT_OF(broken); i++)
		assert_int_equal(evaluate(broken[i], 0, &result), EVALUATION_FAILED);
	assert_int_equal(evaluate(BYTES("\x31\x06"), 0, &result), EVALUATION_LACKS_MEMORY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_linkers_rule_for_a_plt),
		cmocka_unit_test(operations),
		cmocka_unit_test(arithmetic_has_the_width_of_an_address),
		cmocka_unit_test(registers_wider_than_addresses),
		cmocka_unit_test(operands_follow_the_byte_order),
		cmocka_unit_test(misuse_fails_and_ends),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
