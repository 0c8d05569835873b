#include "store/jobs/worker_main.h"

#include "base/file.h"
#include "base/options.h"
#include "store/clock.h"
#include "store/jobs/channel.h"
#include "store/jobs/index_file.h"
#include "store/string_pack.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define KEPT_REPORT_CAPACITY MIB

struct service {
	struct channel channel;
	struct unspool *processor;
	struct index_cache indexes;
	struct buffer report;

	// For one request.
	struct arena arena;
	struct bytes files[MAX_DESCRIPTORS];
	struct error lookup_err;
};

// Without the server there is nothing left to do.
static void require(enum channel_status status)
{
	if (status != CHANNEL_OK)
		_exit(status == CHANNEL_BROKEN ? EXIT_DONE : EXIT_FAILED);
}

// Replies with code id, debug id, arch, the three flags, and the keys.
static bool describe(struct service *service, struct message *request, struct letter *reply,
		     struct error *err)
{
	struct object_summary summary;
	const char *name = take_text(&request->fields);
	if (!unspool_describe(service->files[0], name, &service->arena, &summary, err))
		return false;
	put_text(&reply->fields, summary.code_id);
	put_text(&reply->fields, summary.debug_id);
	put_text(&reply->fields, summary.arch);
	buffer_byte(&reply->fields, summary.has_unwind_tables);
	buffer_byte(&reply->fields, summary.has_names);
	buffer_byte(&reply->fields, summary.has_lines);
	for (size_t i = 0; i < summary.key_count; i++)
		pack_string(&reply->fields, summary.keys[i]);
	return true;
}

// Replies with the index's warnings.
static bool build_index(struct service *service, struct message *request, struct letter *reply,
			struct error *err)
{
	struct buffer bytes = { 0 };
	struct index *index = NULL;
	unsigned threads = (unsigned)cursor_uleb(&request->fields);
	if (unspool_build_index(service->files + 1, request->fd_count - 1, threads, &bytes, err))
		index = unspool_open_index(buffer_bytes(&bytes), err);
	bool ok = index && index_file_write(request->fds[0], buffer_bytes(&bytes), err);
	for (size_t i = 0; ok && unspool_index_warning(index, i); i++)
		pack_string(&reply->fields, unspool_index_warning(index, i));
	if (index)
		unspool_close_index(index);
	buffer_deinit(&bytes);
	return ok;
}

static size_t find_indexes(void *context, const struct symbol_query *query,
			   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	struct service *service = context;
	struct letter letter = { .type = MESSAGE_FIND, .bulk = bytes_of_string(query->key) };
	struct message answer = { 0 };
	require(channel_send(&service->channel, &letter));
	require(channel_receive(&service->channel, &answer));
	size_t count = 0;
	for (size_t i = 0; i < answer.fd_count && count < UNSPOOL_MAX_CANDIDATES; i++) {
		struct error err;
		candidates[count] = index_cache_get(&service->indexes, answer.fds[i], &err);
		if (candidates[count]) {
			count++;
		} else if (err.code == ERR_MALFORMED) {
			letter = (struct letter){ .type = MESSAGE_DAMAGED };
			buffer_uleb(&letter.fields, i);
			require(channel_send(&service->channel, &letter));
		} else {
			service->lookup_err = err;
		}
	}
	message_deinit(&answer);
	return count;
}

static size_t count_strings(struct bytes pack)
{
	size_t count = 0;
	for (struct cursor c = cursor_over(pack, false); cursor_more(&c); cursor_string(&c))
		count++;
	return count;
}

static bool read_crash_input(struct cursor *fields, struct arena *arena, struct crash_input *input)
{
	input->received = (int64_t)cursor_uleb(fields);
	input->max_size = cursor_uleb(fields);
	struct bytes pairs = take_bytes(fields), lines = take_bytes(fields);
	input->annotation_count = count_strings(pairs) / 2;
	input->warning_count = count_strings(lines);
	struct annotation *annotations =
		arena_array(arena, input->annotation_count, sizeof *annotations);
	const char **warnings = arena_array(arena, input->warning_count, sizeof *warnings);
	if (!annotations || !warnings)
		return false;
	struct cursor c = cursor_over(pairs, false);
	for (size_t i = 0; i < input->annotation_count; i++) {
		annotations[i].key = cursor_string(&c);
		annotations[i].value = cursor_string(&c);
	}
	c = cursor_over(lines, false);
	for (size_t i = 0; i < input->warning_count; i++)
		warnings[i] = cursor_string(&c);
	input->annotations = annotations;
	input->warnings = warnings;
	return true;
}

