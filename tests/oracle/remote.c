#include "tests/oracle/remote.h"

#include "tests/oracle/fail.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

void remote_init(struct remote *remote, const char *path, pid_t server)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		fail("socket: %m");
	while (connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
		if (waitpid(server, NULL, WNOHANG) != 0)
			fail("the gdb stub ended before it listened");
		usleep(2000);
	}
	*remote = (struct remote){ .in = fdopen(fd, "r") };
	if (!remote->in)
		fail("fdopen: %m");
}

void remote_deinit(struct remote *remote)
{
	fclose(remote->in);
	buffer_deinit(&remote->reply);
}

static uint8_t next_byte(struct remote *remote)
{
	int byte = getc_unlocked(remote->in);
	if (byte == EOF)
		fail("the gdb stub hung up");
	return (uint8_t)byte;
}

// The last answer is acknowledged in the same write, which saves the stub a wake-up.
static void send_packet(struct remote *remote, const char *payload)
{
	uint8_t sum = 0;
	for (const char *at = payload; *at; at++)
		sum += (uint8_t)*at;
	char packet[128];
	int size = snprintf(packet, sizeof packet, "%s$%s#%02x",
			    remote->owes_acknowledgement ? "+" : "", payload, sum);
	if (send(fileno(remote->in), packet, (size_t)size, MSG_NOSIGNAL) != size)
		fail("cannot write to the gdb stub: %m");
}

const char *remote_ask(struct remote *remote, const char *format, ...)
{
	char payload[96];
	va_list args;
	va_start(args, format);
	vsnprintf(payload, sizeof payload, format, args);
	va_end(args);
	send_packet(remote, payload);

	remote->reply.size = 0;
	while (next_byte(remote) != '$')
		continue;
	for (uint8_t byte; (byte = next_byte(remote)) != '#';)
		buffer_byte(&remote->reply, byte);
	next_byte(remote); // a checksum, of no use on a local socket
	next_byte(remote);
	remote->owes_acknowledgement = true;
	return buffer_string(&remote->reply);
}
