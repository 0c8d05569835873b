#include "store/catalog/postgres/news.h"

#include <inttypes.h>
#include <stdio.h>

// A payload may have 8,000 bytes, and repairing text can make it three times as long.
#define MAX_LINES_SIZE 2500

static struct bytes take_lines(struct bytes *rest)
{
	struct bytes lines = bytes_clip(*rest, 0, MAX_LINES_SIZE);
	while (lines.size < rest->size && lines.size > 1 && lines.data[lines.size - 1] != '\n')
		lines.size--;
	*rest = bytes_from(*rest, lines.size);
	return lines;
}

void news_send(struct db *db, int32_t node, uint64_t edition)
{
	struct bytes rest = buffer_bytes(&db->news.reports);
	for (unsigned lanes = db->news.lanes; edition || lanes || rest.size; edition = lanes = 0) {
		struct bytes lines = take_lines(&rest);
		char payload[MAX_LINES_SIZE + 64];
		snprintf(payload, sizeof payload, "%" PRId32 " %" PRIu64 " %u\n%.*s", node, edition,
			 lanes, (int)lines.size, lines.size ? (const char *)lines.data : "");
		db_run(db, "SELECT pg_notify('" NEWS_CHANNEL "', $1)", sql_text(payload));
	}
}

// Also takes the one character after it.
static uint64_t take_number(const char **text)
{
	char *end;
	uint64_t number = strtoull(*text, &end, 10);
	*text = end + (*end != 0);
	return number;
}

uint64_t news_read(const char *payload, int32_t node, const struct catalog_listener *listener)
{
	uint64_t sender = take_number(&payload), edition = take_number(&payload);
	uint64_t lanes = take_number(&payload);
	if (!listener || sender == (uint64_t)node)
		return edition;
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++)
		if (lanes >> lane & 1)
			listener->job_is_due(listener->context, lane, 0);
	while (*payload) {
		int64_t crash = (int64_t)take_number(&payload);
		uint64_t code = take_number(&payload);
		size_t size = strcspn(payload, "\n");
		struct error verdict;
		error_set(&verdict, code < ERR_AWAY ? (enum error_code)code : ERR_IO, "%.*s",
			  (int)size, payload);
		listener->report_is_saved(listener->context, crash, code ? &verdict : NULL);
		payload += size + (payload[size] != 0);
	}
	return edition;
}
