#include "server/settings.h"

#include "api/api.h"
#include "base/log.h"
#include "base/options.h"
#include "server/keeping.h"
#include "store/clock.h"
#include "store/fetches.h"

#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <uv.h>

#define MAX_DEFAULT_WORKERS 16
#define MAX_WORKERS 256
#define MAX_FETCHES 100000
#define MAX_CONNECTIONS 1000000
#define MIN_REQUEST_MEMORY (8 * MIB)
#define EXTRA_THREADS 4	  // beyond the cores, since some will be waiting for the disk
#define BUCKET_THREADS 32 // and each crash waits for its upload
#define MAX_SAMPLES 1000
#define MAX_SECONDS 86400
#define MAX_QUOTA (UINT64_C(1) << 50)
#define MAX_OWN_OPTIONS 4

static struct usage program = { .command = "unspoold" }; // as a mistake's message names it

static uint64_t read_number(const char *flag, const char *text, uint64_t low, uint64_t high)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || value < low || value > high)
		usage_fail(&program, "%s takes a number from %llu to %llu, not '%s'", flag,
			   (unsigned long long)low, (unsigned long long)high, text);
	return value;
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

// Leaves no slash at its end.
static const char *read_url(const char *flag, struct bytes word, struct arena *arena)
{
	while (word.size > 0 && word.data[word.size - 1] == '/')
		word.size--;
	const char *url = arena_string(arena, word);
	if ((!bytes_start_with(word, "http://") && !bytes_start_with(word, "https://")) ||
	    strpbrk(url, "?#"))
		usage_fail(&program,
			   "%s takes a URL that begins with http:// or https://, and has no query",
			   flag);
	return url;
}

static struct upstream read_upstream(const char *flag, struct bytes word, struct arena *arena)
{
	const char *url = read_url(flag, word, arena);
	const char *authority = strchr(url, ':') + 3;
	const char *at = strrchr(authority, '@');
	if (at && memchr(authority, '/', (size_t)(at - authority))) // it may be a password's
		usage_fail(&program, "in %s, write a password's / as %%2F, and a path's @ as %%40",
			   flag);
	return (struct upstream){
		.url = url,
		.shown = at ? arena_printf(arena, "%.*s%s", (int)(authority - url), url, at + 1)
			    : url,
	};
}

// One value may hold several, with spaces between, as DEBUGINFOD_URLS does.
static void read_upstreams(struct settings *settings, string_list *values, bool is_debuginfod)
{
	struct fetch_settings *fetch = &settings->store.fetch;
	const char *flag = is_debuginfod ? "--debuginfod" : "--symbol-server";
	vector_each(value, values) {
		for (struct bytes rest = bytes_of_string(*value); rest.size > 0;) {
			struct bytes word = bytes_take_until(&rest, ' ');
			if (word.size == 0)
				continue;
			if (fetch->upstream_count == MAX_UPSTREAMS)
				usage_fail(&program, "name at most %d upstream servers",
					   MAX_UPSTREAMS);
			struct upstream *upstream = &fetch->upstreams[fetch->upstream_count++];
			*upstream = read_upstream(flag, word, &settings->arena);
			upstream->is_debuginfod = is_debuginfod;
		}
	}
	vector_deinit(values);
}

// The options that need parsing, as they were written.
struct words {
	const char *listen, *crash_size, *symbol_size, *stall, *workers, *memory, *timeout;
	const char *per_crash, *per_minute, *fetch_timeout, *fetch_memory;
	const char *public_url, *reserve, *crashes, *bytes, *versions, *keys, *groups;
	const char *connections, *request_memory, *request_disk;
	const char *keep_dumps, *keep_reports, *keep_samples, *keep_symbols;
	const char *log_format, *cache_size;
	string_list debuginfods, symbol_servers;
};

// What a command other than serving takes.
struct command_options {
	const struct usage *usage;
	const char *const *shared;
};

static int parse_some(struct command_options chosen, const struct option_spec *all, int argc,
		      char **argv)
{
	struct option_spec options[MAX_SHARED_OPTIONS + MAX_OWN_OPTIONS + 1] = { 0 };
	size_t count = 0;
	for (size_t i = 0; i < MAX_SHARED_OPTIONS && chosen.shared[i]; i++)
		for (const struct option_spec *spec = all; spec->name; spec++)
			if (strcmp(spec->name, chosen.shared[i]) == 0)
				options[count++] = *spec;
	for (size_t i = 0; i < MAX_OWN_OPTIONS && chosen.usage->options[i].name; i++)
		options[count++] = chosen.usage->options[i];
	struct usage usage = *chosen.usage;
	usage.options = options;
	program.command = usage.command;
	return options_parse(&usage, argc, argv);
}

