#include "store/jobs/description.h"

static const char *keep_text(struct arena *arena, const char *text)
{
	return text ? arena_string(arena, bytes_of_string(text)) : NULL;
}

static void read_description(struct cursor *fields, struct arena *arena, struct symbol_file *file)
{
	file->code_id = keep_text(arena, take_text(fields));
	file->debug_id = keep_text(arena, take_text(fields));
	file->arch = keep_text(arena, take_text(fields));
	file->has_unwind_tables = cursor_u8(fields);
	file->has_names = cursor_u8(fields);
	file->has_lines = cursor_u8(fields);
	file->key_count = 0;
	while (cursor_more(fields) && file->key_count < MAX_FILE_KEYS)
		file->keys[file->key_count++] = keep_text(arena, cursor_string(fields));
}

enum outcome describe_file(struct worker *worker, int fd, struct arena *arena,
			   struct symbol_file *file, struct error *err)
{
	struct letter request = { .type = MESSAGE_DESCRIBE, .fds = { fd }, .fd_count = 1 };
	struct message reply = { 0 };
	put_text(&request.fields, file->name);
	enum outcome outcome = worker_ask(worker, &request, err);
	if (outcome == OUTCOME_DONE)
		outcome = worker_listen(worker, &reply, err);
	if (outcome == OUTCOME_DONE) {
		read_description(&reply.fields, arena, file);
		outcome = worker_check_reply(worker, &reply, err);
	}
	message_deinit(&reply);
	if (outcome == OUTCOME_DONE && arena->failed) {
		error_no_memory(err);
		return OUTCOME_TROUBLE;
	}
	return outcome;
}
