#include "store/jobs/worker_main.h"

#include "base/file.h"
#include "base/options.h"
#include "store/clock.h"
#include "store/jobs/worker_service.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define KEPT_REPORT_CAPACITY (2 * WINDOW_PANE_SIZE)

static void require(enum channel_status status)
{
	if (status != CHANNEL_OK)
		_exit(status == CHANNEL_BROKEN ? EXIT_DONE : EXIT_FAILED);
}

void service_send(struct service *service, struct letter *letter)
{
	require(channel_send(&service->channel, letter));
}

void service_ask(struct service *service, struct letter *question, struct message *answer)
{
	service_send(service, question);
	require(channel_receive(&service->channel, answer));
}

static bool perform(struct service *service, struct message *request, struct letter *reply,
		    struct error *err)
{
	static request_handler *const handlers[] = {
		[MESSAGE_UNPACK] = serve_unpack,
		[MESSAGE_DESCRIBE] = serve_describe,
		[MESSAGE_INDEX] = serve_index,
		[MESSAGE_PROCESS] = serve_process,
		[MESSAGE_CHOOSE] = serve_choose,
		[MESSAGE_WRITE_SYM] = serve_write_sym,
		[MESSAGE_SYMBOLICATE] = serve_symbolicate,
	};
	if (request->type >= COUNT_OF(handlers))
		_exit(EXIT_FAILED);
	return (request->fd_count == 0 || file_map_fd(request->fds[0], &service->file, err)) &&
	       handlers[request->type](service, request, reply, err);
}

static void recycle(struct buffer *buffer)
{
	if (buffer->capacity > KEPT_REPORT_CAPACITY || buffer->failed)
		buffer_deinit(buffer);
	buffer->size = 0;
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
	service_send(service, &reply);

	file_unmap(&service->file);
	if (lseek(WORKER_SCRATCH_FD, 0, SEEK_CUR) != 0 &&
	    (lseek(WORKER_SCRATCH_FD, 0, SEEK_SET) != 0 || ftruncate(WORKER_SCRATCH_FD, 0) != 0))
		_exit(EXIT_FAILED); // the next crash must not see this one's memory
	arena_deinit(&service->arena);
	if (index_cache_trim(&service->indexes))
		memo_clear(&service->memo);
	recycle(&service->report);
	recycle(&service->packed_report);
	service->lookup_err.code = ERR_NONE;
}

// The server has checked them, so only memory can be lacking.
static void adopt_rules(struct service *service, struct bytes text)
{
	service->rules = unspool_parse_rules(text, "", &(struct error){ 0 });
	if (!service->rules)
		_exit(EXIT_FAILED);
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
	// It means that a mapped index has been cut short, which is nothing for a sanitizer to
	// report.
	signal(SIGBUS, SIG_DFL);
}

void worker_main(const char *memory_limit)
{
	confine(strtoull(memory_limit, NULL, 10));
	struct service service = {
		.channel = { .fd = WORKER_CHANNEL_FD,
			     .cancel_fd = -1,
			     .deadline = NEVER,
			     .max_size = GIB,
			     .window = window_map(WORKER_WINDOW_FD),
			     .is_workers_end = true },
	};
	if (!service.channel.window || close(WORKER_WINDOW_FD) != 0)
		_exit(EXIT_FAILED);
	for (struct message request = { 0 };; message_deinit(&request)) {
		require(channel_receive(&service.channel, &request));
		if (request.type == MESSAGE_RULES)
			adopt_rules(&service, request.bulk);
		else
			serve(&service, &request);
	}
}
