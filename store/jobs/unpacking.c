#include "store/jobs/unpacking.h"

#include "store/blobs/spool_copy.h"
#include "store/jobs/conversion.h"

static void read_members(struct cursor *fields, uint64_t room, struct arena *arena,
			 member_list *members)
{
	while (cursor_more(fields)) {
		struct member member = { .path = keep_text(fields, arena) };
		member.name = keep_text(fields, arena);
		member.offset = cursor_uleb(fields);
		member.size = cursor_uleb(fields);
		uint64_t failure = cursor_uleb(fields);
		member.failure = failure <= ERR_LIMIT ? (enum error_code)failure : ERR_MALFORMED;
		member.reason = keep_text(fields, arena) ?: "";
		if (!member.path || !member.name ||
		    __builtin_sub_overflow(room, member.size, &room))
			cursor_fail(fields);
		vector_push(members, member);
	}
}

enum outcome unpacking_run(struct worker *worker, int fd, const char *name, struct arena *arena,
			   struct unpacking *unpacking, struct error *err)
{
	uint64_t max_size = worker->store->settings.max_symbol_size;
	*unpacking = (struct unpacking){ .bundle = spool_in(&worker->store->folder, 0) };
	if (!spool_write(&unpacking->bundle, (struct bytes){ 0 }, err))
		return OUTCOME_TROUBLE;
	struct letter request = { .type = MESSAGE_UNPACK,
				  .fds = { fd, unpacking->bundle.content.fd },
				  .fd_count = 2 };
	put_text(&request.fields, name);
	buffer_uleb(&request.fields, max_size);
	const char *converter = find_converter(arena);
	put_text(&request.fields, converter);
	worker_equip_to_unpack(worker);

	struct message reply = { 0 };
	enum outcome outcome = worker_ask(worker, &request, err);
	if (outcome == OUTCOME_DONE)
		outcome = listen_and_convert(worker, converter, &reply, err);
	if (outcome == OUTCOME_DONE) {
		read_members(&reply.fields, max_size, arena, &unpacking->members);
		outcome = worker_check_reply(worker, &reply, err);
	}
	message_deinit(&reply);
	if (outcome == OUTCOME_DONE && (arena->failed || unpacking->members.failed)) {
		error_no_memory(err);
		return OUTCOME_TROUBLE;
	}
	return outcome;
}

// The worker may still be able to write to the bundle, so what is kept is a copy.
enum outcome unpacking_extract(const struct unpacking *unpacking, const struct member *member,
			       struct spool *spool, struct error *err)
{
	if (member->failure) {
		error_set(err, member->failure, "%s", member->reason);
		return OUTCOME_REFUSED;
	}
	bool ok = spool_copy(spool, unpacking->bundle.content.fd, member->offset, member->size,
			     err) &&
		  spool_finish(spool, err);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}

void unpacking_deinit(struct unpacking *unpacking)
{
	spool_deinit(&unpacking->bundle);
	vector_deinit(&unpacking->members);
}