static int read_options(struct settings *settings, struct words *words,
			struct command_options chosen, int argc, char **argv)
{
	bool version = false;
	const struct option_spec options[] = {
		{ "data", "DIR", "where everything is kept (unspool-data)", "UNSPOOL_DATA",
		  .text = &settings->store.folder },
		{ "listen", "HOST:PORT", "port 0 picks one (127.0.0.1:7878)", "UNSPOOL_LISTEN",
		  .text = &words->listen },
		{ "database", "URL", "postgresql://..., to be one node of several",
		  "UNSPOOL_DATABASE", .text = &settings->store.sharing.database },
		{ "blobs", "URL", "s3://BUCKET/PREFIX, for that store's files", "UNSPOOL_BLOBS",
		  .text = &settings->store.sharing.blobs },
		{ "s3-endpoint", "URL", "of an S3 server that is not Amazon's",
		  "UNSPOOL_S3_ENDPOINT", .text = &settings->store.sharing.s3_endpoint },
		{ "cache-size", "SIZE", "of such a node's copies of indexes (10G)",
		  "UNSPOOL_CACHE_SIZE", .text = &words->cache_size },
		{ "public-url", "URL", "where clients reach it, if behind a proxy",
		  "UNSPOOL_PUBLIC_URL", .text = &words->public_url },
		{ "no-auth", NULL, "ask for no tokens; on loopback only", "UNSPOOL_NO_AUTH",
		  .flag = &settings->no_auth },
		{ "open-submit", NULL, "take crashes without a token", "UNSPOOL_OPEN_SUBMIT",
		  .flag = &settings->open_submit },
		{ "log-format", "FORMAT", "text or json, on standard error (text)",
		  "UNSPOOL_LOG_FORMAT", .text = &words->log_format },
		{ "grouping-rules", "FILE", "rules to add to those that make signatures",
		  "UNSPOOL_GROUPING_RULES", .text = &settings->store.grouping_rules },
		{ "max-crash-size", "SIZE", "of one snapshot (4G)", "UNSPOOL_MAX_CRASH_SIZE",
		  .text = &words->crash_size },
		{ "max-symbol-size", "SIZE", "of one symbol file or archive (16G)",
		  "UNSPOOL_MAX_SYMBOL_SIZE", .text = &words->symbol_size },
		{ "disk-reserve", "SIZE", "kept free (5% of the disk, from 64M to 1G)",
		  "UNSPOOL_DISK_RESERVE", .text = &words->reserve },
		{ "keep-dumps", "AGE,SIZE", "either or both, as in 30d,50G (for ever)",
		  "UNSPOOL_KEEP_DUMPS", .text = &words->keep_dumps },
		{ "keep-reports", "AGE,SIZE", "the same; groups keep their counts (for ever)",
		  "UNSPOOL_KEEP_REPORTS", .text = &words->keep_reports },
		{ "keep-samples", "COUNT", "a group's newest crashes, which never expire (3)",
		  "UNSPOOL_KEEP_SAMPLES", .text = &words->keep_samples },
		{ "keep-symbols", "AGE", "since their last use, unless pinned (for ever)",
		  "UNSPOOL_KEEP_SYMBOLS", .text = &words->keep_symbols },
		{ "quota-crashes", "COUNT", "kept for a token in an hour, unthinned (2000000)",
		  "UNSPOOL_QUOTA_CRASHES", .text = &words->crashes },
		{ "quota-size", "SIZE", "the same, in bytes (100G)", "UNSPOOL_QUOTA_SIZE",
		  .text = &words->bytes },
		{ "quota-versions", "COUNT", "new versions for a token in an hour (5000)",
		  "UNSPOOL_QUOTA_VERSIONS", .text = &words->versions },
		{ "quota-keys", "COUNT", "the same, for annotation keys (5000)",
		  "UNSPOOL_QUOTA_KEYS", .text = &words->keys },
		{ "quota-groups", "COUNT", "the same, for groups (100000)", "UNSPOOL_QUOTA_GROUPS",
		  .text = &words->groups },
		{ "max-connections", "COUNT", "open at once; more wait their turn (16384)",
		  "UNSPOOL_MAX_CONNECTIONS", .text = &words->connections },
		{ "request-memory", "SIZE", "for all requests in flight (256M)",
		  "UNSPOOL_REQUEST_MEMORY", .text = &words->request_memory },
		{ "request-disk", "SIZE", "the same, in temporary files (32G)",
		  "UNSPOOL_REQUEST_DISK", .text = &words->request_disk },
		{ "stall-timeout", "SECONDS", "for a silent or trickling connection (60)",
		  "UNSPOOL_STALL_TIMEOUT", .text = &words->stall },
		{ "workers", "COUNT", "crashes processed at once (one a core)", "UNSPOOL_WORKERS",
		  .text = &words->workers },
		{ "worker-memory", "SIZE", "for one crash; indexing gets 4 times it (2G)",
		  "UNSPOOL_WORKER_MEMORY", .text = &words->memory },
		{ "worker-timeout", "SECONDS", "for one crash; indexing gets 30 times it (60)",
		  "UNSPOOL_WORKER_TIMEOUT", .text = &words->timeout },
		{ "debuginfod", "URL", "fetch missing symbols from it; may be repeated",
		  "UNSPOOL_DEBUGINFOD", .list = &words->debuginfods },
		{ "symbol-server", "URL", "the same, for a server with Breakpad's layout",
		  "UNSPOOL_SYMBOL_SERVER", .list = &words->symbol_servers },
		{ "fetches-per-crash", "COUNT", "modules that one crash may ask for (16)",
		  "UNSPOOL_FETCHES_PER_CRASH", .text = &words->per_crash },
		{ "fetches-per-minute", "COUNT", "modules that are asked for in a minute (60)",
		  "UNSPOOL_FETCHES_PER_MINUTE", .text = &words->per_minute },
		{ "fetch-timeout", "SECONDS", "for a silent server; a file gets 10 times it (90)",
		  "UNSPOOL_FETCH_TIMEOUT", .text = &words->fetch_timeout },
		{ "fetch-interval", "SECONDS", "before a module is asked for again (3600)",
		  "UNSPOOL_FETCH_INTERVAL", .text = &words->fetch_memory },
		{ "version", NULL, "print the version", NULL, .flag = &version },
		{ 0 },
	};
	if (chosen.usage)
		return parse_some(chosen, options, argc, argv);
	const struct usage usage = {
		.command = program.command,
		.operands = "",
		.about = "Takes crashes and symbols over HTTP, keeps them, and serves backtraces.\n"
			 "These look after its data, and each has its own --help:\n\n"
			 "  unspoold backup DIR       copy it, even while it is being served\n"
			 "  unspoold restore DIR      make a data folder from such a copy\n"
			 "  unspoold check            verify it, and rebuild what is derived\n"
			 "  unspoold migrate          move it to PostgreSQL and S3",
		.options = options,
	};
	options_parse(&usage, argc, argv);
	if (version) {
		printf("unspoold %s\n", api_version);
		exit(EXIT_DONE);
	}
	return argc;
}

