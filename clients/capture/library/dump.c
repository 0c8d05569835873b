#include "clients/capture/library/dump.h"

#include "clients/capture/library/libc.h"
#include "clients/capture/library/own_memory.h"
#include "clients/capture/library/sender.h"
#include "clients/capture/library/settings.h"
#include "clients/capture/machine.h"
#include "clients/capture/numerals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define AUXV_TYPES 64

static struct stat standard_error;

void dump_prepare(void)
{
	fstat(STDERR_FILENO, &standard_error);
}

// A daemon closes standard error, and the number may be its database's by now.
static void complain(const char *folder, int error)
{
	struct stat now;
	if (fstat(STDERR_FILENO, &now) != 0 || now.st_dev != standard_error.st_dev ||
	    now.st_ino != standard_error.st_ino)
		return;
	char text[PATH_MAX + 128];
	char *end = stpcpy(stpcpy(text, "unspool: cannot write a dump in "), folder);
	end = stpcpy(numeral_put(stpcpy(end, " (errno "), (uint64_t)error, 10, 1), ")\n");
	(void)!write(STDERR_FILENO, text, (size_t)(end - text));
}

struct mapped_file {
	struct bytes contents;
	size_t capacity;
};

// As much as there is memory for.
static struct mapped_file read_whole(const char *path)
{
	size_t size = 0, capacity = 64 * KIB;
	uint8_t *data =
		mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (data == MAP_FAILED)
		return (struct mapped_file){ 0 };
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	for (ssize_t more; (more = read(fd, data + size, capacity - size)) > 0;) {
		size += (size_t)more;
		if (size < capacity)
			continue;
		uint8_t *larger = mremap(data, capacity, 2 * capacity, MREMAP_MAYMOVE);
		if (larger == MAP_FAILED)
			break;
		data = larger;
		capacity *= 2;
	}
	close(fd);
	return (struct mapped_file){ { data, size }, capacity };
}

// From libc, as /proc/self/auxv is shut to a process that has changed its user.
static struct bytes gather_auxv(unsigned long pairs[AUXV_TYPES][2])
{
	size_t count = 0;
	for (unsigned long type = 1; type < AUXV_TYPES; type++) {
		pairs[count][0] = type;
		pairs[count][1] = getauxval(type);
		count += pairs[count][1] != 0;
	}
	pairs[count][0] = pairs[count][1] = AT_NULL;
	return (struct bytes){ (const uint8_t *)pairs, (count + 1) * sizeof *pairs };
}

// /dev/urandom answers even early in a boot, when getrandom would make us wait.
static void make_report_id(uint8_t id[16], uint32_t pid)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	uint32_t failing_that[] = { (uint32_t)now.tv_nsec, (uint32_t)now.tv_sec, pid,
				    (uint32_t)kernel_milliseconds() };
	if (machine_read_file("/dev/urandom", id, 16).size != 16)
		memcpy(id, failing_that, 16);
	id[6] = (id[6] & 0x0f) | 0x40; // a UUID of version 4
	id[8] = (id[8] & 0x3f) | 0x80;
}

void dump_write(const struct crash *crash)
{
	struct capture_annotation annotations[SETTINGS_MAX_ANNOTATIONS];
	unsigned long auxv[AUXV_TYPES][2];
	const siginfo_t *info = crash->roll.cause.info;
	struct mapped_file maps = read_whole("/proc/self/maps");
	struct capture_process process = {
		.cpu = capture_cpu_of_host(),
		.pid = crash->pid,
		.uptime_ms = capture_uptime_ms(crash->pid),
		.ran_here = true,
		.signal = { crash->roll.cause.number, info->si_code,
			    info->si_code > 0 ? (uintptr_t)info->si_addr : 0 },
		.threads = crash->roll.threads,
		.thread_count = crash->roll.count,
		.crashing_thread = crash->roll.culprit,
		.maps = maps.contents,
		.auxv = gather_auxv(auxv),
		.memory = { .read = own_memory_read },
		.annotations = annotations,
		.annotation_count = settings_read_annotations(annotations),
	};
	make_report_id(process.report_id, crash->pid);
	struct settings settings = settings_read();
	char name[SPOOL_NAME_SIZE];
	if (spool_write(&settings.spool, &process, name))
		sender_start(settings.sender, settings.spool.folder, name);
	else
		complain(settings.spool.folder, errno);
	munmap((void *)maps.contents.data, maps.capacity); // after vfork, the parent would keep it
}
