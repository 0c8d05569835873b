#include "store/source_links.h"

#include "api/native/list.h"
#include "api/native/native.h"
#include "api/native/typed.h"

#define MAX_BODY_SIZE (256 * KIB)
#define MAX_PRODUCT_LENGTH 256
#define MAX_PREFIX_LENGTH 1024

static void respond_links(struct call *call, const struct source_links *links)
{
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < links->count; i++) {
		jw_object(&w, NULL);
		jw_string(&w, "product", links->items[i].product);
		jw_string(&w, "prefix", links->items[i].prefix);
		jw_string(&w, "url", links->items[i].url);
		jw_end_object(&w);
	}
	list_end(&w, &(struct page){ .total = (int64_t)links->count });
}

void list_source_links(struct call *call)
{
	struct source_links links;
	struct error err;
	if (source_links_read(call->store, call->arena, &links, &err))
		respond_links(call, &links);
	else
		respond_error(call->response, &err);
}

// Strangers' text fills a template in, so it may not choose the host.
static bool read_link(struct call *call, json_t *item, struct source_link *link)
{
	if (!typed_members(call, item, (const char *[]){ "product", "prefix", "url", NULL }) ||
	    !typed_line(call, item, "product", MAX_PRODUCT_LENGTH, &link->product) ||
	    !typed_line(call, item, "prefix", MAX_PREFIX_LENGTH, &link->prefix) ||
	    !typed_url(call, item, "url", &link->url))
		return false;
	link->product = link->product && *link->product ? link->product : NULL;
	link->prefix = link->prefix ?: "";
	if (!link->url || !strstr(link->url, "{file}"))
		return respond_problem(call->response, 400,
				       "each url must say where the file goes, as in "
				       "https://git.example/shop/blob/v{version}/{file}#L{line}");
	const char *host = strstr(link->url, "://") + strlen("://");
	return host[strcspn(host, "/?#{")] != '{' ||
	       respond_problem(call->response, 400,
			       "a url's host must be spelt out, and end before the first {");
}

void prepare_source_links(struct call *call)
{
	prepare_json(call, MAX_BODY_SIZE, "the list of source links");
}

void put_source_links(struct call *call)
{
	const json_t *body = typed_body(call, (const char *[]){ "items", NULL });
	if (!body)
		return;
	const json_t *items = json_object_get(body, "items");
	struct source_links links = { .count = json_array_size(items) };
	if (!json_is_array(items) || links.count > MAX_SOURCE_LINKS) {
		respond_problem(call->response, 400, "items must be a list of at most %d links",
				MAX_SOURCE_LINKS);
		return;
	}
	for (size_t i = 0; i < links.count; i++)
		if (!read_link(call, json_array_get(items, i), &links.items[i]))
			return;
	struct error err;
	if (source_links_replace(call->store, call->access.token.name, &links, &err))
		respond_links(call, &links);
	else
		respond_error(call->response, &err);
}
