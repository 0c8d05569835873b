// The routes that change a group.
#include "api/json_body.h"
#include "api/native/groups.h"
#include "api/native/native.h"
#include "api/native/typed.h"
#include "store/triage/merges.h"

#define MAX_BODY_SIZE (128 * KIB)
#define MAX_NAME_LENGTH 256
#define MAX_NOTE_LENGTH 10000

void prepare_triage(struct call *call)
{
	prepare_json(call, MAX_BODY_SIZE, "this route's body");
}

// Returns the body; or NULL, and the call is refused.
static json_t *begin(struct call *call, struct triage *triage, const char *const *members)
{
	*triage = (struct triage){ .actor = call->access.token.name, .arena = call->arena };
	return read_group_id(call, &triage->number) ? typed_body(call, members) : NULL;
}

static void answer(struct call *call, int status, const struct triage *triage,
		   const struct error *err)
{
	if (err) {
		respond_error(call->response, err);
		return;
	}
	struct json_writer w = respond_json(call->response, status);
	jw_object(&w, NULL);
	write_group_members(&w, &triage->group);
	if (triage->warning)
		jw_string(&w, "warning", triage->warning);
	jw_end_object(&w);
}

static bool read_decision(struct call *call, const json_t *body, struct decision *decision)
{
	if (!typed_line(call, body, "status", MAX_NAME_LENGTH, &decision->status) ||
	    !typed_line(call, body, "fixed_in", MAX_NAME_LENGTH, &decision->fixed_in) ||
	    !typed_line(call, body, "assignee", MAX_NAME_LENGTH, &decision->assignee) ||
	    !typed_url(call, body, "link", &decision->link))
		return false;
	bool has_version = decision->fixed_in && *decision->fixed_in;
	if (!decision->status && has_version)
		decision->status = "resolved";
	if (!decision->status || strcmp(decision->status, "resolved") == 0)
		return true;
	if (strcmp(decision->status, "open") != 0 && strcmp(decision->status, "ignored") != 0)
		return respond_problem(call->response, 400,
				       "status must be open, resolved or ignored");
	return !has_version ||
	       respond_problem(call->response, 400, "fixed_in goes only with the status resolved");
}

void patch_group(struct call *call)
{
	static const char *const members[] = { "status", "fixed_in", "assignee", "link", NULL };
	struct triage triage;
	struct decision decision = { 0 };
	struct error err;
	const json_t *body = begin(call, &triage, members);
	if (body && read_decision(call, body, &decision))
		answer(call, 200, &triage,
		       triage_decide(call->store, &triage, &decision, &err) ? NULL : &err);
}

void post_note(struct call *call)
{
	struct triage triage;
	struct decision decision = { 0 };
	struct error err;
	const json_t *body = begin(call, &triage, (const char *const[]){ "text", NULL });
	if (!body || !typed_text(call, body, "text", MAX_NOTE_LENGTH, &decision.note))
		return;
	if (!decision.note || !*decision.note)
		respond_problem(call->response, 400, "a note needs some text");
	else
		answer(call, 201, &triage,
		       triage_decide(call->store, &triage, &decision, &err) ? NULL : &err);
}

// Returns false if the call is refused.
static bool read_others(struct call *call, struct triage *triage, struct group_numbers *others)
{
	const json_t *body = begin(call, triage, (const char *const[]){ "groups", NULL });
	if (!body)
		return false;
	const json_t *list = json_object_get(body, "groups"), *item;
	size_t i, size = json_array_size(list);
	// An empty list is more likely a script's slip than a wish to unmerge them all.
	bool is_sound = !list || (size > 0 && size <= MAX_MERGED_AT_ONCE);
	others->count = 0;
	json_array_foreach(list, i, item) {
		int64_t number = whole_number(item);
		is_sound &= number > 0;
		bool is_repeat = false;
		for (size_t j = 0; j < others->count; j++)
			is_repeat |= others->items[j] == number;
		if (is_sound && !is_repeat)
			others->items[others->count++] = number;
	}
	return is_sound ||
	       respond_problem(call->response, 400,
			       "groups must be a list of 1 to %d ids, which are numbers",
			       MAX_MERGED_AT_ONCE);
}

void merge_groups(struct call *call)
{
	struct triage triage;
	struct group_numbers others;
	struct error err;
	if (!read_others(call, &triage, &others))
		return;
	if (others.count == 0)
		respond_problem(call->response, 400,
				"say which groups to merge into this one, as {\"groups\": [ID]}");
	else
		answer(call, 200, &triage,
		       groups_merge(call->store, &triage, &others, &err) ? NULL : &err);
}

void unmerge_groups(struct call *call)
{
	struct triage triage;
	struct group_numbers others;
	struct error err;
	if (read_others(call, &triage, &others))
		answer(call, 200, &triage,
		       groups_unmerge(call->store, &triage, &others, &err) ? NULL : &err);
}
