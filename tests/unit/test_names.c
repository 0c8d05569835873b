#include "tests/unit/unit.h"
#include "unwind/include/engine.h"
#include "unwind/symbols/demangle.h"
#include "unwind/symbols/source_path.h"

static void assert_named(const char *symbol, const char *expected)
{
	struct buffer name = { 0 };
	append_demangled(&name, name_without_suffixes(symbol));
	assert_string_equal(buffer_string(&name), expected);
	buffer_deinit(&name);
}

TEST(symbols_read_as_their_source_does)
{
	assert_named("_ZN5table4loadIlEET_S1_", "table::load<long>(long)");
	assert_named("_ZNK3Row4sizeEv.isra.0.cold", "Row::size() const");
	assert_named("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write");
	assert_named("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
	assert_named("memcpy@@GLIBC_2.14", "memcpy");
	assert_named("parse.part.0.constprop.1", "parse");
	assert_named("main.run.func1.2", "main.run.func1.2");
	assert_named("_ZNK5boost17basic_string_viewIcSt11char_traitsIcEE4findEPT_",
		     "boost::basic_string_view<char, std::char_traits<char> >::find");
	assert_named("main.part", "main.part");
	assert_named("runtime.goexit.abi0", "runtime.goexit");
	assert_named("check.__part.2", "check");
	assert_named("_Znonsense", "_Znonsense");
}

TEST(a_name_that_explodes_is_cut_short)
{
	// Each pair holds the one before it twice, so this would come to gigabytes.
	struct buffer symbol = { 0 }, name = { 0 };
	buffer_text(&symbol, "_Z1f1pIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRST"; *digit; digit++)
		buffer_printf(&symbol, "S_IS%c_S%c_E", *digit, *digit);
	append_demangled(&name, buffer_bytes(&symbol));
	assert_int_equal(name.size, UNSPOOL_MAX_NAME_SIZE);
	assert_true(bytes_start_with(buffer_bytes(&name),
				     "f(p<int, int>, p<p<int, int>, p<int, int> >"));
	assert_string_equal(buffer_string(&name) + UNSPOOL_MAX_NAME_SIZE - 3, "...");
	buffer_deinit(&symbol);
	buffer_deinit(&name);
}

TEST(a_pack_that_would_be_searched_for_ever_stays_mangled)
{
	struct buffer symbol = { 0 };
	buffer_text(&symbol, "_Z1fDp1AI");
	for (int i = 0; i < 36; i++)
		buffer_text(&symbol, "S_I");
	buffer_text(&symbol, "iiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_printf(&symbol, "S%c_E", *digit);
	assert_named(buffer_string(&symbol), buffer_string(&symbol));
	assert_named("_Z3logIJicEEvDpOT_", "log<int, char>(int&&, char&&)");
	buffer_deinit(&symbol);
}

TEST(rust_lifetimes_that_would_be_counted_for_ever_stay_mangled)
{
	static const char *const endless[] = {
		"_RNvMIC1aFGZZZZZZZZZZ_EuEu1f",	  // in an impl's path
		"_RNvC1a1fIC1aDGZZZZZZZZZZ_EL_E", // in the crate that instantiated it
	};
	for (size_t i = 0; i < COUNT_OF(endless); i++)
		assert_named(endless[i], endless[i]);
	assert_named("_RNvNtCs1FGxyz234_7mycrate9CFGNode_s6DGraph", "mycrate::CFGNode_s::DGraph");
	assert_named("_RINvC1a1fFG0_RL1_hRL0_hEuE", "a::f::<for<'a, 'b> fn(&'a u8, &'b u8)>");
}

// clang writes T::value as sr1TE5value, and gcc wrote it as sr1T5value.
TEST(a_pack_beside_a_dependent_name_in_either_grammar)
{
	assert_named("_Z1fIJiEEN1aIXsr1bIDpT_EE1cEE1dEv", "f<int>()");
	assert_named("_Z1fIJiEEN1aIXsr1bIDpT_E1cEE1dEv", "f<int>()");
}

TEST(source_paths)
{
	static const char *const cases[][4] = {
		{ "/build", "src", "a.c", "/build/src/a.c" },
		{ "/build", "/usr/include", "stdio.h", "/usr/include/stdio.h" },
		{ "/build/out/", "../src", "./a.c", "/build/src/a.c" },
		{ "./csu", "../sysdeps", "start.S", "sysdeps/start.S" },
		{ ".", "../..", "a.c", "../../a.c" },
		{ "/build", "", "/a.c", "/a.c" },
		{ "/build", "C:/src", "a.c", "C:/src/a.c" },
	};
	struct arena arena = { 0 };
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(source_path(&arena, cases[i], 3), cases[i][3]);
	arena_deinit(&arena);
}

TEST(each_reporter_has_its_own_word_for_the_product)
{
	const struct annotation electron[] = {
		{ "product", "Electron" },
		{ "prod", "Electron" },
		{ "_productName", "Notes" },
		{ "ver", "31.0" },
	};
	const struct annotation chosen[] = { { "prod", "notes-x64" }, { "product", "Notes" } };
	assert_string_equal(unspool_standard_annotation(electron, 4, "product"), "Notes");
	assert_string_equal(unspool_standard_annotation(electron, 2, "product"), "Electron");
	assert_string_equal(unspool_standard_annotation(electron, 4, "version"), "31.0");
	assert_string_equal(unspool_standard_annotation(chosen, 2, "product"), "Notes");
	assert_null(unspool_standard_annotation(chosen, 2, "install_id"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_read_as_their_source_does),
		cmocka_unit_test(a_name_that_explodes_is_cut_short),
		cmocka_unit_test(a_pack_that_would_be_searched_for_ever_stays_mangled),
		cmocka_unit_test(rust_lifetimes_that_would_be_counted_for_ever_stay_mangled),
		cmocka_unit_test(a_pack_beside_a_dependent_name_in_either_grammar),
		cmocka_unit_test(source_paths),
		cmocka_unit_test(each_reporter_has_its_own_word_for_the_product),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
