#include "clients/cli/job.h"

#include "clients/cli/members.h"
#include "clients/cli/query.h"
#include "clients/cli/terminal.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_PAUSE 10000 // microseconds
#define LONGEST_PAUSE 500000
#define MAX_MOVES_SHOWN 20

static bool member_is(const json_t *job, const char *key, const char *text)
{
	return strcmp(member_text(job, key) ?: "", text) == 0;
}

static bool is_dry_run(const json_t *job)
{
	return json_is_true(json_object_get(job, "dry_run"));
}

const char *crashes_in_words(struct remote *remote, intmax_t count)
{
	return arena_printf(&remote->arena, "%jd %s", count, count == 1 ? "crash" : "crashes");
}

void print_job_line(const struct remote *remote, const json_t *job)
{
	if (remote->json) {
		print_json_line(job);
		return;
	}
	char progress[48];
	snprintf(progress, sizeof progress, "%jd/%jd", member_number(job, "done"),
		 member_number(job, "total"));
	print(STYLE_STRONG, "%4jd  ", member_number(job, "id"));
	print(STYLE_PLAIN, "%-9s  %-10s  %15s  ",
	      is_dry_run(job) ? "dry run" : member_text(job, "kind") ?: "",
	      member_text(job, "state") ?: "", progress);
	print(STYLE_FAINT, "%s  %s  ", member_text(job, "created") ?: "",
	      member_text(job, "actor") ?: "-");
	print(STYLE_PLAIN, "%s", member_text(job, "query") ?: "");
	end_line();
}

static void print_count(intmax_t count, const char *what)
{
	if (count == 0)
		return;
	print(STYLE_PLAIN, "%8jd  %s", count, what);
	end_line();
}

static void print_moves(const json_t *job)
{
	const json_t *moves = json_object_get(job, "moves");
	intmax_t rest = member_number(job, "moved");
	if (rest == 0)
		return;
	print(STYLE_STRONG, "%jd %s to another signature:", rest,
	      is_dry_run(job) ? "would move" : "moved");
	end_line();
	for (size_t i = 0; i < min_u64(json_array_size(moves), MAX_MOVES_SHOWN); i++) {
		const json_t *move = json_array_get(moves, i);
		rest -= member_number(move, "count");
		print(STYLE_PLAIN, "%8jd  ", member_number(move, "count"));
		print(STYLE_FAINT, "%s", member_text(move, "from") ?: "");
		end_line();
		print(STYLE_PLAIN, "%8s  %s", "->", member_text(move, "to") ?: "");
		end_line();
	}
	print_count(rest, "in other ways");
}

static void print_outcome(struct remote *remote, const json_t *job)
{
	if (remote->json) {
		print_json_line(job);
		return;
	}
	bool deletes = member_is(job, "kind", "delete"), is_dry = is_dry_run(job);
	print(STYLE_STRONG, "%s %s",
	      deletes  ? "erased"
	      : is_dry ? "tried"
		       : "reprocessed",
	      crashes_in_words(remote, member_number(job, deletes ? "erased" : "done")));
	if (member_is(job, "state", "cancelled"))
		print(STYLE_CAUTION, " of %jd, and was then cancelled",
		      member_number(job, "total"));
	if (is_dry)
		print(STYLE_PLAIN, "; a dry run saves nothing");
	end_line();
	print_count(member_number(job, "changed"), is_dry ? "would change" : "changed");
	print_count(member_number(job, "unchanged"), "unchanged");
	print_count(member_number(job, "skipped"),
		    deletes ? "had gone already"
			    : "skipped, as their dumps or symbols are no longer held");
	print_count(member_number(job, "failed"), "failed, and left as they were");
	print_moves(job);
}

static volatile sig_atomic_t is_interrupted;

static void note_interruption(int signal)
{
	(void)signal;
	is_interrupted = true;
}

static void say_it_goes_on(intmax_t id)
{
	complain("job %jd goes on in the server; follow it with: unspool jobs %jd", id, id);
}

static bool ask(struct remote *remote, const char *id, bool cancels, struct remote_reply *reply)
{
	struct http_call call = {
		.body = cancels ? &(struct bytes){ 0 } : NULL,
		.url = arena_printf(&remote->arena, JOBS_ROUTE "/%s%s", remote_escape(remote, id),
				    cancels ? "/cancel" : ""),
	};
	return remote_call(remote, NULL, call, reply);
}

// Returns whether it saw the end, which is then in the reply.
static bool await_end(struct remote *remote, struct remote_reply *reply, bool is_ours)
{
	intmax_t id = member_number(reply->json, "id");
	const char *name = arena_printf(&remote->arena, "%jd", id);
	bool ok = true;
	for (useconds_t pause = FIRST_PAUSE; ok && !member_text(reply->json, "ended");
	     pause = min_u64(pause + pause / 2, LONGEST_PAUSE)) {
		intmax_t done = member_number(reply->json, "done"),
			 total = member_number(reply->json, "total");
		show_progress("job %jd: %jd of %jd, %jd%%", id, done, total,
			      total > 0 ? (intmax_t)(100.0 * (double)done / (double)total) : 100);
		usleep(is_interrupted ? FIRST_PAUSE : pause);
		bool cancels = is_interrupted && member_is(reply->json, "state", "running");
		if (is_interrupted && !is_ours)
			break;
		remote_reply_deinit(reply);
		ok = ask(remote, name, cancels, reply);
	}
	if (ok && member_text(reply->json, "ended"))
		return true;
	say_it_goes_on(id);
	return false;
}

// A second Ctrl-C ends the command at once. After the first, it ends by that signal too, so that a
// shell's loop stops.
static bool follow(struct remote *remote, struct remote_reply *reply, bool is_ours)
{
	struct sigaction before,
		action = { .sa_handler = note_interruption, .sa_flags = SA_RESETHAND };
	sigaction(SIGINT, &action, &before);
	bool has_ended = await_end(remote, reply, is_ours);
	sigaction(SIGINT, &before, NULL);
	if (has_ended)
		print_outcome(remote, reply->json);
	bool ok = has_ended && (!is_ours || member_is(reply->json, "state", "done"));
	remote_reply_deinit(reply);
	if (is_interrupted) {
		fflush(stdout);
		raise(SIGINT);
	}
	return ok;
}

bool job_start(struct remote *remote, const char *route, json_t *body, bool waits)
{
	struct remote_reply reply;
	if (!remote_send(remote, NULL, "POST", route, body, &reply))
		return false;
	if (waits)
		return follow(remote, &reply, true);
	print_job_line(remote, reply.json);
	if (!remote->json)
		say_it_goes_on(member_number(reply.json, "id"));
	remote_reply_deinit(&reply);
	return true;
}

bool job_cancel(struct remote *remote, const char *id)
{
	struct remote_reply reply;
	if (!ask(remote, id, true, &reply))
		return false;
	if (member_is(reply.json, "state", "done"))
		complain("job %s had ended already", id);
	return follow(remote, &reply, false);
}

bool job_watch(struct remote *remote, const char *id)
{
	struct remote_reply reply;
	return ask(remote, id, false, &reply) && follow(remote, &reply, false);
}

json_t *query_as_json(struct remote *remote, const struct usage *usage, char *const *operands)
{
	json_t *query = json_string(query_from_operands(remote, operands));
	if (!query)
		usage_fail(usage, "the query is not UTF-8");
	return query;
}
