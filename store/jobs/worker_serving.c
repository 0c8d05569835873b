// A worker's requests on behalf of the clients that symbols are served to.
#include "base/file.h"
#include "store/jobs/worker_service.h"
#include "unwind/include/serving.h"

// Replies with whether the part was found, and its file's position, its offset and its size.
bool serve_choose(struct service *service, struct message *request, struct letter *reply,
		  struct error *err)
{
	(void)service;
	enum debug_part_kind kind = (enum debug_part_kind)cursor_uleb(&request->fields);
	const char *section = take_text(&request->fields);
	struct bytes files[MAX_DESCRIPTORS] = { 0 };
	struct debug_part part = { 0 };
	bool is_mapped = true;
	for (size_t i = 0; is_mapped && i < request->fd_count; i++)
		is_mapped = file_map_fd(request->fds[i], &files[i], err);
	bool is_found = is_mapped && unspool_find_debug_part(files, request->fd_count, kind,
							     section, &part, err);
	for (size_t i = 0; i < request->fd_count; i++)
		file_unmap(&files[i]);
	buffer_byte(&reply->fields, is_found);
	buffer_uleb(&reply->fields, part.file);
	buffer_uleb(&reply->fields, part.offset);
	buffer_uleb(&reply->fields, part.size);
	return is_found || (is_mapped && err->code == ERR_NOT_FOUND);
}

static bool write_if_room(struct service *service, int fd, struct bytes text, struct error *err)
{
	struct letter question = { .type = MESSAGE_ROOM };
	struct message answer = { 0 };
	buffer_uleb(&question.fields, text.size);
	service_ask(service, &question, &answer);
	message_deinit(&answer);
	return file_write_all(fd, text) || error_from_errno(err, "cannot write a Breakpad file");
}

// Replies with whether it wrote the file. If not, the index is damaged.
bool serve_write_sym(struct service *service, struct message *request, struct letter *reply,
		     struct error *err)
{
	const char *name = take_text(&request->fields);
	const struct index *index = index_cache_get(&service->indexes, request->fds[1], err);
	buffer_byte(&reply->fields, index != NULL);
	if (!index)
		return err->code == ERR_MALFORMED;
	struct bytes model = { 0 };
	struct buffer text = { 0 };
	bool ok = (request->fd_count < 3 || file_map_fd(request->fds[2], &model, err)) &&
		  unspool_write_breakpad(index, name, model, &text, err) &&
		  write_if_room(service, request->fds[0], buffer_bytes(&text), err);
	buffer_deinit(&text);
	file_unmap(&model);
	return ok;
}

// Replies with the JSON as the bulk.
bool serve_symbolicate(struct service *service, struct message *request, struct letter *reply,
		       struct error *err)
{
	struct symbol_source symbols = service_symbols(service);
	symbols.namesake = NULL;
	if (!unspool_symbolicate(request->bulk, symbols, &service->report, err))
		return false;
	*err = service->lookup_err;
	reply->bulk = buffer_bytes(&service->report);
	return err->code == ERR_NONE;
}
