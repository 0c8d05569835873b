// The public interface, on top of the engine's.
#include "base/shortage.h"
#include "clients/libunspool/holdings.h"
#include "clients/libunspool/unspool.h"
#include "unwind/report/report.h"

struct unspool_session {
	struct holdings holdings;
	struct unspool *processor;
	struct buffer json;
	struct error err;
	bool is_spent; // memory ran out, so what it holds may be incomplete
};

const char *unspool_version(void)
{
	return UNSPOOL_VERSION;
}

struct unspool_session *unspool_open(void)
{
	struct unspool_session *session = calloc(1, sizeof *session);
	if (session && (session->processor = unspool_create()))
		return session;
	free(session);
	return NULL;
}

void unspool_close(struct unspool_session *session)
{
	if (!session)
		return;
	unspool_destroy(session->processor);
	holdings_deinit(&session->holdings);
	buffer_deinit(&session->json);
	free(session);
}

const char *unspool_error(const struct unspool_session *session)
{
	return session->err.message;
}

static enum unspool_status status_of(enum error_code code)
{
	switch (code) {
	case ERR_NONE:
		return UNSPOOL_OK;
	case ERR_IO:
	case ERR_FULL:
		return UNSPOOL_CANNOT_READ;
	case ERR_NOT_FOUND:
		return UNSPOOL_NOT_FOUND;
	case ERR_LIMIT:
		return UNSPOOL_TOO_LARGE;
	case ERR_NO_MEMORY:
		return UNSPOOL_NO_MEMORY;
	default:
		return UNSPOOL_BAD_INPUT;
	}
}

// Returns whether there can be any more work.
static bool begin(struct unspool_session *session)
{
	shortage_forget();
	return !session->is_spent || error_no_memory(&session->err);
}

// Takes over `result`. The last one is released only now, as an argument may have pointed into it.
static enum unspool_status finish(struct unspool_session *session, bool ok, struct buffer *result,
				  const char **json)
{
	const char *text = ok ? buffer_string(result) : NULL;
	buffer_deinit(&session->json);
	session->json = *result;
	if (shortage_in_thread())
		ok = error_no_memory(&session->err);
	if (ok)
		session->err = (struct error){ 0 };
	session->is_spent = session->err.code == ERR_NO_MEMORY;
	if (json)
		*json = ok ? text : NULL;
	return status_of(session->err.code);
}

static bool blame(struct unspool_session *session, const char *name, const struct error *cause)
{
	return error_set(&session->err, cause->code, "%.256s: %s", name, cause->message);
}

enum unspool_status unspool_add_symbols(struct unspool_session *session, const char *path)
{
	struct error cause;
	bool ok = begin(session) &&
		  (holdings_add(&session->holdings, path, &cause) || blame(session, path, &cause));
	return finish(session, ok, &(struct buffer){ 0 }, NULL);
}

enum unspool_status unspool_walk(struct unspool_session *session, const void *snapshot, size_t size,
				 const char **json)
{
	const struct crash_input input = {
		.snapshot = { snapshot, size },
		.symbols = holdings_source(&session->holdings),
	};
	struct buffer report = { 0 };
	struct json_writer w = { .out = &report };
	struct crash_summary summary;
	bool ok = begin(session);
	jw_object(&w, NULL);
	ok = ok && unspool_process(session->processor, &input, &w, &summary, &session->err);
	jw_end_object(&w);
	return finish(session, ok, &report, json);
}

static bool write_symbol(struct unspool_session *session, const char *module, uint64_t offset,
			 struct buffer *out)
{
	struct error cause;
	const struct index *index = holdings_index(&session->holdings, module, &cause);
	if (!index)
		return blame(session, module, &cause);
	struct arena names = { 0 };
	struct symbol symbol;
	index_symbol(index, offset, &names, &symbol);
	struct json_writer w = { .out = out };
	jw_object(&w, NULL);
	report_write_symbol(&w, &symbol, offset, index->header->word_size == 4 ? 8 : 16);
	jw_end_object(&w);
	arena_deinit(&names);
	return true;
}

enum unspool_status unspool_lookup(struct unspool_session *session, const char *module,
				   uint64_t offset, const char **json)
{
	struct buffer symbol = { 0 };
	bool ok = begin(session) && write_symbol(session, module, offset, &symbol);
	return finish(session, ok, &symbol, json);
}
