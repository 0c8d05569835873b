#include "base/options.h"
#include "clients/cli/commands.h"
#include "clients/cli/terminal.h"
#include "unwind/include/engine.h"

#include <stdio.h>

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *about;
} commands[] = {
	{ "run", command_run, "run a command, and write a minidump if it crashes" },
	{ "capture", command_capture, "write a minidump of a live process, or of a core" },
	{ "walk", command_walk, "print a snapshot's backtrace; needs no server" },
	{ "lookup", command_lookup, "name the function, inlines, file and line at an address" },
	{ "tables", command_tables, "print a binary's unwind rules" },
	{ "symbols", command_symbols, "upload binaries and debug files to the server" },
	{ "submit", command_submit, "send snapshots to the server" },
	{ "show", command_show, "print a crash that the server holds" },
	{ "search", command_search, "find crashes" },
	{ "top", command_top, "list the groups with the most crashes" },
	{ "group", command_group,
	  "print a group, or resolve, ignore, assign, annotate or merge it" },
	{ "compare", command_compare, "list what is new, worse and gone between two versions" },
	{ "export", command_export, "write crashes as JSON Lines, CSV or their dumps" },
	{ "reprocess", command_reprocess, "have the server make reports again" },
	{ "delete", command_delete, "erase crashes, and every trace of them" },
	{ "jobs", command_jobs, "list, follow or cancel reprocessing and deletions" },
	{ "history", command_history, "list who changed, downloaded or deleted what" },
	{ "webhook", command_webhook, "add, list, test or remove webhooks" },
	{ "token", command_token, "make, list or revoke the server's tokens" },
};

static void print_help(FILE *to)
{
	fputs("Usage: unspool COMMAND [OPTION]...\n\n", to);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(to, "  %-10s %s\n", commands[i].name, commands[i].about);
	fputs("\nEach command explains itself with --help.\n", to);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_MISUSED;
	}
	const char *name = argv[1];
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcmp(name, commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	if (strcmp(name, "--version") == 0)
		puts("unspool " UNSPOOL_VERSION);
	else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 ||
		 strcmp(name, "help") == 0)
		print_help(stdout);
	else
		usage_fail(&(struct usage){ .command = "unspool" }, "there is no command '%s'",
			   name);
	return EXIT_DONE;
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		complain("cannot write to standard output");
		return EXIT_FAILED;
	}
	return status;
}
