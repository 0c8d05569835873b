// A worker's requests about symbol files.
#include "base/file.h"
#include "packages/order.h"
#include "store/jobs/worker_service.h"
#include "store/string_pack.h"
#include "store/symbols.h"

static void put_member(struct buffer *fields, const struct member *member)
{
	put_text(fields, member->path);
	put_text(fields, member->name);
	buffer_uleb(fields, member->offset);
	buffer_uleb(fields, member->size);
	buffer_uleb(fields, member->failure);
	put_text(fields, member->reason);
}

static bool ask_to_convert(void *service, const int fds[3], unsigned seconds, struct error *err)
{
	(void)err;
	struct letter question = { .type = MESSAGE_CONVERT,
				   .fds = { fds[0], fds[1], fds[2] },
				   .fd_count = 3 };
	struct message answer = { 0 };
	buffer_uleb(&question.fields, seconds);
	service_ask(service, &question, &answer);
	message_deinit(&answer);
	return true;
}

static bool ask_for_status(void *service, bool is_abandoned, int *status, struct error *err)
{
	(void)err;
	struct letter question = { .type = MESSAGE_CONVERTED };
	struct message answer = { 0 };
	buffer_byte(&question.fields, is_abandoned);
	service_ask(service, &question, &answer);
	*status = (int)cursor_uleb(&answer.fields);
	message_deinit(&answer);
	return true;
}

// Replies with each member's path, name, offset, size, failure and reason.
bool serve_unpack(struct service *service, struct message *request, struct letter *reply,
		  struct error *err)
{
	const char *name = take_text(&request->fields);
	const struct launcher server = { ask_to_convert, ask_for_status, service };
	struct unpack_options options = { .bundle_fd = request->fds[1], .launcher = &server };
	options.max_size = cursor_uleb(&request->fields);
	options.converter = take_text(&request->fields);
	member_list members = { 0 };
	struct bytes bundle = { 0 };
	bool ok = unpack_symbols(service->file, name, &options, &service->arena, &members, err) &&
		  file_map_fd(options.bundle_fd, &bundle, err);
	if (ok) {
		put_companions_first(&members, bundle);
		vector_each(member, &members)
			put_member(&reply->fields, member);
	}
	file_unmap(&bundle);
	vector_deinit(&members);
	return ok;
}

static void put_pack(struct buffer *fields, struct buffer *pack)
{
	put_bytes(fields, buffer_bytes(pack));
	fields->failed |= pack->failed;
	buffer_deinit(pack);
}

static void put_links(struct buffer *fields, struct symbol_links links)
{
	struct buffer pack = { 0 };
	for (size_t i = 0; i < links.count; i++)
		pack_string(&pack, links.items[i].id);
	put_pack(fields, &pack);
}

// Replies with the form, family, code id, debug id, arch, contents, keys, needs and offers.
bool serve_describe(struct service *service, struct message *request, struct letter *reply,
		    struct error *err)
{
	struct object_summary is;
	const char *name = take_text(&request->fields);
	if (!unspool_describe(service->file, name, &service->arena, &is, err) ||
	    !unspool_inspect(service->file, &service->arena, &is, err))
		return false;
	struct buffer *fields = &reply->fields, keys = { 0 };
	buffer_uleb(fields, is.form);
	put_text(fields, is.family);
	put_text(fields, is.code_id);
	put_text(fields, is.debug_id);
	put_text(fields, is.arch);
	buffer_uleb(fields, is.has_unwind_tables * HAS_UNWIND_TABLES | is.has_names * HAS_NAMES |
				    is.has_lines * HAS_LINES | is.has_inlines * HAS_INLINES);
	for (size_t i = 0; i < is.key_count; i++)
		pack_string(&keys, is.keys[i]);
	put_pack(fields, &keys);
	put_links(fields, is.needs);
	put_links(fields, is.offers);
	return true;
}

typedef VECTOR(struct bytes) file_list;

// There may be more of them than a message holds, or than a process may have open.
static bool gather_files(struct service *service, file_list *files, struct error *err)
{
	struct message batch = { 0 };
	bool ok = true;
	for (size_t count = 1; ok && count > 0; count = batch.fd_count) {
		service_ask(service, &(struct letter){ .type = MESSAGE_MORE_FILES }, &batch);
		for (size_t i = 0; ok && i < batch.fd_count; i++)
			ok = vector_push(files, (struct bytes){ 0 })
				     ? file_map_fd(batch.fds[i], vector_last(files), err)
				     : error_no_memory(err);
	}
	message_deinit(&batch);
	return ok;
}

static bool write_index(int fd, struct bytes bytes, struct buffer *fields, struct error *err)
{
	struct index *index = unspool_open_index(bytes, err);
	if (!index)
		return false;
	struct index_contents is = unspool_index_contents(index);
	buffer_uleb(fields, is.has_unwind_tables * HAS_UNWIND_TABLES | is.has_lines * HAS_LINES |
				    is.has_inlines * HAS_INLINES);
	for (size_t i = 0; unspool_index_warning(index, i); i++)
		pack_string(fields, unspool_index_warning(index, i));
	unspool_close_index(index);
	return index_file_write(fd, bytes, err);
}

// Replies with the index's contents, and then its warnings.
bool serve_index(struct service *service, struct message *request, struct letter *reply,
		 struct error *err)
{
	file_list files = { 0 };
	struct buffer bytes = { 0 };
	unsigned threads = (unsigned)cursor_uleb(&request->fields);
	bool ok = gather_files(service, &files, err) &&
		  unspool_build_index(files.items, files.count, threads, &bytes, err) &&
		  write_index(request->fds[0], buffer_bytes(&bytes), &reply->fields, err);
	vector_each(file, &files)
		file_unmap(file);
	vector_deinit(&files);
	buffer_deinit(&bytes);
	return ok;
}
