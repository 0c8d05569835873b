// The layout of Breakpad's symbol servers: /FILE/DEBUG_ID/FILE.sym. Applications are renamed after
// they are built, so it is the id that counts.
#include "api/compat/compat.h"
#include "api/credential.h"
#include "store/jobs/sym_download.h"
#include "store/symbol_lookup.h"

struct search {
	struct arena *arena;
	const char *file, *id; // from the path
	const char *code_id;   // from rust-minidump's query; may be NULL

	int64_t module;
	const char *debug_file, *debug_id; // only if the path has a code id
};

static void find_module(struct db *db, void *context)
{
	struct search *s = context;
	s->module = module_by_debug_id(db, s->id, s->code_id);
	// Tools disagree on the debug id of a big-endian module, but not on its build id.
	if (!s->module && s->code_id)
		s->module = module_by_build_id(db, s->code_id);
	if (s->module)
		return;
	s->module = module_by_code_id(db, s->id, s->file);
	s->debug_id = module_sample(db, s->module, s->arena).debug_id;
	s->debug_file = module_pdb_name(db, s->module, s->arena) ?: s->file;
}

// A minidump may have only a module's code id, and rust-minidump learns the debug id from this. The
// address is relative, so that it holds behind a proxy and keeps the URL's password.
static void redirect(struct call *call, const struct search *s)
{
	const char *file = percent_encode(call->arena, bytes_of_string(s->debug_file), "+");
	const char *id = percent_encode(call->arena, bytes_of_string(s->debug_id), "");
	response_header(call->response, "Location", "../../%s/%s/%s", file, id,
			sym_file_name(call->arena, file));
	call->response->status = 302;
	call->response->content_type = "text/plain";
}

// It would be lost in a redirect.
static bool has_key_in_query(const struct call *call)
{
	struct credential shown = find_credential(call);
	return shown.secret && shown.is_exposed;
}

static void release_download(void *download)
{
	sym_download_deinit(download);
}

static void answer_download(struct call *call)
{
	struct sym_download *download = call->state;
	respond_file(call->response, "text/plain", &download->file);
}

static void start_download(struct call *call, int64_t module)
{
	struct sym_download *download = call_make_state(call, sizeof *download, release_download);
	if (!download)
		return;
	download->module = module;
	sym_download_start(call->store, download, call_await(call, answer_download));
}

void get_breakpad_symbols(struct call *call)
{
	struct search search = {
		.arena = call->arena,
		.file = call->captures[0],
		.id = call->captures[1],
		.code_id = target_parameter(&call->target, "code_id"),
	};
	struct error err;
	if (!catalog_read(call->store->catalog, find_module, &search, &err))
		respond_error(call->response, &err);
	else if (!search.module)
		respond_problem(call->response, 404, "no file with the id %.128s is held",
				search.id);
	else if (search.debug_id && !has_key_in_query(call))
		redirect(call, &search);
	else
		start_download(call, search.module);
}
