// The server, as the commands see it: JSON comes back, or the user has been told why not.
// For the main thread only, but for remote_try.
#pragma once

#include "base/http_client.h"
#include "base/options.h"
#include "base/parallel.h"

#include <jansson.h>
#include <stdatomic.h>

#define DEFAULT_SERVER "http://127.0.0.1:7878"
#define DEFAULT_JOBS "8" // requests at once, for commands that make many
#define CRASHES_ROUTE "/api/v1/crashes"

struct remote {
	const char *server, *token;
	bool json;
	atomic_bool
		given_up; // it cannot be reached, or will not have us, so more calls are in vain
	bool has_said_why;
	atomic_uint waiting;	       // calls that it has put off
	bool may_be_absent;	       // a 404 is an answer, though it may come with no JSON
	const char *wrong_kind_advice; // if set, it is said for a 415 in place of the server's
	const char *query;	       // see query.h
	bool is_query_mistaken;
	const char *warning; // the last that the server gave
	struct http_client *clients[MAX_PARALLEL_THREADS];
	struct arena arena;
};

// clang-format off
#define REMOTE_OPTIONS(remote) \
	{ "server", "URL", "the server (default: " DEFAULT_SERVER ")", "UNSPOOL_URL", \
	  .text = &(remote)->server }, \
	{ "token", "TOKEN", "the token to show it", "UNSPOOL_TOKEN", .text = &(remote)->token }, \
	{ "json", NULL, "print JSON, one document a line", .flag = &(remote)->json }
// clang-format on

// Call it once the options are parsed. It exits if they make no sense, or libcurl is missing.
void remote_init(struct remote *remote, const struct usage *usage);
// The same, but libcurl is left for remote_try to load, or to miss.
void remote_init_lazily(struct remote *remote, const struct usage *usage);
void remote_deinit(struct remote *remote);

// Text for a route's path or query. It lasts as long as the remote.
const char *remote_escape(struct remote *remote, const char *text);

// "&NAME=VALUE", or "" if the value is NULL.
const char *remote_parameter(struct remote *remote, const char *name, const char *value);

struct remote_reply {
	struct http_answer http;
	json_t *json; // an object
	bool is_last; // it is why the remote has been given up
};

// `call.url` is a route, such as "/api/v1/crashes". Complaints begin with `subject`, if there is
// one, and an answer's `warning` is shown. After a success, the caller releases the reply.
bool remote_call(struct remote *remote, const char *subject, struct http_call call,
		 struct remote_reply *reply);
// The same with a JSON body, which it takes over. The method is "POST", "PATCH" or the like.
bool remote_send(struct remote *remote, const char *subject, const char *method, const char *route,
		 json_t *body, struct remote_reply *reply);
void remote_reply_deinit(struct remote_reply *reply);

// The two halves of remote_call, for a pipeline. The first is for its workers, and prints nothing.
// If it `may_repeat` the call, it waits while the server is busy. Once the remote has been given
// up, it fails with ERR_NONE. The caller releases the reply either way.
bool remote_try(struct remote *remote, unsigned worker, struct http_call call, bool may_repeat,
		struct remote_reply *reply, struct error *err);
void remote_complain(struct remote *remote, const char *subject, const struct remote_reply *reply,
		     const struct error *err);
// Says that the answer came from something other than Unspool, and returns false.
bool remote_explain_stranger(const struct remote *remote, const struct remote_reply *reply,
			     struct error *err);

// EXIT_DONE, or EXIT_FAILED, or EXIT_MISUSED if the failure was a mistake in the query.
int remote_exit_status(const struct remote *remote, bool ok);

#define MAX_PAGE_SIZE 1000

// Returns whether to go on. It keeps the page only by taking a reference.
typedef bool page_taker(void *context, json_t *page);

// Fetches a list as far as `limit` items. `filter` is "&NAME=VALUE"s, or empty. Returns false if a
// call failed or the taker stopped it.
bool remote_pages(struct remote *remote, const char *route, const char *filter, uint64_t limit,
		  page_taker *take, void *context);

typedef void item_printer(const struct remote *remote, const json_t *item);

// Prints the items of every page of a list, and counts them.
bool remote_list(struct remote *remote, const char *route, const char *filter,
		 item_printer *print_item, size_t *count);

// In ASCII, so that nothing in it can act on a terminal or pass for the end of a line.
void append_json_line(struct buffer *out, const json_t *value); // from any thread
void print_json_line(const json_t *value);
