#include "store/jobs/worker_remarks.h"

#include "base/log.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_REMARKS_SIZE (16 * KIB)
#define MAX_REMARKS 100

bool remarks_open(int ends[2])
{
	return pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
}

void remarks_log(int fd, pid_t worker)
{
	uint8_t room[MAX_REMARKS_SIZE];
	ssize_t size = read(fd, room, sizeof room);
	close(fd);
	struct bytes rest = { room, size > 0 ? (size_t)size : 0 };
	for (int count = 0; rest.size > 0 && count < MAX_REMARKS; count++) {
		struct bytes line = bytes_take_until(&rest, '\n');
		if (line.size > 0)
			log_warning("worker %d said: %.*s", worker, (int)line.size, line.data);
	}
}
