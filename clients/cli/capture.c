// unspool capture: a minidump of a live process.
#include "clients/cli/commands.h"
#include "clients/cli/delivery/destination.h"
#include "clients/cli/supervisor/freeze.h"
#include "clients/cli/supervisor/proc.h"
#include "clients/cli/terminal.h"

struct capture {
	struct destination destination;
	struct notice notice;
};

static void write_frozen(void *context, const struct capture_process *process)
{
	struct capture *c = context;
	proc_read_name((pid_t)process->pid, c->notice.program, sizeof c->notice.program);
	destination_write(&c->destination, *process, &c->notice);
}

// A dump that waits in a spool has gone as far as it needs to.
static bool deliver(struct capture *c)
{
	destination_announce(&c->destination, &c->notice);
	return (courier_wait(&c->destination.courier) || c->destination.spool) && *c->notice.path;
}

int command_capture(int argc, char **argv)
{
	struct capture c = { 0 };
	const struct option_spec options[] = { DESTINATION_OPTIONS(&c.destination), { 0 } };
	const struct usage usage = {
		.command = "unspool capture",
		.operands = "PID",
		.about = "Writes a minidump of a process, and leaves it running.",
		.options = options,
		.min_operands = 1,
		.max_operands = 1,
	};
	const char *subject = argv[options_parse(&usage, argc, argv)];
	pid_t pid = (pid_t)options_count(&usage, "PID", subject, INT_MAX);
	destination_init(&c.destination, &usage, true);
	struct error err;
	bool ok = destination_check(&c.destination, &err) &&
		  freeze_and_visit(pid, write_frozen, &c, &err);
	if (!ok)
		complain("%s", err.message);
	ok = ok && deliver(&c);
	destination_deinit(&c.destination);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
