#include "server/settings.h"

#include "api/api.h"
#include "base/options.h"
#include "store/clock.h"

#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <uv.h>

#define MAX_DEFAULT_WORKERS 16
#define MAX_WORKERS 256
#define MAX_SECONDS 86400

static const struct usage program = { .command = "unspoold" };

static uint64_t read_number(const char *flag, const char *text, uint64_t low, uint64_t high)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || value < low || value > high)
		usage_fail(&program, "%s takes a number from %llu to %llu, not '%s'", flag,
			   (unsigned long long)low, (unsigned long long)high, text);
	return value;
}

static uint64_t read_size(const char *flag, const char *text)
{
	return options_size(&program, flag, text);
}

static void read_address(const char *text, struct sockaddr_storage *address)
{
	const char *colon = strrchr(text, ':');
	if (!colon || colon == text)
		usage_fail(&program, "--listen takes HOST:PORT, such as 127.0.0.1:7878, not '%s'",
			   text);
	read_number("the port of --listen", colon + 1, 0, UINT16_MAX);
	int brackets = text[0] == '[' && colon[-1] == ']';
	char host[NI_MAXHOST];
	snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
	struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	int failure = getaddrinfo(host, colon + 1, &hints, &found);
	if (failure)
		usage_fail(&program, "cannot listen on '%s': %s", host, gai_strerror(failure));
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
}

static bool is_loopback_address(const struct sockaddr_storage *address)
{
	if (address->ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
	       IN_LOOPBACKNET;
}

// The options that need parsing, as they were written.
struct words {
	const char *listen, *crash_size, *symbol_size, *stall, *workers, *memory, *timeout;
};

static void read_options(struct settings *settings, struct words *words, int argc, char **argv)
{
	bool version = false;
	const struct option_spec options[] = {
		{ "data", "DIR", "where everything is kept (unspool-data)", "UNSPOOL_DATA",
		  .text = &settings->store.folder },
		{ "listen", "HOST:PORT", "port 0 picks one (127.0.0.1:7878)", "UNSPOOL_LISTEN",
		  .text = &words->listen },
		{ "no-auth", NULL, "ask for no tokens; on loopback only", "UNSPOOL_NO_AUTH",
		  .flag = &settings->no_auth },
		{ "open-submit", NULL, "take crashes without a token", "UNSPOOL_OPEN_SUBMIT",
		  .flag = &settings->open_submit },
		{ "max-crash-size", "SIZE", "of one snapshot (4G)", "UNSPOOL_MAX_CRASH_SIZE",
		  .text = &words->crash_size },
		{ "max-symbol-size", "SIZE", "of one symbol file (16G)", "UNSPOOL_MAX_SYMBOL_SIZE",
		  .text = &words->symbol_size },
		{ "stall-timeout", "SECONDS", "for a silent connection (60)",
		  "UNSPOOL_STALL_TIMEOUT", .text = &words->stall },
		{ "workers", "COUNT", "crashes processed at once (one a core)", "UNSPOOL_WORKERS",
		  .text = &words->workers },
		{ "worker-memory", "SIZE", "for one crash; indexing gets 4 times it (2G)",
		  "UNSPOOL_WORKER_MEMORY", .text = &words->memory },
		{ "worker-timeout", "SECONDS", "for one crash; indexing gets 30 times it (60)",
		  "UNSPOOL_WORKER_TIMEOUT", .text = &words->timeout },
		{ "version", NULL, "print the version", NULL, .flag = &version },
		{ 0 },
	};
	const struct usage usage = {
		.command = program.command,
		.operands = "",
		.about = "Takes crashes and symbols over HTTP, keeps them, and serves backtraces.",
		.options = options,
	};
	options_parse(&usage, argc, argv);
	if (version) {
		printf("unspoold %s\n", api_version);
		exit(EXIT_DONE);
	}
}

void settings_read(struct settings *settings, int argc, char **argv)
{
	*settings = (struct settings){ .store.folder = "unspool-data" };
	struct words words = {
		.listen = "127.0.0.1:7878",
		.crash_size = "4G",
		.symbol_size = "16G",
		.stall = "60",
		.memory = "2G",
		.timeout = "60",
	};
	read_options(settings, &words, argc, argv);

	struct store_settings *store = &settings->store;
	store->max_crash_size = read_size("--max-crash-size", words.crash_size);
	store->worker_memory = read_size("--worker-memory", words.memory);
	store->worker_timeout =
		SECOND * (int64_t)read_number("--worker-timeout", words.timeout, 1, MAX_SECONDS);
	store->workers = words.workers ? read_number("--workers", words.workers, 1, MAX_WORKERS)
				       : min_u64(uv_available_parallelism(), MAX_DEFAULT_WORKERS);
	settings->max_symbol_size = read_size("--max-symbol-size", words.symbol_size);
	settings->stall_timeout =
		SECOND * read_number("--stall-timeout", words.stall, 1, MAX_SECONDS);
	read_address(words.listen, &settings->address);
	if (settings->no_auth && !is_loopback_address(&settings->address))
		usage_fail(&program,
			   "--no-auth works only on loopback, and %s is not; to take "
			   "crashes without a token, use --open-submit",
			   words.listen);
}
