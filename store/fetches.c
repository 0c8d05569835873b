#include "store/fetches.h"

#include "base/interner.h"
#include "store/catalog/queue.h"
#include "store/clock.h"

#include <inttypes.h>
#include <stdio.h>

#define MINUTE (60 * SECOND)
#define MAX_BUILD_ID_DIGITS 128
#define MAX_DEBUG_ID_DIGITS 40
// Past this, a flood of made-up modules is turned away. A later crash asks for the true ones again.
#define MAX_WAITING 4096

static bool is_hex_id(const char *text, const char *digits, size_t max_size)
{
	size_t size = strlen(text);
	return size >= 8 && size <= max_size && strspn(text, digits) == size &&
	       strspn(text, "0") < size;
}

bool is_build_id(const char *text)
{
	return is_hex_id(text, "0123456789abcdef", MAX_BUILD_ID_DIGITS) && strlen(text) % 2 == 0;
}

static bool is_file_name(const char *text)
{
	for (const char *c = text; *c; c++)
		if ((uint8_t)*c < ' ' || strchr("/\\\x7f", *c))
			return false;
	return strspn(text, ".") < strlen(text) && strlen(text) <= NAME_MAX - strlen(".debug");
}

void wishes_add(struct wishes *wishes, struct wish wish)
{
	if (!is_build_id(wish.build_id ?: ""))
		wish.build_id = NULL;
	if (!is_file_name(wish.debug_file ?: ""))
		wish.debug_file = NULL;
	if (wishes->count < MAX_WISHES &&
	    is_hex_id(wish.debug_id ?: "", "0123456789ABCDEFabcdef", MAX_DEBUG_ID_DIGITS))
		wishes->items[wishes->count++] = wish;
}

#define QUESTION_SIZE (24 + MAX_DEBUG_ID_DIGITS + MAX_BUILD_ID_DIGITS + NAME_MAX)

// What is asked of whom: a server that is added later has yet to be asked. False if no server could
// answer it.
static bool phrase(const struct fetch_settings *settings, const struct wish *wish,
		   char question[QUESTION_SIZE])
{
	uint64_t servers = 0;
	const char *build_id = NULL, *debug_file = NULL;
	for (size_t i = 0; i < settings->upstream_count; i++) {
		const struct upstream *upstream = &settings->upstreams[i];
		servers = hash_bytes(bytes_of_string(upstream->shown),
				     servers + upstream->is_debuginfod);
		if (upstream->is_debuginfod)
			build_id = wish->build_id;
		else
			debug_file = wish->debug_file;
	}
	snprintf(question, QUESTION_SIZE, "%016" PRIx64 "/%s/%s/%s", servers, wish->debug_id,
		 build_id ?: "", debug_file ?: "");
	return build_id || debug_file;
}

static int64_t room_for(struct db *db, const struct fetch_settings *settings, int64_t crash)
{
	int64_t waiting =
		db_int(db, "SELECT count(*) FROM jobs WHERE lane = $1", sql_int(LANE_FETCH));
	int64_t own = db_int(db, "SELECT count(*) FROM fetches WHERE crash = $1 AND expires > $2",
			     sql_int(crash), sql_int(clock_now()));
	return waiting < MAX_WAITING ? settings->per_crash - own : 0;
}

bool fetches_queue(struct db *db, const struct fetch_settings *settings, int64_t crash,
		   const struct wishes *wishes)
{
	int64_t room = 0, queued = 0;
	for (const struct wish *wish = wishes->items; wish < wishes->items + wishes->count;
	     wish++) {
		char question[QUESTION_SIZE];
		if (!phrase(settings, wish, question) ||
		    db_int(db, "SELECT 1 FROM fetches WHERE question = $1 AND expires > $2",
			   sql_text(question), sql_int(clock_now())))
			continue;
		room = queued == 0 ? room_for(db, settings, crash) : room;
		if (queued >= room)
			break;
		queued++;
		queue_add(db, LANE_FETCH, JOB_FETCH,
			  db_int(db,
				 "INSERT INTO fetches (question, debug_id, build_id, debug_file, "
				 "crash,"
				 " expires) VALUES ($1, $2, $3, $4, nullif($5, 0), $6)"
				 " ON CONFLICT (question) DO UPDATE SET crash = nullif($5, 0),"
				 " expires = $6 RETURNING number",
				 sql_text(question), sql_text(wish->debug_id),
				 sql_text(wish->build_id), sql_text(wish->debug_file),
				 sql_int(crash), sql_int(NEVER)));
	}
	return queued > 0;
}

int64_t fetch_begin(struct db *db, const struct fetch_settings *settings, int64_t number)
{
	int64_t now = clock_now();
	int64_t oldest =
		db_int(db,
		       "SELECT started FROM fetches WHERE started > $1 AND started <= $2"
		       " ORDER BY started DESC LIMIT 1 OFFSET $3",
		       sql_int(now - MINUTE), sql_int(now), sql_int(settings->per_minute - 1));
	if (oldest)
		return oldest + MINUTE;
	db_run(db, "UPDATE fetches SET started = $2 WHERE number = $1", sql_int(number),
	       sql_int(now));
	return 0;
}

void fetch_end(struct db *db, int64_t number, int64_t memory)
{
	int64_t now = clock_now();
	db_run(db, "UPDATE fetches SET expires = $2 WHERE number = $1", sql_int(number),
	       sql_int(now + memory));
	db_run(db, "DELETE FROM fetches WHERE expires < $1", sql_int(now - MINUTE));
}

static void find_missing_dwz(struct db *db, int64_t module, struct arena *arena,
			     struct fetch *fetch)
{
	struct rows needs = db_query(
		db,
		"SELECT link FROM symbol_files JOIN symbol_needs need ON need.file = number"
		" WHERE module = $1 AND NOT EXISTS"
		" (SELECT 1 FROM symbol_offers offer WHERE offer.link = need.link)",
		sql_int(module));
	while (!fetch->missing_dwz && rows_next(&needs))
		if (bytes_start_with(column_bytes(&needs, 0), "dwz:"))
			fetch->missing_dwz = arena_string(
				arena, bytes_from(column_bytes(&needs, 0), strlen("dwz:")));
}

bool fetch_read(struct db *db, int64_t number, struct arena *arena, struct fetch *fetch)
{
	*fetch = (struct fetch){ 0 };
	struct rows rows =
		db_query(db, "SELECT debug_id, build_id, debug_file FROM fetches WHERE number = $1",
			 sql_int(number));
	if (!rows_next(&rows))
		return false;
	struct wish *wish = &fetch->wish;
	wish->debug_id = column_copy_text(&rows, 0, arena);
	wish->build_id = column_copy_text(&rows, 1, arena);
	wish->debug_file = column_copy_text(&rows, 2, arena);
	rows = db_query(db,
			"SELECT number, contents FROM modules WHERE error IS NULL"
			" AND module_id IN ('code:' || $1, 'debug:' || $2)",
			sql_text(wish->build_id), sql_text(wish->debug_id));
	while (rows_next(&rows)) {
		fetch->contents |= (unsigned)column_int(&rows, 1);
		find_missing_dwz(db, column_int(&rows, 0), arena, fetch);
	}
	return true;
}
