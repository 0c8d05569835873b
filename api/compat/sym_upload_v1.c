// The first protocol of Breakpad's sym_upload: one form, with the file and a few words about it.
#include "api/compat/compat.h"
#include "api/compat/sym_upload.h"
#include "api/multipart.h"
#include "api/symbol_intake.h"
#include "base/log.h"
#include "store/jobs/upload.h"

#define FORM_ALLOWANCE (64 * KIB) // for all but the file
// A field that is cut to this is still too long, whatever its characters.
#define MAX_FIELD_SIZE (4 * MAX_SYMBOL_WORD + 1)

// The ids and the CPU are read from the file itself.
enum field_id {
	FIELD_DEBUG_FILE,
	FIELD_PRODUCT,
	FIELD_VERSION,
	FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = { "debug_file", "product", "version" };

struct symbol_form {
	struct call *call;
	struct multipart parser;
	struct buffer fields[FIELD_COUNT], *field;
	bool has_file, is_in_file;
	const char *filename;
	struct spool spool;
	struct symbol_upload upload;
};

static bool begin_part(void *context, struct bytes name, const struct bytes *filename,
		       struct error *err)
{
	struct symbol_form *form = context;
	form->field = NULL;
	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (bytes_equal(name, bytes_of_string(field_names[i]))) {
			form->field = &form->fields[i];
			form->field->size = 0;
		}
	form->is_in_file = bytes_equal(name, bytes_of_string("symbol_file"));
	if (!form->is_in_file)
		return true;
	if (form->has_file)
		return error_set(err, ERR_INVALID,
				 "the form has symbol_file twice; send one file at a time");
	form->has_file = true;
	form->filename = filename ? clean_text(form->call->arena, *filename) : NULL;
	return true;
}

static bool take_content(void *context, struct bytes piece, struct error *err)
{
	struct symbol_form *form = context;
	struct buffer *field = form->field;
	if (form->is_in_file) {
		struct size_limit limit = symbol_size_limit(form->call->store);
		return size_limit_check(&limit, spool_size(&form->spool) + piece.size, err) &&
		       spool_write(&form->spool, piece, err);
	}
	if (!field)
		return true;
	buffer_append(field, piece.data, min_u64(piece.size, MAX_FIELD_SIZE - field->size));
	return !field->failed || error_no_memory(err);
}

static bool feed_form(void *parser, struct bytes piece, struct error *err)
{
	return multipart_feed(parser, piece, err);
}

static void release_form(void *context)
{
	struct symbol_form *form = context;
	// sym_upload shows the status of a refusal, and throws its body away.
	const struct error *err = &form->call->request->completion.err;
	if (form->upload.spool && err->code)
		log_warning("sym_upload's file %s was refused: %s", form->upload.name,
			    err->message);
	multipart_deinit(&form->parser);
	for (size_t i = 0; i < FIELD_COUNT; i++)
		buffer_deinit(&form->fields[i]);
	symbol_upload_deinit(&form->upload);
	spool_deinit(&form->spool);
}

void prepare_symbol_form(struct call *call)
{
	const char *type = request_header(call->request, "Content-Type");
	if (!is_multipart(type)) {
		respond_problem(
			call->response, 415,
			"this route takes a form, with the file as symbol_file; send a bare "
			"file to /api/v1/symbols");
		return;
	}
	struct symbol_form *form = call_make_state(call, sizeof *form, release_form);
	if (!form)
		return;
	form->call = call;
	form->spool = spool_in(&call->store->folder, 0);
	call->body = (struct body){ .sink = feed_form,
				    .context = &form->parser,
				    .limit = symbol_size_limit(call->store) };
	call->body.limit.allowance = FORM_ALLOWANCE;
	struct multipart_handler handler = { begin_part, take_content, form };
	struct error err;
	if (!multipart_init(&form->parser, type, handler, &err))
		respond_error(call->response, &err);
}

// From the form, or else from the URL, since only some versions of the tool can name a product.
static bool read_field(struct symbol_form *form, enum field_id id, const char **word,
		       struct error *err)
{
	const char *text = clean_text(form->call->arena, buffer_bytes(&form->fields[id]));
	return symbol_word(field_names[id],
			   *text ? text : target_parameter(&form->call->target, field_names[id]),
			   word, err);
}

static bool finish_form(struct symbol_form *form, struct error *err)
{
	struct symbol_upload *upload = &form->upload;
	upload->arena = form->call->arena;
	if (!multipart_finish(&form->parser, err))
		return false;
	if (form->parser.damage)
		return error_set(err, ERR_INVALID, "%s; send it again", form->parser.damage);
	if (!form->has_file)
		return error_set(err, ERR_INVALID,
				 "the form has no part called symbol_file; add one, as curl -F "
				 "symbol_file=@FILE does");
	const char *module;
	if (!read_field(form, FIELD_DEBUG_FILE, &module, err) ||
	    !read_field(form, FIELD_PRODUCT, &upload->label.product, err) ||
	    !read_field(form, FIELD_VERSION, &upload->label.version, err))
		return false;
	// The file's own name is often a temporary one.
	const char *path = module ? arena_printf(upload->arena, "%s.sym", module) : form->filename;
	return symbol_name("debug_file", path, &upload->name, err) &&
	       spool_finish(&form->spool, err);
}

static void answer_form(struct call *call)
{
	const struct symbol_form *form = call->state;
	answer_sym_upload(call, &form->upload);
}

void post_symbol_form(struct call *call)
{
	struct symbol_form *form = call->state;
	struct error err;
	if (!finish_form(form, &err)) {
		respond_error(call->response, &err);
		return;
	}
	form->upload.spool = &form->spool;
	symbol_upload_start(call->store, &form->upload, call_await(call, answer_form));
}
