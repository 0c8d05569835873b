// Preloaded into a server that can only listen everywhere, to keep it on loopback.
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int bind(int fd, __CONST_SOCKADDR_ARG any, socklen_t size)
{
	union {
		struct sockaddr plain;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address;
	if (size > sizeof address)
		return (int)syscall(SYS_bind, fd, any, size);
	__builtin_memcpy(&address, any.__sockaddr__, size);
	if (address.plain.sa_family == AF_INET)
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (address.plain.sa_family == AF_INET6)
		address.v6.sin6_addr =
			(struct in6_addr){ .s6_addr = { [10] = 255, 255, 127, 0, 0, 1 } };
	return (int)syscall(SYS_bind, fd, &address, size);
}
