// `unspool reprocess` and `unspool jobs`.
#include "clients/cli/commands.h"
#include "clients/cli/job.h"
#include "clients/cli/terminal.h"

int command_reprocess(int argc, char **argv)
{
	struct remote remote = { 0 };
	bool is_dry_run = false, leaves = false;
	const struct option_spec options[] = {
		{ "dry-run", NULL, "show what would change, and save nothing",
		  .flag = &is_dry_run },
		{ "no-wait", NULL, "start the job, and leave it to the server", .flag = &leaves },
		REMOTE_OPTIONS(&remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool reprocess",
		.operands = "QUERY",
		.about = "Has the server make the reports of the crashes that match again, with "
			 "today's\n"
			 "symbols and grouping rules, and prints what changed. '*' matches all. "
			 "Ctrl-C\n"
			 "cancels what is left.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.takes_negations = true,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	remote_init(&remote, &usage);
	json_t *body = json_pack("{s:o, s:b}", "q", query_as_json(&remote, &usage, operands),
				 "dry_run", is_dry_run);
	int status =
		remote_exit_status(&remote, job_start(&remote, "/api/v1/reprocess", body, !leaves));
	remote_deinit(&remote);
	return status;
}

static bool list_jobs(struct remote *remote)
{
	size_t count;
	if (!remote_list(remote, JOBS_ROUTE, "", print_job_line, &count))
		return false;
	if (count == 0 && !remote->json)
		complain("there are no jobs; `unspool reprocess` and `unspool delete` start them");
	return true;
}

int command_jobs(int argc, char **argv)
{
	struct remote remote = { 0 };
	const struct usage usage = {
		.command = "unspool jobs",
		.operands = "[ID | cancel ID]",
		.about = "Lists the latest reprocessing and deletion jobs, follows one to its end, "
			 "or\n"
			 "cancels what is left of one.",
		.options = (const struct option_spec[]){ REMOTE_OPTIONS(&remote), { 0 } },
		.max_operands = 2,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	bool cancels = operands[0] && strcmp(operands[0], "cancel") == 0;
	const char *id = operands[cancels];
	if (id ? !*id || id[strspn(id, "0123456789")] || operands[cancels + 1] : cancels)
		usage_fail(&usage, "expected a job's number, or cancel and a job's number");
	remote_init(&remote, &usage);
	bool ok = !id ? list_jobs(&remote) : (cancels ? job_cancel : job_watch)(&remote, id);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
