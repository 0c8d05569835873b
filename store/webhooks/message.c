#include "store/webhooks/message.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "store/clock.h"
#include "store/group_json.h"

#include <inttypes.h>

// Escaped, all of them together stay under the 3,000 characters of one of Slack's blocks.
#define MAX_SIGNATURE_SIZE 240
#define MAX_NAME_SIZE 64

static const char *type_of(enum event event)
{
	switch (event) {
	case EVENT_NEW:
		return "group.new";
	case EVENT_REGRESSION:
		return "group.regression";
	case EVENT_SPIKE:
		return "crashes.spike";
	default:
		return "webhook.test";
	}
}

static void write_json(struct json_writer *w, const struct webhook *webhook,
		       const struct news *news, const char *url)
{
	const struct group *group = &news->group;
	jw_string(w, "type", type_of(news->event));
	jw_time(w, "timestamp", news->time / SECOND);
	jw_object(w, "data");
	jw_uint(w, "webhook", (uint64_t)webhook->number);
	jw_string(w, "url", url);
	if (group->number) {
		jw_object(w, "group");
		write_group_members(w, group);
		jw_uint(w, "count", (uint64_t)(group->kept + group->dropped + group->expired));
		jw_end_object(w);
	}
	if (news->event == EVENT_SPIKE) {
		jw_uint(w, "crashes", (uint64_t)news->crashes);
		jw_uint(w, "usual_crashes", (uint64_t)news->usual_crashes);
		jw_uint(w, "window", (uint64_t)webhook->spike.window);
	} else if (group->number) {
		jw_string(w, "version", news->version);
	}
	jw_end_object(w);
}

// As code, where Slack reads no formatting. It reads mentions and links even there, unless their
// brackets are entities, and it has no escape for the backtick.
static void quote(struct buffer *out, const char *lead, const char *text, size_t limit)
{
	if (!text || !*text)
		return;
	struct buffer line = { 0 };
	text_append_printable(&line, bytes_of_string(text));
	struct bytes shown = utf8_prefix(buffer_bytes(&line), limit);
	buffer_printf(out, "%s`", lead);
	for (size_t i = 0; i < shown.size; i++) {
		uint8_t c = shown.data[i];
		if (c == '&' || c == '<' || c == '>')
			buffer_text(out, c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;");
		else
			buffer_byte(out, c == '`' ? '\'' : c);
	}
	buffer_text(out, shown.size < line.size ? "...`" : "`");
	out->failed |= line.failed;
	buffer_deinit(&line);
}

static void word_spike(struct buffer *out, const struct news *news, int64_t window)
{
	static const char *const units[] = { "s", "min", "h" };
	size_t unit = 0;
	for (; unit + 1 < COUNT_OF(units) && window % 60 == 0; unit++)
		window /= 60;
	buffer_printf(out,
		      "*Spike*: %" PRId64 " crash%s in %" PRId64 " %s, against %" PRId64
		      " as a rule, led by",
		      news->crashes, news->crashes == 1 ? "" : "es", window, units[unit],
		      news->usual_crashes);
}

static void word(struct buffer *out, const struct webhook *webhook, const struct news *news,
		 const char *url)
{
	const struct group *group = &news->group;
	if (news->event == EVENT_TEST) {
		buffer_printf(out, "This is a test of webhook %" PRId64 " from <%s|Unspool>.",
			      webhook->number, url);
		return;
	}
	if (news->event == EVENT_SPIKE)
		word_spike(out, news, webhook->spike.window);
	else
		buffer_text(out, news->event == EVENT_NEW ? "*New crash*:" : "*Regression*:");
	buffer_printf(out, " <%s|group %" PRId64 ">", url, group->number);
	quote(out, " of ", group->product, MAX_NAME_SIZE);
	quote(out, " in ", news->version, MAX_NAME_SIZE);
	if (news->event == EVENT_REGRESSION)
		quote(out, ", though resolved in ", group->fixed_in, MAX_NAME_SIZE);
	quote(out, "\n", group->signature, MAX_SIGNATURE_SIZE);
}

// Slack shows the block, and makes no link of a bare address in it. The plain text serves its
// notifications, and the chat servers that read no blocks.
static void write_slack(struct json_writer *w, const struct webhook *webhook,
			const struct news *news, const char *url)
{
	struct buffer text = { 0 };
	word(&text, webhook, news, url);
	jw_text(w, "text", buffer_bytes(&text));
	jw_array(w, "blocks");
	jw_object(w, NULL);
	jw_string(w, "type", "section");
	jw_object(w, "text");
	jw_string(w, "type", "mrkdwn");
	jw_text(w, "text", buffer_bytes(&text));
	jw_bool(w, "verbatim", true);
	jw_end_object(w);
	jw_end_object(w);
	jw_end_array(w);
	w->out->failed |= text.failed;
	buffer_deinit(&text);
}

void message_write(struct buffer *body, const struct store *store, const struct webhook *webhook,
		   const struct news *news)
{
	struct buffer url = { 0 };
	buffer_printf(&url, "%s/", store->settings.public_url ?: webhook->base_url);
	if (news->group.number)
		buffer_printf(&url, "groups/%" PRId64, news->group.number);
	struct json_writer w = { .out = body };
	jw_object(&w, NULL);
	(webhook->secret ? write_json : write_slack)(&w, webhook, news, buffer_string(&url));
	jw_end_object(&w);
	body->failed |= url.failed;
	buffer_deinit(&url);
}
