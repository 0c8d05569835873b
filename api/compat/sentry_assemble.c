// The question that sentry-cli asks before it sends chunks, after it, and for as long as it waits:
// how does each of these files stand?
#include "api/compat/compat.h"
#include "api/compat/sentry_chunks.h"
#include "api/json_body.h"
#include "api/symbol_intake.h"
#include "base/text.h"
#include "store/assemblies.h"
#include "store/string_pack.h"

#define MAX_BODY_SIZE (4 * MIB) // about 20,000 files
#define SPARE_CHUNKS 4096	// for a client that cuts smaller ones than it is told to

void prepare_assembly(struct call *call)
{
	prepare_json(call, MAX_BODY_SIZE, "a list of files to assemble");
}

static bool read_chunks(struct call *call, const json_t *list, struct assembly *assembly,
			struct error *err)
{
	size_t count = json_array_size(list);
	if (count == 0)
		return error_set(err, ERR_INVALID, "chunks must be a list that is not empty");
	if (count > call->store->settings.max_symbol_size / CHUNK_SIZE + SPARE_CHUNKS)
		return error_set(err, ERR_LIMIT,
				 "it has more chunks than --max-symbol-size allows");
	assembly->chunks = arena_array(call->arena, count, sizeof *assembly->chunks);
	if (!assembly->chunks)
		return error_no_memory(err);
	assembly->chunk_count = count;
	for (size_t i = 0; i < count; i++) {
		const char *text = json_string_value(json_array_get(list, i)) ?: "";
		assembly->chunks[i].sha1 = read_sha1(call->arena, bytes_of_string(text));
		if (!assembly->chunks[i].sha1)
			return error_set(err, ERR_INVALID, "each chunk must be a SHA-1, in hex");
	}
	return true;
}

static bool read_file(struct call *call, const char *key, const json_t *file,
		      struct assembly *assembly, struct error *err)
{
	assembly->sha1 = read_sha1(call->arena, bytes_of_string(key));
	if (!assembly->sha1)
		return error_set(err, ERR_INVALID, "each key must be a file's SHA-1, in hex");
	const char *name = json_string_value(json_object_get(file, "name"));
	if (!symbol_word("name", name, &assembly->name, err) ||
	    !read_chunks(call, json_object_get(file, "chunks"), assembly, err))
		return error_set(err, err->code, "file %s: %s", assembly->sha1, err->message);
	assembly->name = assembly->name ?: "unnamed";
	return true;
}

// The project stands for a product, so that its files can be listed and deleted together.
static bool read_order(struct call *call, json_t *root, struct assembly_order *order,
		       struct error *err)
{
	*order = (struct assembly_order){ .sender = call->access.token.name ?: "",
					  .arena = call->arena };
	order->assemblies =
		arena_array(call->arena, json_object_size(root) + 1, sizeof *order->assemblies);
	if (!order->assemblies) {
		error_no_memory(err);
		return false;
	}
	const char *key;
	json_t *file;
	json_object_foreach(root, key, file)
		if (!read_file(call, key, file, &order->assemblies[order->count++], err))
			return false;
	return (!call->arena->failed || error_no_memory(err)) &&
	       symbol_word("the project", call->captures[1], &order->label.product, err);
}

// The client prints a file's detail only if it has this. Its own spelling of the id comes first,
// since that is what --require-all looks for.
static void write_dif(struct json_writer *w, const struct assembly *assembly, const json_t *asked)
{
	static const struct {
		enum content_bit bit;
		const char *name;
	} features[] = { { HAS_LINES, "debug" },
			 { HAS_NAMES, "symtab" },
			 { HAS_UNWIND_TABLES, "unwind" } };
	const struct symbol_file *file = &assembly->listed.file;
	jw_object(w, "dif");
	jw_string(w, "debugId",
		  json_string_value(json_object_get(asked, "debug_id")) ?: file->debug_id);
	jw_string(w, "objectName", assembly->name);
	jw_string(w, "cpuName", file->arch ?: "any");
	jw_string(w, "sha1", assembly->sha1);
	jw_object(w, "data");
	jw_array(w, "features");
	for (size_t i = 0; i < COUNT_OF(features); i++)
		if (file->contents & features[i].bit)
			jw_string(w, NULL, features[i].name);
	jw_end_array(w);
	jw_end_object(w);
	jw_end_object(w);
}

// The client prints it to a terminal as it is, line by line.
static void write_detail(struct json_writer *w, const struct assembly *assembly)
{
	struct buffer text = { 0 };
	if (assembly->detail)
		text_append_printable(&text, bytes_of_string(assembly->detail));
	if (assembly->state == ASSEMBLY_FAILED)
		buffer_printf(&text, "\nthe same file is taken again %d minutes after it failed",
			      FAILURE_MINUTES);
	pack_each(warning, assembly->listed.warnings) {
		buffer_text(&text, text.size > 0 ? "\n" : "");
		text_append_printable(&text, bytes_of_string(warning));
	}
	if (text.size > 0)
		jw_text(w, "detail", buffer_bytes(&text));
	else
		jw_null(w, "detail");
	w->out->failed |= text.failed;
	buffer_deinit(&text);
}

static void write_file(struct json_writer *w, const struct assembly *assembly, const json_t *asked)
{
	// Never "created": as its first answer, the client takes that for done, and does not wait.
	static const char *const states[] = {
		[ASSEMBLY_WAITING] = "not_found", [ASSEMBLY_RUNNING] = "assembling",
		[ASSEMBLY_FAILED] = "error",	  [ASSEMBLY_PASSED_OVER] = "ok",
		[ASSEMBLY_HELD] = "ok",
	};
	enum assembly_state state = assembly->state;
	jw_object(w, NULL);
	jw_string(w, "state", states[state]);
	jw_array(w, "missingChunks");
	for (size_t i = 0; state == ASSEMBLY_WAITING && i < assembly->chunk_count; i++)
		if (assembly->chunks[i].is_missing)
			jw_string(w, NULL, assembly->chunks[i].sha1);
	jw_end_array(w);
	write_detail(w, assembly);
	if (state == ASSEMBLY_HELD || state == ASSEMBLY_PASSED_OVER)
		write_dif(w, assembly, asked);
	jw_end_object(w);
}

void post_assembly(struct call *call)
{
	json_t *root = json_body_parse(call->state, call, 0), *asked;
	struct assembly_order order;
	struct error err;
	if (!root)
		return;
	if (!read_order(call, root, &order, &err) ||
	    !assemblies_advance(call->store, &order, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = respond_json(call->response, 200);
	const struct assembly *assembly = order.assemblies;
	const char *key;
	jw_object(&w, NULL);
	json_object_foreach(root, key, asked) {
		jw_key(&w, key);
		write_file(&w, assembly++, asked);
	}
	jw_end_object(&w);
}
