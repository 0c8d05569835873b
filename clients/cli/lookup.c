// unspool lookup: what the index says of an address.
#include "base/text.h"
#include "clients/cli/addresses.h"
#include "clients/cli/commands.h"
#include "clients/cli/local_symbols.h"
#include "clients/cli/terminal.h"
#include "unwind/report/report.h"

#include <inttypes.h>
#include <stdio.h>

static void print_place(const struct place *place, int indent, bool inlined)
{
	print(STYLE_STRONG, "%*s%s", indent, "", (const char *)place->function.data ?: "??");
	if (inlined)
		print(STYLE_FAINT, " (inlined)");
	if (place->file.data)
		print(STYLE_PLACE, "  %s", (const char *)place->file.data);
	if (place->file.data && place->line)
		print(STYLE_PLACE, ":%" PRIu32, place->line);
	end_line();
}

static void print_text(uint64_t address, const struct symbol *symbol)
{
	int indent = printf("0x%" PRIx64 "  ", address);
	for (size_t i = 0; i < symbol->inline_count; i++)
		print_place(&symbol->inlines[i], i ? indent : 0, true);
	print_place(&symbol->place, symbol->inline_count ? indent : 0, false);
}

static void print_json(const struct index *index, uint64_t address, const struct symbol *symbol)
{
	struct buffer line = { 0 };
	struct json_writer w = { .out = &line };
	unsigned digits = index->header->word_size == 4 ? 8 : 16;
	jw_object(&w, NULL);
	jw_hex(&w, "address", address, digits);
	report_write_symbol(&w, symbol, address_to_offset(index, address), digits);
	jw_end_object(&w);
	puts(buffer_string(&line));
	buffer_deinit(&line);
}

static void answer(const struct index *index, uint64_t address, bool json)
{
	struct arena names = { 0 };
	struct symbol symbol;
	index_symbol(index, address_to_offset(index, address), &names, &symbol);
	if (json)
		print_json(index, address, &symbol);
	else
		print_text(address, &symbol);
	arena_deinit(&names);
}

static bool is_standard_input(const char *operand)
{
	return strcmp(operand, "-") == 0;
}

// Each answer is sent at once, so that a program can ask through a pipe and wait for it.
static void answer_input(const struct usage *usage, const struct index *index, bool json)
{
	for (char word[64]; scanf("%63s", word) == 1; fflush(stdout)) {
		struct bytes text = text_unmarked(bytes_of_string(word));
		if (text_is_utf16(text))
			usage_fail(usage, "the addresses are in UTF-16; give them in UTF-8");
		if (text.size > 0)
			answer(index, address_parse(usage, (const char *)text.data), json);
	}
}

int command_lookup(int argc, char **argv)
{
	struct local_symbols symbols = { 0 };
	bool json = false;
	const struct usage usage = {
		.command = "unspool lookup",
		.operands = "FILE ADDRESS...",
		.about = "Prints the function, inlined calls, file and line at each address of a "
			 "binary.\n"
			 "Addresses are in hex: the file's own, or a report's module_offset.\n"
			 "An address of - reads more of them from standard input.",
		.options =
			(const struct option_spec[]){
				LOCAL_SYMBOLS_OPTIONS(&symbols),
				{ "json", NULL, "print a line of JSON for each address",
				  .flag = &json },
				{ 0 },
			},
		.min_operands = 2,
		.max_operands = SIZE_MAX,
	};
	int first = options_parse(&usage, argc, argv);
	for (int i = first + 1; i < argc; i++) // a typing mistake should not wait for indexing
		if (!is_standard_input(argv[i]))
			address_parse(&usage, argv[i]);

	const struct index *index = local_symbols_start(&symbols, &usage)
					    ? local_symbols_open(&symbols, argv[first])
					    : NULL;
	if (index)
		complain_of_damage(index, argv[first]);
	for (int i = first + 1; i < argc && index; i++) {
		if (is_standard_input(argv[i]))
			answer_input(&usage, index, json);
		else
			answer(index, address_parse(&usage, argv[i]), json);
	}
	int status = index ? EXIT_DONE : EXIT_FAILED;
	local_symbols_deinit(&symbols);
	return status;
}
