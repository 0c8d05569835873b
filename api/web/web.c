#include "api/web/web.h"

#include "base/embed.h"

// Nothing inline, nothing from another host, and no way to turn a string into markup.
#define POLICY                                                                              \
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "         \
	"connect-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'none'; " \
	"require-trusted-types-for 'script'; trusted-types 'none'"

#define ROOT_MARK "{root}"

// The Makefile has clients/web/build.js write these.
EMBED(page, WEB_FILES "/index.html");
EMBED(fingerprint, WEB_FILES "/fingerprint");
EMBED(script, WEB_FILES "/app.js");
EMBED(packed_script, WEB_FILES "/app.js.gz");
EMBED(style, WEB_FILES "/app.css");
EMBED(packed_style, WEB_FILES "/app.css.gz");
EMBED(icon, WEB_FILES "/icon.svg");
EMBED(packed_icon, WEB_FILES "/icon.svg.gz");

struct extent {
	const char *start, *end;
};

static const struct asset {
	const char *name, *type;
	struct extent plain, gzipped;
} assets[] = {
	{ "app.js",
	  "text/javascript; charset=utf-8",
	  { script, script_end },
	  { packed_script, packed_script_end } },
	{ "app.css",
	  "text/css; charset=utf-8",
	  { style, style_end },
	  { packed_style, packed_style_end } },
	{ "icon.svg", "image/svg+xml", { icon, icon_end }, { packed_icon, packed_icon_end } },
};

static struct buffer *respond(struct response *response, const char *type, const char *caching)
{
	response->status = 200;
	response->content_type = type;
	response_header(response, "Cache-Control", "%s", caching);
	response_header(response, "Content-Security-Policy", POLICY);
	return &response->body.memory;
}

// The page's base is relative, so that it works under any prefix that a proxy adds.
void get_page(struct call *call)
{
	struct buffer *body = respond(call->response, "text/html; charset=utf-8", "no-cache");
	// A search's URL can name a customer, which is no business of a bug tracker's.
	response_header(call->response, "Referrer-Policy", "same-origin");
	const char *mark = strstr(page, ROOT_MARK);
	buffer_printf(body, "%.*s./", (int)(mark - page), page);
	for (size_t i = 1; i < call->target.segment_count; i++)
		buffer_text(body, "../");
	buffer_text(body, mark + strlen(ROOT_MARK));
}

void get_asset(struct call *call)
{
	const struct asset *asset = assets;
	while (strcmp(asset->name, call->captures[0]) != 0)
		if (++asset == assets + COUNT_OF(assets)) {
			respond_problem(call->response, 404, "the web UI has no such file");
			return;
		}
	// A page from another release must not have these bytes kept under its own URL.
	bool is_current = strcmp(target_parameter(&call->target, "v") ?: "", fingerprint) == 0;
	struct buffer *body = respond(call->response, asset->type,
				      is_current ? "max-age=31536000, immutable" : "no-cache");
	bool gzips = strstr(request_header(call->request, "Accept-Encoding") ?: "", "gzip");
	struct extent bytes = gzips ? asset->gzipped : asset->plain;
	response_header(call->response, "Vary", "Accept-Encoding");
	if (gzips)
		response_header(call->response, "Content-Encoding", "gzip");
	buffer_append(body, bytes.start, (uintptr_t)bytes.end - (uintptr_t)bytes.start);
}
