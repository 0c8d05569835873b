#include "clients/cli/delivery/post.h"

#include "clients/cli/delivery/report_id.h"
#include "clients/cli/members.h"

#include <stdio.h>

#define STALL_SECONDS 20 // the server answers within five, with the report or without
#define UUID_LENGTH (UUID_TEXT_SIZE - 1)

// A captive portal says 200 to anything, and some say it in JSON.
static const char *acknowledged_id(const json_t *answer)
{
	const char *id = member_text(answer, "id") ?: "";
	bool is_uuid = strlen(id) == UUID_LENGTH && strspn(id, "0123456789abcdef-") == UUID_LENGTH;
	return is_uuid && member_text(answer, "state") ? id : NULL;
}

static enum verdict judge_failure(const struct remote_reply *reply, const struct error *err)
{
	// Without a problem's detail it is a proxy that speaks, and not about this dump.
	bool is_unspool = member_text(reply->json, "detail") != NULL;
	switch (reply->http.status) {
	case 0:
	case 100: // it went silent after saying "continue"
		return err->code == ERR_IO ? VERDICT_FAILED : VERDICT_UNAVAILABLE;
	case 401:
		return VERDICT_DENIED;
	case 403:
		return is_unspool ? VERDICT_DENIED : VERDICT_UNAVAILABLE;
	case 413:
		return VERDICT_REFUSED;
	case 400:
	case 415:
	case 422:
		return is_unspool ? VERDICT_REFUSED : VERDICT_UNAVAILABLE;
	case 408:
	case 500:
		return VERDICT_FAILED;
	default:
		return VERDICT_UNAVAILABLE;
	}
}

static bool goes_on(void *called_off, uint64_t bytes_sent)
{
	(void)bytes_sent;
	return !called_off || !*(const atomic_bool *)called_off;
}

static bool send_form(const struct post *post, int fd, const char *name, struct post_result *result)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	// Under the name UUID.dmp the server knows a resend, even if its bytes or annotations
	// differ.
	char id[UUID_TEXT_SIZE], named_by_id[UUID_TEXT_SIZE + sizeof ".dmp"];
	if (report_id_read(fd, id)) {
		snprintf(named_by_id, sizeof named_by_id, "%s.dmp", id);
		name = named_by_id;
	}
	form parts = { 0 };
	vector_push(&parts,
		    (struct http_form_part){ SNAPSHOT_PART, .path = path, .filename = name });
	vector_each(part, &post->extra_parts)
		vector_push(&parts, *part);
	struct http_call call = {
		.url = CRASHES_ROUTE,
		.form = parts.items,
		.form_size = parts.count,
		.stall_seconds = STALL_SECONDS,
		.progress = goes_on,
		.context = (void *)post->called_off,
	};
	post->remote->given_up = false; // when to give up is for the caller to say
	bool ok = parts.failed
			  ? error_no_memory(&result->err)
			  : remote_try(post->remote, 0, call, false, &result->reply, &result->err);
	vector_deinit(&parts);
	return ok;
}

void post_dump(const struct post *post, int fd, const char *name, struct post_result *result)
{
	*result = (struct post_result){ 0 };
	if (send_form(post, fd, name, result)) {
		result->id = acknowledged_id(result->reply.json);
		if (!result->id)
			remote_explain_stranger(post->remote, &result->reply, &result->err);
	} else if (!goes_on((void *)post->called_off, 0)) {
		error_set(&result->err, ERR_CONFLICT, CALLED_OFF);
	}
	result->verdict = result->id ? VERDICT_STORED : judge_failure(&result->reply, &result->err);
}