static void read_fetching(struct settings *settings, struct words *words)
{
	struct fetch_settings *fetch = &settings->store.fetch;
	read_upstreams(settings, &words->debuginfods, true);
	read_upstreams(settings, &words->symbol_servers, false);
	fetch->per_crash = read_number("--fetches-per-crash", words->per_crash, 1, MAX_WISHES);
	fetch->per_minute = read_number("--fetches-per-minute", words->per_minute, 1, MAX_FETCHES);
	fetch->timeout = SECOND * (int64_t)read_number("--fetch-timeout", words->fetch_timeout, 1,
						       MAX_SECONDS);
	fetch->memory = SECOND * (int64_t)read_number("--fetch-interval", words->fetch_memory, 1,
						      30 * MAX_SECONDS);
}

static int64_t read_quota(const char *flag, const char *text)
{
	return (int64_t)read_number(flag, text, 1, MAX_QUOTA);
}

static void read_quotas(struct store_settings *store, const struct words *words)
{
	store->quota = (struct quota_settings){
		.crashes = read_quota("--quota-crashes", words->crashes),
		.bytes = (int64_t)min_u64(options_size(&program, "--quota-size", words->bytes),
					  MAX_QUOTA),
		.new_versions = read_quota("--quota-versions", words->versions),
		.new_keys = read_quota("--quota-keys", words->keys),
		.new_groups = read_quota("--quota-groups", words->groups),
	};
	store->disk_reserve = !words->reserve ? DEFAULT_RESERVE
			      : strcmp(words->reserve, "0") == 0
				      ? 0
				      : options_size(&program, "--disk-reserve", words->reserve);
}

static struct retention_settings read_retention(const struct words *words)
{
	struct retention_limit symbols =
		read_retention_limit(&program, "--keep-symbols", words->keep_symbols);
	if (symbols.size)
		usage_fail(&program, "--keep-symbols takes only an age, such as 90d");
	return (struct retention_settings){
		.dumps = read_retention_limit(&program, "--keep-dumps", words->keep_dumps),
		.reports = read_retention_limit(&program, "--keep-reports", words->keep_reports),
		.samples =
			(int64_t)read_number("--keep-samples", words->keep_samples, 0, MAX_SAMPLES),
		.symbols_age = symbols.age,
	};
}

