#include "api/metrics/exposition.h"
#include "api/metrics/metrics.h"
#include "store/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static int64_t start_time;

__attribute__((constructor)) static void note_start(void)
{
	start_time = clock_now();
}

static void write_memory(struct buffer *out)
{
	char text[128] = "", *rest;
	int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	ssize_t size = read(fd, text, sizeof text - 1);
	close(fd);
	if (size <= 0)
		return;
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	expose_gauge(out, "process_virtual_memory_bytes", "Address space, without the workers'.",
		     page * strtoull(text, &rest, 10));
	expose_gauge(out, "process_resident_memory_bytes", "Memory, without the workers'.",
		     page * strtoull(rest, NULL, 10));
}

static void write_descriptors(struct buffer *out)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		expose_gauge(out, "process_max_fds", "The limit on descriptors.", limit.rlim_cur);
	DIR *listing = opendir("/proc/self/fd");
	if (!listing)
		return;
	uint64_t count = 0;
	for (const struct dirent *entry; (entry = readdir(listing));)
		count += entry->d_name[0] != '.';
	closedir(listing);
	expose_gauge(out, "process_open_fds", "Descriptors, connections among them.",
		     count - 1); // not the listing's own
}

// What cannot be read is left out.
void expose_process(struct buffer *out)
{
	family_seconds(family_begin(out, "process_start_time_seconds", "gauge",
				    "When the server started, in Unix time."),
		       NULL, (uint64_t)start_time * 1000);
	family_seconds(family_begin(out, "process_cpu_seconds_total", "counter",
				    "CPU time, without the workers'."),
		       NULL, (uint64_t)clock_read(CLOCK_PROCESS_CPUTIME_ID) * 1000);
	write_memory(out);
	write_descriptors(out);
}
