// `unspool delete`: counts, asks, and only then erases.
#include "clients/cli/commands.h"
#include "clients/cli/job.h"
#include "clients/cli/members.h"
#include "clients/cli/terminal.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define DELETE_ROUTE "/api/v1/delete"
#define QUEUE_PAUSE 100000 // microseconds
#define QUEUE_CHECKS 300

// A query cannot see the annotations of a crash that is queued, so this waits for those that have
// arrived. If that takes too long it goes on without them, and the command fails in the end.
static bool count_matches(struct remote *remote, json_t *order, struct remote_reply *count)
{
	for (int checks = 1;; checks++) {
		json_t *body = json_copy(order);
		json_object_set_new(body, "dry_run", json_true());
		if (!remote_send(remote, NULL, "POST", DELETE_ROUTE, body, count))
			return false;
		json_object_set(order, "through", json_object_get(count->json, "through"));
		json_object_set(order, "at_most", json_object_get(count->json, "total"));
		intmax_t queued = member_number(count->json, "queued");
		if (queued == 0)
			return true;
		if (checks == QUEUE_CHECKS) {
			complain("%s could not be searched, being still in the server's queue; run "
				 "this again later",
				 crashes_in_words(remote, queued));
			return true;
		}
		show_progress("waiting for %jd in the server's queue", queued);
		remote_reply_deinit(count);
		usleep(QUEUE_PAUSE);
	}
}

static bool is_confirmed(const char *crashes)
{
	char line[64], word[sizeof line] = "";
	end_progress();
	fprintf(stderr,
		"Erase %s, with all reports, dumps and attachments? This cannot be undone. [y/N] ",
		crashes);
	if (fgets(line, sizeof line, stdin))
		sscanf(line, "%63s", word);
	else
		fputc('\n', stderr);
	return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0;
}

struct wishes {
	bool is_sure, is_dry_run, leaves;
};

static int act_on_count(struct remote *remote, json_t *order, const json_t *count,
			const struct wishes *wishes)
{
	intmax_t total = member_number(count, "total");
	const char *crashes = crashes_in_words(remote, total);
	if (wishes->is_dry_run || total == 0) {
		if (remote->json) {
			print_json_line(count);
		} else {
			print(STYLE_PLAIN, "the query matches %s; nothing was erased", crashes);
			end_line();
		}
		return wishes->is_dry_run || member_number(count, "queued") == 0 ? EXIT_DONE
										 : EXIT_FAILED;
	}
	if (!wishes->is_sure && !isatty(STDIN_FILENO)) {
		complain("the query matches %s, and there is no terminal to ask on; to erase, add "
			 "--yes",
			 crashes);
		return EXIT_FAILED;
	}
	if (!wishes->is_sure && !is_confirmed(crashes)) {
		complain("nothing was erased");
		return EXIT_FAILED;
	}
	return remote_exit_status(
		remote, job_start(remote, DELETE_ROUTE, json_incref(order), !wishes->leaves) &&
				member_number(count, "queued") == 0);
}

int command_delete(int argc, char **argv)
{
	struct remote remote = { 0 };
	struct wishes wishes = { 0 };
	const struct option_spec options[] = {
		{ "yes", NULL, "do not ask", .flag = &wishes.is_sure },
		{ "dry-run", NULL, "only count", .flag = &wishes.is_dry_run },
		{ "no-wait", NULL, "start the job, and leave it to the server",
		  .flag = &wishes.leaves },
		REMOTE_OPTIONS(&remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool delete",
		.operands = "QUERY",
		.about = "Erases the crashes that match: reports, dumps, attachments and search "
			 "entries. It\n"
			 "shows the count and asks first. '*' matches all. Ctrl-C cancels what is "
			 "left.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.takes_negations = true,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	remote_init(&remote, &usage);
	json_t *order = json_pack("{s:o}", "q", query_as_json(&remote, &usage, operands));
	struct remote_reply count;
	int status;
	if (count_matches(&remote, order, &count))
		status = act_on_count(&remote, order, count.json, &wishes);
	else
		status = remote_exit_status(&remote, false);
	remote_reply_deinit(&count);
	json_decref(order);
	remote_deinit(&remote);
	return status;
}