// No message repeats the database's URL, which may hold a password.
static void read_sharing(struct sharing_settings *sharing, const struct words *words)
{
	struct bytes database = bytes_of_string(sharing->database ?: "");
	if (sharing->database && !bytes_start_with(database, "postgresql://") &&
	    !bytes_start_with(database, "postgres://"))
		usage_fail(&program, "--database takes postgresql://USER@HOST:PORT/NAME");
	if (!sharing->database != !sharing->blobs)
		usage_fail(&program, "--database and --blobs go together, as nodes share both");
	if (sharing->s3_endpoint && !sharing->blobs)
		usage_fail(&program, "--s3-endpoint is of use only with --blobs");
	sharing->cache_size = options_size(&program, "--cache-size", words->cache_size);
}

static void read_serving(struct settings *settings, const struct words *words)
{
	settings->stall_timeout =
		SECOND * read_number("--stall-timeout", words->stall, 1, MAX_SECONDS);
	settings->max_connections =
		read_number("--max-connections", words->connections, 1, MAX_CONNECTIONS);
	settings->request_disk = options_size(&program, "--request-disk", words->request_disk);
	settings->request_memory =
		options_size(&program, "--request-memory", words->request_memory);
	if (settings->request_memory < MIN_REQUEST_MEMORY)
		usage_fail(&program, "--request-memory must be at least 8M");
	settings->threads = settings->store.workers + EXTRA_THREADS +
			    (settings->store.sharing.blobs ? BUCKET_THREADS : 0);
}

// It goes into JSON and headers as it is, and a DSN has its key where a user's name would be.
static const char *read_public_url(const char *text, struct arena *arena)
{
	const char *url = read_url("--public-url", bytes_of_string(text), arena);
	for (const char *at = url; *at; at++)
		if (!isalnum((uint8_t)*at) && !strchr("-._~:/[]%", *at))
			usage_fail(&program, "--public-url takes a plain URL, such as "
					     "https://crashes.example.com");
	return url;
}

static enum log_format read_log_format(const char *text)
{
	if (strcmp(text, "text") != 0 && strcmp(text, "json") != 0)
		usage_fail(&program, "--log-format takes text or json, not '%s'", text);
	return strcmp(text, "json") == 0 ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT;
}

void settings_deinit(struct settings *settings)
{
	arena_deinit(&settings->arena);
}

void settings_read(struct settings *settings, int argc, char **argv)
{
	settings_read_some(settings, NULL, NULL, argc, argv);
}

int settings_read_some(struct settings *settings, const struct usage *usage,
		       const char *const shared[MAX_SHARED_OPTIONS], int argc, char **argv)
{
	*settings = (struct settings){ .store.folder = "unspool-data" };
	struct words words = {
		.listen = "127.0.0.1:7878",
		.crash_size = "4G",
		.symbol_size = "16G",
		.stall = "60",
		.connections = "16384",
		.request_memory = "256M",
		.request_disk = "32G",
		.memory = "2G",
		.timeout = "60",
		.per_crash = "16",
		.per_minute = "60",
		.fetch_timeout = "90",
		.fetch_memory = "3600",
		.crashes = "2000000",
		.bytes = "100G",
		.versions = "5000",
		.keys = "5000",
		.groups = "100000",
		.keep_samples = "3",
		.log_format = "text",
		.cache_size = "10G",
	};
	int operand = read_options(settings, &words, (struct command_options){ usage, shared },
				   argc, argv);
	log_set_format(read_log_format(words.log_format));

	struct store_settings *store = &settings->store;
	store->max_crash_size = options_size(&program, "--max-crash-size", words.crash_size);
	store->worker_memory = options_size(&program, "--worker-memory", words.memory);
	store->worker_timeout =
		SECOND * (int64_t)read_number("--worker-timeout", words.timeout, 1, MAX_SECONDS);
	store->workers = words.workers ? read_number("--workers", words.workers, 1, MAX_WORKERS)
				       : min_u64(uv_available_parallelism(), MAX_DEFAULT_WORKERS);
	store->max_symbol_size = options_size(&program, "--max-symbol-size", words.symbol_size);
	read_sharing(&store->sharing, &words);
	read_serving(settings, &words);
	read_quotas(store, &words);
	read_fetching(settings, &words);
	store->retention = read_retention(&words);
	if (words.public_url)
		settings->public_url = read_public_url(words.public_url, &settings->arena);
	store->public_url = settings->public_url;
	if (usage) // no other command listens
		return operand;
	read_address(words.listen, &settings->address);
	if (settings->no_auth && !is_loopback_address(&settings->address))
		usage_fail(&program,
			   "--no-auth works only on loopback, and %s is not; to take "
			   "crashes without a token, use --open-submit",
			   words.listen);
	return operand;
}
