#include "store/jobs/worker_main.h"

#include "base/child.h"
#include "base/file.h"
#include "base/log.h"
#include "base/options.h"
#include "base/shortage.h"
#include "packages/converter.h"
#include "store/clock.h"
#include "store/jobs/sandbox.h"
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
	bool ok = perform(service, request, &reply, &err);
	if (shortage_in_process()) // after which the server ends this process
		ok = error_no_memory(&err);
	if (!ok) {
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
static void confine(const char *memory)
{
	rlim_t data = add_saturating(data_in_use(), strtoull(memory, NULL, 10));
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

static _Noreturn void work(bool unpacks)
{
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
	struct error err;
	if (!sandbox_enter(unpacks, &err)) {
		fprintf(stderr, "it will read nothing outside a sandbox: %s\n", err.message);
		_exit(EXIT_FAILED);
	}
	for (struct message request = { 0 };; message_deinit(&request)) {
		require(channel_receive(&service.channel, &request));
		if (request.type == MESSAGE_RULES)
			adopt_rules(&service, request.bulk);
		else
			serve(&service, &request);
	}
}

static _Noreturn void become_converter(const char *seconds, const char *program)
{
	const char *const argv[] = { program, CONVERTER_ARGUMENTS, NULL };
	setpgid(0, 0); // so that the server can end whatever it starts
	signal(SIGALRM, SIG_DFL);
	alarm((unsigned)strtoul(seconds, NULL, 10));
	struct error err;
	if (sandbox_enter_for_program(program, &err) &&
	    execve(program, (char *const *)argv, (char *const[]){ NULL }) != 0)
		error_from_errno(&err, "%s", program);
	dprintf(STDERR_FILENO, "%s\n", err.message);
	_exit(CHILD_CANNOT_RUN);
}

void worker_main(int argc, char **argv)
{
	bool unpacks = argc == 3 && strcmp(argv[1], UNPACKER_ARGUMENT) == 0;
	bool converts = argc == 5 && strcmp(argv[1], CONVERTER_ARGUMENT) == 0;
	if (!unpacks && !converts && !(argc == 3 && strcmp(argv[1], WORKER_ARGUMENT) == 0))
		return;
	if (unpacks)
		unpack_preload();
	confine(argv[2]);
	if (converts)
		become_converter(argv[3], argv[4]);
	work(unpacks);
}

void worker_log_containment(void)
{
	struct arena arena = { 0 };
	if (!sandbox_has_seccomp())
		log_warning(
			"this kernel or container offers no seccomp, so a worker that a file has "
			"subverted could reach the network and this user's files");
	else if (!sandbox_has_landlock() && find_converter(&arena))
		log_warning(
			"this kernel or container offers no Landlock, so dump_syms can read this "
			"user's files; take it off the PATH, and convert files before uploading "
			"them");
	arena_deinit(&arena);
}
