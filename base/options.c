#include "base/options.h"

#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <strings.h>

#define MAX_OPTIONS 64
#define LETTERS "+:h"
#define MAX_SIZE (UINT64_C(1) << 50)
#define FIRST_OPTION 256 // above every character that getopt can return

void usage_fail(const struct usage *usage, const char *format, ...)
{
	struct buffer raw = { 0 }, printable = { 0 };
	va_list args;
	va_start(args, format);
	buffer_vprintf(&raw, format, args);
	va_end(args);
	text_append_printable(&printable, buffer_bytes(&raw));
	fprintf(stderr, "%s: %s\nTry '%s --help'.\n", usage->command, buffer_string(&printable),
		usage->command);
	buffer_deinit(&raw);
	buffer_deinit(&printable);
	exit(EXIT_MISUSED);
}

static _Noreturn void print_help(const struct usage *usage)
{
	printf("Usage: %s [OPTION]... %s\n\n%s\n\n", usage->command, usage->operands, usage->about);
	for (const struct option_spec *spec = usage->options; spec->name; spec++) {
		int width = printf("  --%s %s", spec->name, spec->placeholder ?: "");
		printf("%*s%s", width < 27 ? 28 - width : 2, "", spec->help);
		if (spec->variable)
			printf(" [%s]", spec->variable);
		putchar('\n');
	}
	exit(EXIT_DONE);
}

static void store(const struct usage *usage, const struct option_spec *spec, const char *value)
{
	if (spec->flag)
		*spec->flag = true;
	else if (spec->text)
		*spec->text = value;
	else if (!vector_push(spec->list, value))
		usage_fail(usage, "out of memory");
}

static bool is_one_of(const char *value, const char *const words[4])
{
	for (size_t i = 0; i < 4; i++)
		if (strcasecmp(value, words[i]) == 0)
			return true;
	return false;
}

static void store_from_environment(const struct usage *usage, const struct option_spec *spec)
{
	static const char *const yes[] = { "1", "true", "yes", "on" };
	static const char *const no[] = { "0", "false", "no", "off" };
	const char *value = spec->variable ? getenv(spec->variable) : NULL;
	if (!value || !*value || (spec->flag && is_one_of(value, no)))
		return;
	if (value[strlen(value) - 1] == '\r')
		usage_fail(usage,
			   "%s ends in a carriage return; save the file that sets it with LF, not "
			   "CRLF",
			   spec->variable);
	if (spec->flag && !is_one_of(value, yes))
		usage_fail(usage, "%s is '%s'; set it to 1 or 0", spec->variable, value);
	store(usage, spec, value);
}

static bool is_operand(const struct usage *usage, const char *word)
{
	return word[0] != '-' || !word[1] ||
	       (usage->takes_negations && word[1] != '-' && strcmp(word, "-h") != 0);
}

// As getopt_long, but the operands that it passes are gathered from argv[1] on, and counted.
static int next_option(const struct usage *usage, int argc, char **argv, const struct option *table,
		       int *passed)
{
	while (!usage->operands_end_options && optind < argc && is_operand(usage, argv[optind]))
		argv[++*passed] = argv[optind++];
	return getopt_long(argc, argv, LETTERS, table, NULL);
}

int options_parse(const struct usage *usage, int argc, char **argv)
{
	struct option table[MAX_OPTIONS + 2] = { { "help", no_argument, NULL, 'h' } };
	bool given[MAX_OPTIONS] = { 0 };
	int count = 0;
	for (; usage->options[count].name; count++) {
		assert(count < MAX_OPTIONS);
		table[count + 1] = (struct option){
			.name = usage->options[count].name,
			.has_arg = usage->options[count].flag ? no_argument : required_argument,
			.val = FIRST_OPTION + count,
		};
	}

	int passed = 0;
	optind = 0;
	getopt_long(1, argv, LETTERS, table, NULL); // starts it afresh, at argv[1]
	for (int found; (found = next_option(usage, argc, argv, table, &passed)) != -1;) {
		if (found == 'h')
			print_help(usage);
		if (found == ':')
			usage_fail(usage, "%s needs a value", argv[optind - 1]);
		if (found == '?' && optopt >= FIRST_OPTION)
			usage_fail(usage, "--%s takes no value",
				   usage->options[optopt - FIRST_OPTION].name);
		if (found == '?' && optopt)
			usage_fail(usage, "there is no option -%c", optopt);
		if (found == '?') // its value may be a secret
			usage_fail(usage, "there is no option %.*s",
				   (int)strcspn(argv[optind - 1], "="), argv[optind - 1]);
		store(usage, &usage->options[found - FIRST_OPTION], optarg);
		given[found - FIRST_OPTION] = true;
	}
	for (int i = 0; i < count; i++)
		if (!given[i])
			store_from_environment(usage, &usage->options[i]);

	optind -= passed;
	memmove(argv + optind, argv + 1, (size_t)passed * sizeof *argv);
	size_t operands = (size_t)(argc - optind);
	if (operands < usage->min_operands)
		usage_fail(usage, "expected %s", usage->operands);
	if (operands > usage->max_operands)
		usage_fail(usage, "did not expect '%s'",
			   argv[(size_t)optind + usage->max_operands]);
	return optind;
}

uint64_t options_size(const struct usage *usage, const char *flag, const char *text)
{
	static const char units[] = "KMGT";
	char *end;
	uint64_t value = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
	bool ends_well = unit ? !end[1] || strcasecmp(end + 1, "iB") == 0 : !*end;
	if (!isdigit((unsigned char)*text) || !ends_well || value == 0 || value > MAX_SIZE >> shift)
		usage_fail(usage, "%s takes a size such as 65536, 512M or 4GiB, not '%s'", flag,
			   text);
	return value << shift;
}

uint64_t options_count(const struct usage *usage, const char *flag, const char *text, uint64_t most)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || value == 0 || value > most)
		usage_fail(usage, "%s takes a number from 1 to %ju, not '%s'", flag,
			   (uintmax_t)most, text);
	return value;
}
