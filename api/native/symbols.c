#include "api/multipart.h"
#include "api/native/list.h"
#include "api/native/native.h"
#include "base/text.h"
#include "store/jobs/upload.h"

#define MAX_NAME_SIZE 255

struct symbols_call {
	struct store *store;
	struct spool spool;
	struct symbol_upload upload;
};

static void write_symbol_file(struct json_writer *w, const struct symbol_file *file)
{
	jw_object(w, NULL);
	jw_string(w, "name", file->name);
	jw_string(w, "code_id", file->code_id);
	jw_string(w, "debug_id", file->debug_id);
	jw_string(w, "arch", file->arch);
	jw_uint(w, "size", file->size);
	jw_string(w, "sha256", file->sha256);
	jw_bool(w, "has_unwind_tables", file->has_unwind_tables);
	jw_bool(w, "has_names", file->has_names);
	jw_bool(w, "has_lines", file->has_lines);
	write_strings(w, "warnings", file->warnings);
	jw_end_object(w);
}

static void release_upload(void *context)
{
	struct symbols_call *state = context;
	symbol_upload_deinit(state->store, &state->upload);
	spool_deinit(&state->spool);
}

static bool spool_piece(void *spool, struct bytes piece, struct error *err)
{
	return spool_write(spool, piece, err);
}

void prepare_symbols(struct call *call)
{
	const char *name = text_base_name(target_parameter(&call->target, "name") ?: "");
	if (strlen(name) > MAX_NAME_SIZE) {
		respond_problem(call->response, 400,
				"name must be a file's name, of at most %d bytes", MAX_NAME_SIZE);
		return;
	}
	if (is_multipart(request_header(call->request, "Content-Type"))) {
		respond_problem(call->response, 415,
				"this is a form; send the file itself as the body, as curl "
				"--data-binary @FILE does");
		return;
	}
	struct symbols_call *state = call_make_state(call, sizeof *state, release_upload);
	if (!state)
		return;
	*state = (struct symbols_call){
		.store = call->store,
		.spool = spool_in(&call->store->folder, 0),
		.upload = { .name = *name ? name : "unnamed",
			    .spool = &state->spool,
			    .arena = call->arena },
	};
	call->body = (struct body){
		.sink = spool_piece,
		.context = &state->spool,
		.limit = { .size = call->request->api->max_symbol_size,
			   .what = "a symbol file",
			   .flag = "--max-symbol-size" },
	};
}

static void answer_upload(struct call *call)
{
	const struct symbols_call *state = call->state;
	struct json_writer w = list_begin(call, state->upload.was_held ? 200 : 201);
	write_symbol_file(&w, &state->upload.file);
	list_end(&w, &(struct page){ .total = 1 });
}

void post_symbols(struct call *call)
{
	struct symbols_call *state = call->state;
	struct error err;
	if (spool_finish(&state->spool, &err))
		symbol_upload_start(call->store, &state->upload, call_await(call, answer_upload));
	else
		respond_error(call->response, &err);
}

void list_symbols(struct call *call)
{
	struct page page;
	struct symbol_file *files;
	struct error err;
	if (!list_read_page(call, &page))
		return;
	if (!symbols_list(call->store, &page, call->arena, &files, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < page.count; i++)
		write_symbol_file(&w, &files[i]);
	list_end(&w, &page);
}
