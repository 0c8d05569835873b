#include "api/multipart.h"
#include "api/native/list.h"
#include "api/native/native.h"
#include "api/native/symbol_item.h"
#include "api/symbol_intake.h"
#include "store/history.h"
#include "store/jobs/removal.h"
#include "store/jobs/upload.h"

#define MAX_FILES_NAMED 5

struct upload_call {
	struct spool spool;
	struct symbol_upload upload;
};

// An empty value counts as none.
static bool read_word(struct call *call, const char *key, const char **value)
{
	struct error err;
	return symbol_word(key, target_parameter(&call->target, key), value, &err) ||
	       respond_error(call->response, &err);
}

static bool read_label(struct call *call, struct label *label)
{
	return read_word(call, "product", &label->product) &&
	       read_word(call, "version", &label->version);
}

static void release_upload(void *context)
{
	struct upload_call *state = context;
	symbol_upload_deinit(&state->upload);
	spool_deinit(&state->spool);
}

// Returns NULL if the call is refused.
static struct upload_call *begin_upload(struct call *call)
{
	struct symbol_upload upload = { .arena = call->arena };
	struct error err;
	if (!symbol_name("name", target_parameter(&call->target, "name"), &upload.name, &err)) {
		respond_error(call->response, &err);
		return NULL;
	}
	struct upload_call *state = read_label(call, &upload.label)
					    ? call_make_state(call, sizeof *state, release_upload)
					    : NULL;
	if (state)
		state->upload = upload;
	return state;
}

void prepare_symbols(struct call *call)
{
	if (is_multipart(request_header(call->request, "Content-Type"))) {
		respond_problem(call->response, 415,
				"this is a form; send the file itself as the body, as curl "
				"--data-binary @FILE does");
		return;
	}
	struct upload_call *state = begin_upload(call);
	if (!state)
		return;
	state->upload.spool = &state->spool;
	symbol_body_open(call, &state->spool);
}

static void write_refusals(struct json_writer *w, const struct symbol_upload *upload)
{
	jw_array(w, "refused");
	vector_each(result, &upload->results) {
		if (!result->refusal)
			continue;
		jw_object(w, NULL);
		jw_string(w, "path", result->path);
		jw_string(w, "detail", result->refusal);
		jw_end_object(w);
	}
	jw_end_array(w);
}

static void answer_upload(struct call *call)
{
	const struct symbol_upload *upload = &((struct upload_call *)call->state)->upload;
	struct page page = { 0 };
	struct json_writer w = list_begin(call, 200);
	vector_each(result, &upload->results) {
		if (result->refusal)
			continue;
		jw_object(&w, NULL);
		write_symbol_file(&w, &result->listed);
		if (result->path) {
			jw_string(&w, "path", result->path);
			jw_bool(&w, "already_held", result->was_held);
		}
		jw_end_object(&w);
		page.total++;
		if (!result->was_held)
			call->response->status = 201;
	}
	list_end_items(&w, &page);
	if ((size_t)page.total < upload->results.count)
		write_refusals(&w, upload);
	jw_end_object(&w);
}

void post_symbols(struct call *call)
{
	struct upload_call *state = call->state;
	struct error err;
	if (spool_finish(&state->spool, &err))
		symbol_upload_start(call->store, &state->upload, call_await(call, answer_upload));
	else
		respond_error(call->response, &err);
}

void post_held_symbols(struct call *call)
{
	struct upload_call *state = begin_upload(call);
	if (!state)
		return;
	state->upload.sha256 = call->captures[0];
	symbol_upload_start(call->store, &state->upload, call_await(call, answer_upload));
}

static struct json_writer write_items(struct call *call, const struct listed_file *files,
				      const struct page *page)
{
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < page->count; i++) {
		jw_object(&w, NULL);
		write_symbol_file(&w, &files[i]);
		jw_end_object(&w);
	}
	list_end_items(&w, page);
	return w;
}

void list_symbols(struct call *call)
{
	struct page page;
	struct symbol_filter filter;
	struct listed_file *files;
	struct error err;
	if (!list_read_page(call, &page) || !read_word(call, "id", &filter.id) ||
	    !read_word(call, "name_contains", &filter.name_part) ||
	    !read_label(call, &filter.label))
		return;
	if (!symbols_list(call->store, &filter, &page, call->arena, &files, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = write_items(call, files, &page);
	jw_end_object(&w);
}

// A parameter that is mistyped, or empty because a variable was not set, must not widen a deletion.
static bool read_deletion(struct call *call, struct symbol_filter *filter)
{
	*filter = (struct symbol_filter){ .id = call->captures[0] };
	if (!read_label(call, &filter->label))
		return false;
	size_t known = !!filter->label.product + !!filter->label.version;
	if (call->target.parameter_count > known)
		return respond_problem(call->response, 400,
				       "a deletion takes product and version, once each and not "
				       "empty, and no other parameter");
	return filter->id || known > 0 ||
	       respond_problem(call->response, 400,
			       "say what to delete: /api/v1/symbols/ID, or ?product= or ?version=");
}

static bool record_deletion(struct call *call, const struct symbol_filter *filter,
			    const struct removal *removal, struct error *err)
{
	size_t count = removal->deleted.count;
	struct buffer detail = { 0 };
	buffer_printf(&detail, "%zu file%s", count, count == 1 ? "" : "s");
	for (size_t i = 0; i < count && i < MAX_FILES_NAMED; i++)
		buffer_printf(&detail, "%s %s", i ? "," : ":", removal->deleted.items[i].file.name);
	buffer_text(&detail, count > MAX_FILES_NAMED ? "...; by" : "; by");
	const char *const terms[][2] = {
		{ "id", filter->id },
		{ "product", filter->label.product },
		{ "version", filter->label.version },
	};
	for (size_t i = 0; i < COUNT_OF(terms); i++)
		if (terms[i][1])
			buffer_printf(&detail, " %s %s", terms[i][0], terms[i][1]);
	struct deed deed = { call->access.token.name, "delete_symbols",
			     .detail = buffer_string(&detail) };
	bool ok = count + removal->kept == 0 || history_record(call->store, &deed, err);
	buffer_deinit(&detail);
	return ok;
}

void delete_symbols(struct call *call)
{
	struct symbol_filter filter;
	struct removal removal = { 0 };
	struct error err;
	if (!read_deletion(call, &filter))
		return;
	// Some may be gone even after a failure.
	bool ok = symbols_delete(call->store, &filter, call->arena, &removal, &err);
	if (!record_deletion(call, &filter, &removal, &err) || !ok) {
		respond_error(call->response, &err);
	} else if (removal.deleted.count + removal.kept == 0) {
		respond_problem(call->response, 404,
				"no symbol file has that %s; list them to see what is held",
				filter.id ? "SHA-256, code id or debug id" : "label");
	} else {
		size_t count = removal.deleted.count;
		struct json_writer w =
			write_items(call, removal.deleted.items,
				    &(struct page){ .count = count, .total = (int64_t)count });
		jw_uint(&w, "kept", removal.kept);
		jw_end_object(&w);
	}
	vector_deinit(&removal.deleted);
}
