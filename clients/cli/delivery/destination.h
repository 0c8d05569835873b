// Where `run` and `capture` put their dumps: in a file, a folder or a spool, and from there on the
// server if one is named. A dump is always on disk before it is sent. For one thread at a time.
#pragma once

#include "clients/capture/spool.h"
#include "clients/cli/delivery/courier.h"

struct destination {
	const char *output; // a file or a folder; NULL for the current folder
	const char *spool, *spool_dumps, *spool_bytes;
	string_list annotations, attachments;
	bool no_submit;
	struct remote remote;

	struct spool limits;
	size_t written;
	struct courier courier;
};

// clang-format off
#define DESTINATION_OPTIONS(d) \
	{ "output", "FILE", "where the minidump goes: a file, or a folder (default: this one)", \
	  .text = &(d)->output }, \
	{ "spool", "DIR", "put it in this spool instead, until it has been sent", \
	  .text = &(d)->spool }, \
	{ "spool-dumps", "N", "the most dumps in the spool (default: 32)", "UNSPOOL_MAX_DUMPS", \
	  .text = &(d)->spool_dumps }, \
	{ "spool-bytes", "SIZE", "the most bytes that they take (default: 64M)", \
	  "UNSPOOL_MAX_BYTES", .text = &(d)->spool_bytes }, \
	{ "annotate", "KEY=VALUE", "record this in the minidump; may be repeated", \
	  .list = &(d)->annotations }, \
	{ "attach", "FILE", "a perf map or a jitdump to take names from; may be repeated", \
	  .list = &(d)->attachments }, \
	{ "server", "URL", "also send it to this server", "UNSPOOL_URL", \
	  .text = &(d)->remote.server }, \
	{ "token", "TOKEN", "the token to show it", "UNSPOOL_TOKEN", .text = &(d)->remote.token }, \
	{ "no-submit", NULL, "send nothing, though a server is set", .flag = &(d)->no_submit }, \
	{ "json", NULL, "print one line of JSON for each minidump", .flag = &(d)->remote.json }
// clang-format on

// Call it once the options are parsed. It exits if they make no sense.
void destination_init(struct destination *d, const struct usage *usage, bool owns_stdout);
// Calls off whatever the courier has yet to send.
void destination_deinit(struct destination *d);

// Whether a dump could be written now.
bool destination_check(const struct destination *d, struct error *err);

// Gives the process its annotations, and a report id if it has none, and writes its dump. The
// notice has the program's name already, and gets the rest.
void destination_write(struct destination *d, struct capture_process process,
		       struct notice *notice);
// Tells the user, and hands the dump, if there is one, to the courier. It does not wait for that.
void destination_announce(struct destination *d, const struct notice *notice);
