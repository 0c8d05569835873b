#include "base/options.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static struct parsed {
	bool verbose;
	const char *name;
	string_list tags;
	char **operands;
} parsed;

static const struct option_spec options[] = {
	{ "verbose", NULL, "say more", "TEST_VERBOSE", .flag = &parsed.verbose },
	{ "name", "NAME", "what to call it", "TEST_NAME", .text = &parsed.name },
	{ "tag", "TAG", "may be repeated", .list = &parsed.tags },
	{ 0 },
};

static void parse(const char *line, bool operands_end_options)
{
	static char text[256], *argv[16];
	snprintf(text, sizeof text, "tool %s", line);
	int argc = 0;
	for (char *rest = text; (argv[argc] = strsep(&rest, " "));)
		argc++;
	const struct usage usage = { "tool", "FILE...", "", options, 1, 3, operands_end_options,
				     false };
	vector_deinit(&parsed.tags);
	parsed = (struct parsed){ 0 };
	parsed.operands = argv + options_parse(&usage, argc, argv);
}

static void expect_exit(const char *line, int expected_status, const char *expected_text)
{
	FILE *capture = tmpfile();
	fflush(stdout);
	if (fork() == 0) {
		dup2(fileno(capture), expected_status == EXIT_DONE ? STDOUT_FILENO : STDERR_FILENO);
		parse(line, false);
		_exit(EXIT_FAILED);
	}
	int status;
	wait(&status);
	char said[1024] = "";
	assert_true(pread(fileno(capture), said, sizeof said - 1, 0) > 0);
	fclose(capture);
	assert_int_equal(WEXITSTATUS(status), expected_status);
	assert_non_null(strstr(said, expected_text));
}

TEST(options_and_operands_mix)
{
	parse("a --tag x --verbose b --tag=y -- --name", false);
	assert_true(parsed.verbose);
	assert_null(parsed.name);
	assert_int_equal(parsed.tags.count, 2);
	assert_string_equal(parsed.tags.items[1], "y");
	assert_string_equal(parsed.operands[1], "b");
	assert_string_equal(parsed.operands[2], "--name");
}

TEST(a_command_keeps_its_own_options)
{
	parse("--name ours ls --verbose", true);
	assert_false(parsed.verbose);
	assert_string_equal(parsed.operands[1], "--verbose");
}

TEST(the_environment_fills_in_what_is_absent)
{
	setenv("TEST_NAME", "inherited", true);
	setenv("TEST_VERBOSE", "Off", true);
	parse("a", false);
	assert_string_equal(parsed.name, "inherited");
	assert_false(parsed.verbose);
	setenv("TEST_VERBOSE", "1", true);
	parse("--name given a", false);
	assert_string_equal(parsed.name, "given");
	assert_true(parsed.verbose);
	setenv("TEST_VERBOSE", "maybe", true);
	expect_exit("a", EXIT_MISUSED, "TEST_VERBOSE is 'maybe'");
	unsetenv("TEST_NAME");
	unsetenv("TEST_VERBOSE");
}

TEST(mistakes_are_named)
{
	expect_exit("a --name", EXIT_MISUSED, "--name needs a value");
	expect_exit("a --verbose=1", EXIT_MISUSED, "--verbose takes no value");
	expect_exit("a --\33c", EXIT_MISUSED, "there is no option --\\x1bc");
	expect_exit("--verbose", EXIT_MISUSED, "expected FILE...");
	expect_exit("a b c d", EXIT_MISUSED, "did not expect 'd'");
}

TEST(help_comes_from_the_table)
{
	expect_exit("--help", EXIT_DONE, "what to call it [TEST_NAME]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_and_operands_mix),
		cmocka_unit_test(a_command_keeps_its_own_options),
		cmocka_unit_test(the_environment_fills_in_what_is_absent),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(help_comes_from_the_table),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
