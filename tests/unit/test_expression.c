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
		cmocka_unit_test(misuse_fails_and_ends),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
