#include "store/jobs/description.h"

#include "store/string_pack.h"
#include "unwind/include/engine.h"

static const char *const form_names[] = {
	[FORM_ELF] = "elf", [FORM_BREAKPAD] = "breakpad", [FORM_DWZ] = "dwz",
	[FORM_DWO] = "dwo", [FORM_DWP] = "dwp",
};

static void read_description(struct cursor *fields, struct arena *arena, struct symbol_file *file,
			     struct description *description)
{
	uint64_t form = cursor_uleb(fields);
	if (form >= COUNT_OF(form_names)) {
		cursor_fail(fields);
		return;
	}
	file->form = form_names[form];
	description->is_companion = form_is_companion((enum symbol_form)form);
	description->family = keep_text(fields, arena);
	file->code_id = keep_text(fields, arena);
	file->debug_id = keep_text(fields, arena);
	file->arch = keep_text(fields, arena);
	file->contents = (unsigned)cursor_uleb(fields);
	description->keys = pack_copy(take_bytes(fields), arena);
	description->needs = pack_copy(take_bytes(fields), arena);
	description->offers = pack_copy(take_bytes(fields), arena);
}

enum outcome describe_file(struct worker *worker, int fd, struct arena *arena,
			   struct symbol_file *file, struct description *description,
			   struct error *err)
{
	struct letter request = { .type = MESSAGE_DESCRIBE, .fds = { fd }, .fd_count = 1 };
	struct message reply = { 0 };
	put_text(&request.fields, file->name);
	enum outcome outcome = worker_ask(worker, &request, err);
	if (outcome == OUTCOME_DONE)
		outcome = worker_listen(worker, &reply, err);
	if (outcome == OUTCOME_DONE) {
		read_description(&reply.fields, arena, file, description);
		outcome = worker_check_reply(worker, &reply, err);
	}
	message_deinit(&reply);
	if (outcome == OUTCOME_DONE && arena->failed) {
		error_no_memory(err);
		return OUTCOME_TROUBLE;
	}
	return outcome;
}
