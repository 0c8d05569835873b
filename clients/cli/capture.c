// unspool capture: a minidump of a live process, or of a core.
#include "clients/cli/commands.h"
#include "clients/cli/core/core.h"
#include "clients/cli/delivery/destination.h"
#include "clients/cli/supervisor/freeze.h"
#include "clients/cli/supervisor/proc.h"
#include "clients/cli/terminal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool is_same_file(int fd, const char *path)
{
	struct stat one, other;
	return fstat(fd, &one) == 0 && stat(path, &other) == 0 && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

static bool write_core(struct capture *c, const char *name, int fd, struct error *err)
{
	if (isatty(fd))
		return error_set(err, ERR_WRONG_KIND, "%s is a terminal; pipe a core into it",
				 name);
	if (is_same_file(fd, c->destination.output ?: ""))
		return error_set(err, ERR_INVALID,
				 "--output would replace the core itself; choose another name");
	struct core_dump core;
	struct error cause;
	bool ok = core_dump_init(&core, fd, &cause);
	if (ok) {
		snprintf(c->notice.program, sizeof c->notice.program, "%s", core.program);
		destination_write(&c->destination, core.process, &c->notice);
		for (size_t i = 0; i < core.warnings.count; i++)
			complain("%s: %s", name, core.warnings.items[i]);
	}
	core_dump_deinit(&core);
	return ok || error_set(err, cause.code, "%s: %s", name, cause.message);
}

static bool capture_core(struct capture *c, const char *path, struct error *err)
{
	bool is_piped = strcmp(path, "-") == 0;
	int fd = is_piped ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "cannot open %s", path);
	bool ok = write_core(c, is_piped ? "standard input" : path, fd, err);
	// The kernel may keep a crashed process until its pipe closes, and sending can take long.
	close(fd);
	plug_closed_streams();
	return ok;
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
		.operands = "PID|CORE",
		.about = "Writes a minidump of a process, and leaves it running. Or makes a small\n"
			 "minidump of a core, which is - for standard input, or ./1234 if its name "
			 "is\n"
			 "a number.",
		.options = options,
		.min_operands = 1,
		.max_operands = 1,
	};
	const char *subject = argv[options_parse(&usage, argc, argv)];
	bool is_number = *subject && !subject[strspn(subject, "0123456789")];
	pid_t pid = !is_number ? 0 : (pid_t)options_count(&usage, "PID", subject, INT_MAX);
	destination_init(&c.destination, &usage, true);
	struct error err;
	bool ok = destination_check(&c.destination, &err) &&
		  (pid ? freeze_and_visit(pid, write_frozen, &c, &err)
		       : capture_core(&c, subject, &err));
	if (!ok)
		complain("%s", err.message);
	ok = ok && deliver(&c);
	destination_deinit(&c.destination);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