// Replies with the summary, and the report's members as the bulk.
static bool process(struct service *service, struct message *request, struct letter *reply,
		    struct error *err)
{
	struct crash_input input = {
		.snapshot = request->fd_count > 0 ? service->files[0] : request->bulk,
		.scratch_fd = WORKER_SCRATCH_FD,
		.symbols = { find_indexes, service },
	};
	service->processor = service->processor ?: unspool_create();
	if (!service->processor || !read_crash_input(&request->fields, &service->arena, &input))
		return error_no_memory(err);
	struct json_writer writer = { .out = &service->report };
	struct crash_summary summary;
	if (!unspool_process(service->processor, &input, &writer, &summary, err))
		return false;
	if (service->report.failed)
		return error_no_memory(err);
	if (service->lookup_err.code) {
		*err = service->lookup_err;
		return false;
	}
	buffer_sleb(&reply->fields, summary.crashed_at);
	buffer_byte(&reply->fields, summary.is_damaged);
	put_text(&reply->fields, summary.signature);
	put_text(&reply->fields, summary.product);
	put_text(&reply->fields, summary.version);
	put_text(&reply->fields, summary.install_id);
	put_text(&reply->fields, summary.report_id);
	reply->bulk = buffer_bytes(&service->report);
	return true;
}

static bool perform(struct service *service, struct message *request, struct letter *reply,
		    struct error *err)
{
	for (size_t i = 0; i < request->fd_count; i++)
		if (!file_map_fd(request->fds[i], &service->files[i], err))
			return false;
	if (request->type == MESSAGE_DESCRIBE)
		return describe(service, request, reply, err);
	if (request->type == MESSAGE_INDEX)
		return build_index(service, request, reply, err);
	return process(service, request, reply, err);
}

static void serve(struct service *service, struct message *request)
{
	struct letter reply = { .type = MESSAGE_DONE };
	struct error err;
	if (!perform(service, request, &reply, &err)) {
		buffer_deinit(&reply.fields);
		reply = (struct letter){ .type = MESSAGE_FAILED };
		buffer_uleb(&reply.fields, err.code);
		put_text(&reply.fields, err.message);
	}
	require(channel_send(&service->channel, &reply));

	for (size_t i = 0; i < request->fd_count; i++)
		file_unmap(&service->files[i]);
	if (lseek(WORKER_SCRATCH_FD, 0, SEEK_CUR) != 0 &&
	    (lseek(WORKER_SCRATCH_FD, 0, SEEK_SET) != 0 || ftruncate(WORKER_SCRATCH_FD, 0) != 0))
		_exit(EXIT_FAILED); // the next crash must not see this one's memory
	arena_deinit(&service->arena);
	index_cache_trim(&service->indexes);
	if (service->report.capacity > KEPT_REPORT_CAPACITY)
		buffer_deinit(&service->report);
	service->report.size = 0;
	service->lookup_err.code = ERR_NONE;
}

static uint64_t data_in_use(void)
{
	char line[128] = "";
	FILE *status = fopen("/proc/self/status", "re");
	if (!status)
		return 0;
	while (fgets(line, sizeof line, status) && strncmp(line, "VmData:", 7) != 0)
		continue;
	fclose(status);
	return strtoull(line + 7, NULL, 10) * KIB;
}

// RLIMIT_DATA leaves out mapped files, which cost no more than page cache. It is counted from what
// is in use now, because a sanitizer starts with terabytes.
static void confine(uint64_t memory)
{
	rlim_t data = add_saturating(data_in_use(), memory);
	setrlimit(RLIMIT_DATA, &(struct rlimit){ data, data });
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	prctl(PR_SET_NAME, "unspool-worker");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	// A terminal or a service manager signals the whole group, but the server has yet to drain.
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
}

void worker_main(const char *memory_limit)
{
	confine(strtoull(memory_limit, NULL, 10));
	struct service service = {
		.channel = { .fd = WORKER_CHANNEL_FD,
			     .cancel_fd = -1,
			     .deadline = NEVER,
			     .max_size = GIB },
	};
	for (struct message request = { 0 };; message_deinit(&request)) {
		require(channel_receive(&service.channel, &request));
		serve(&service, &request);
	}
}
