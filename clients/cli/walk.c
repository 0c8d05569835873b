// unspool walk: the server's processing, here and now.
#include "base/file.h"
#include "base/options.h"
#include "clients/cli/backtrace.h"
#include "clients/cli/commands.h"
#include "clients/cli/local_symbols.h"
#include "clients/cli/paths.h"
#include "clients/cli/terminal.h"

#include <stdio.h>

struct batch {
	struct unspool *processor;
	struct local_symbols symbols;
	struct buffer report;
	bool json;
	bool several; // so each report says which file it is of
	size_t walked;
};

static bool process(struct batch *batch, const char *path, struct error *err)
{
	struct crash_input input = { .symbols = local_symbols_source(&batch->symbols) };
	if (!file_map(path, &input.snapshot, err))
		return false;
	batch->report.size = 0;
	struct json_writer w = { .out = &batch->report };
	jw_object(&w, NULL);
	if (batch->several)
		jw_string(&w, "path", path);
	bool ok = unspool_process(batch->processor, &input, &w, &(struct crash_summary){ 0 }, err);
	jw_end_object(&w);
	file_unmap(&input.snapshot);
	return ok && (!batch->report.failed || error_no_memory(err));
}

static bool print_report(struct batch *batch, const char *path, struct error *err)
{
	if (batch->json) {
		fwrite(batch->report.data, 1, batch->report.size, stdout);
		end_line();
		return true;
	}
	if (batch->walked > 0)
		end_line();
	if (batch->several) {
		print(STYLE_STRONG, "==> %s", path);
		end_line();
	}
	return print_backtrace(buffer_bytes(&batch->report), err);
}

static bool walk_file(void *context, const char *path, bool named)
{
	struct batch *batch = context;
	batch->several |= !named;
	struct error err;
	if (process(batch, path, &err) && print_report(batch, path, &err)) {
		batch->walked++;
		return true;
	}
	if (!named && err.code == ERR_WRONG_KIND)
		return true;
	complain("%s: %s", path, err.message);
	return false;
}

int command_walk(int argc, char **argv)
{
	struct batch batch = { 0 };
	const struct usage usage = {
		.command = "unspool walk",
		.operands = "PATH...",
		.about = "Prints the backtrace of each minidump, core file or JSON snapshot, or of "
			 "all those\n"
			 "in a folder. This machine's own binaries and debug files are found by "
			 "build id.",
		.options =
			(const struct option_spec[]){
				LOCAL_SYMBOLS_OPTIONS(&batch.symbols),
				{ "json", NULL, "print each report as a line of JSON",
				  .flag = &batch.json },
				{ 0 },
			},
		.min_operands = 1,
		.max_operands = SIZE_MAX,
	};
	int first = options_parse(&usage, argc, argv);
	batch.several = argc - first > 1;
	batch.processor = unspool_create();
	if (!batch.processor)
		complain("out of memory");

	bool ready = batch.processor && local_symbols_start(&batch.symbols, &usage);
	bool ok = ready;
	for (int i = first; i < argc && ready; i++)
		ok &= visit_files(argv[i], walk_file, &batch);
	if (ok && batch.walked == 0)
		complain("found no minidump, core file or JSON snapshot there");

	unspool_destroy(batch.processor);
	local_symbols_deinit(&batch.symbols);
	buffer_deinit(&batch.report);
	return ok && batch.walked > 0 ? EXIT_DONE : EXIT_FAILED;
}
