#include "server/readiness.h"

#include "base/log.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// See sd_notify(3).
void readiness_announce(void)
{
	static const char message[] = "READY=1";
	const char *name = getenv("NOTIFY_SOCKET") ?: "";
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t size = strlen(name);
	if (size == 0 || size >= sizeof address.sun_path)
		return;
	memcpy(address.sun_path, name, size);
	if (name[0] == '@') // in the abstract namespace
		address.sun_path[0] = 0;
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 ||
	    sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
		   (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size)) < 0)
		log_warning("cannot tell systemd that it is ready: %s", strerrordesc_np(errno));
	if (fd >= 0)
		close(fd);
}
