#include "tests/unit/unit.h"
#include "unwind/include/engine.h"

static void assert_plain(const char *name, const char *expected)
{
	struct buffer plain = { 0 };
	buffer_text(&plain, "before ");
	unspool_plain_name(&plain, bytes_of_string(name));
	assert_string_equal(buffer_string(&plain) + strlen("before "), expected);
	plain.size = 0;
	unspool_plain_name(&plain, bytes_of_string(expected));
	assert_string_equal(buffer_string(&plain), expected);
	buffer_deinit(&plain);
}

TEST(what_a_build_may_change_is_dropped)
{
	assert_plain("parse.part.0.isra.1", "parse");
	assert_plain("__GI_raise", "raise");
	assert_plain("Row::size() const [clone .cold]", "Row::size");
	assert_plain("name[abi:cxx11](int) &&", "name");
	assert_plain("std::__1::vector<std::pair<int, void (*)(int)> >::at(unsigned long)",
		     "std::vector::at");
	assert_plain("std::__cxx11::basic_string<char>::~basic_string()",
		     "std::basic_string::~basic_string");
	assert_plain("absl::lts_20230802::StrCat()", "absl::StrCat");
	assert_plain("(anonymous namespace)::load<(1>2)>(char const*)", "load");
	assert_plain("db::`anonymous namespace'::load(char const *)", "db::load");
	assert_plain("table::load(int)::Local::run()", "table::load::Local::run");
}

TEST(return_types_are_dropped)
{
	assert_plain("std::map<int, long> const* table::load<long>(long)", "table::load");
	assert_plain("public: virtual char * __cdecl Row::text(void)", "Row::text");
	assert_plain("char *copy(char *)", "copy");
	assert_plain("decltype ((f)(x)) apply<F>(F)", "apply");
	assert_plain("non-virtual thunk to Row::draw()", "Row::draw");
}

TEST(operators_keep_their_signs)
{
	assert_plain("Row::operator()(int) const", "Row::operator()");
	assert_plain("Row::operator[](int)", "Row::operator[]");
	assert_plain("Row::operator->() const", "Row::operator->");
	assert_plain("bool operator< <Row>(Row, Row)", "operator<");
	assert_plain("operator<<Row>", "operator<");
	assert_plain("std::operator<< <char>(std::ostream&, char)", "std::operator<<");
	assert_plain("Row::operator<=>(Row const&)", "Row::operator<=>");
	assert_plain("void* operator new[](unsigned long)", "operator new[]");
	assert_plain("Row::operator unsigned long() const", "Row::operator unsigned long");
	assert_plain("Row::`scalar deleting destructor'(unsigned int)",
		     "Row::`scalar deleting destructor'");
}

TEST(every_compiler_has_its_own_word_for_a_lambda)
{
	static const char *const names[] = {
		"sort(int)::{lambda(int, int)#2}::operator()(int, int) const",
		"auto sort(int)::{lambda(auto:1)#1}::operator()<int>(int) const",
		"sort(int)::{lambda()#1}::_FUN()",
		"sort(int)::$_13::operator()(int, int) const",
		"sort(int)::$_0::__invoke()",
		"sort(int)::'lambda0'(int)::operator()(int) const",
		"sort::<lambda_1b2c>::operator()() const",
		"`sort'::`2'::<lambda_1>::operator()",
		"sort::{lambda}::operator()",
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert_plain(names[i], "sort::{lambda}");
}

TEST(other_languages)
{
	assert_plain("app::Table<T>::row::h0123456789abcdef", "app::Table::row");
	assert_plain("<app::Table<u8>>::row::<fn() -> u8>", "app::Table::row");
	assert_plain("app::main::{{closure}}", "app::main::{closure}");
	assert_plain("app::main::{closure#3}", "app::main::{closure}");
	assert_plain("<app::Id<T> as core::ops::Index<usize>>::index",
		     "<app::Id as core::ops::Index>::index");
	assert_plain("<u8 as <app::Id<T>>::new::Seed>::get", "<u8 as <app::Id>::new::Seed>::get");
	assert_plain("core::slice::<impl [T]>::split_at", "core::slice::<impl [T]>::split_at");
	assert_plain("main.(*Table[go.shape.int]).Get.func2.1", "main.(*Table).Get.func");
	assert_plain("-[NSArray(Extras) objectAtIndex:]", "-[NSArray(Extras) objectAtIndex:]");
	assert_plain("__12-[App start]_block_invoke_2", "__12-[App start]_block_invoke");
	assert_plain("closure #1 in App.load(path: String) -> ()", "App.load");
}

// Long names are cut, and others are no names at all.
TEST(any_part_of_a_name_gives_some_name)
{
	struct bytes name =
		bytes_of_string("<a as b<c>>::`d'::operator<<(e)[f]{g'lambda'(decltype (.");
	for (size_t start = 0; start < name.size; start++) {
		for (size_t size = 1; start + size <= name.size; size++) {
			struct buffer plain = { 0 };
			unspool_plain_name(&plain, bytes_clip(name, start, size));
			assert_in_range(plain.size, 1, size + strlen("{lambda}"));
			buffer_deinit(&plain);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_a_build_may_change_is_dropped),
		cmocka_unit_test(return_types_are_dropped),
		cmocka_unit_test(operators_keep_their_signs),
		cmocka_unit_test(every_compiler_has_its_own_word_for_a_lambda),
		cmocka_unit_test(other_languages),
		cmocka_unit_test(any_part_of_a_name_gives_some_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
