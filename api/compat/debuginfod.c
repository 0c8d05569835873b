// The debuginfod protocol, by which gdb and elfutils fetch the files of a build id.
#include "api/compat/compat.h"
#include "base/text.h"
#include "store/jobs/debug_download.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_SHOWN_NAME_SIZE 512 // encoded, it still fits a proxy's buffer for headers

static void release_download(void *download)
{
	debug_download_deinit(download);
}

// As for elfutils' server, what is no positive number is no limit.
static uint64_t size_limit(const struct call *call)
{
	long long limit =
		strtoll(request_header(call->request, "X-DEBUGINFOD-MAXSIZE") ?: "", NULL, 10);
	return limit > 0 ? (uint64_t)limit : UINT64_MAX;
}

static void answer_download(struct call *call)
{
	struct debug_download *download = call->state;
	struct response *response = call->response;
	if (download->size > size_limit(call)) {
		respond_problem(response, 406,
				"this is %" PRIu64 " bytes, which is more than DEBUGINFOD_MAXSIZE",
				download->size);
		return;
	}
	struct bytes name = utf8_prefix(bytes_of_string(download->name), MAX_SHOWN_NAME_SIZE);
	response_header(response, "X-DEBUGINFOD-SIZE", "%" PRIu64, download->size);
	response_header(response, "X-DEBUGINFOD-FILE", "%s",
			percent_encode(call->arena, name, "/!+"));
	download->file.file_size = download->size;
	respond_file(response, "application/octet-stream", &download->file);
	response->file_start = download->offset;
}

static void start_download(struct call *call, enum debug_part_kind kind)
{
	struct debug_download *download = call_make_state(call, sizeof *download, release_download);
	if (!download)
		return;
	download->build_id = call->captures[0];
	download->kind = kind;
	download->section = call->captures[1];
	debug_download_start(call->store, download, call_await(call, answer_download));
}

void get_debuginfo(struct call *call)
{
	start_download(call, DEBUG_PART_DEBUGINFO);
}

void get_executable(struct call *call)
{
	start_download(call, DEBUG_PART_EXECUTABLE);
}

void get_section(struct call *call)
{
	start_download(call, DEBUG_PART_SECTION);
}
