#include "store/search/entries.h"

#include "base/interner.h"
#include "base/text.h"
#include "base/trim.h"
#include "store/clock.h"
#include "store/quotas.h"
#include "store/search/ledger.h"
#include "store/search/postings.h"
#include "store/search/releases.h"
#include "store/search/shapes.h"
#include "store/string_pack.h"

#define PARTIAL "partial" // a trait of the crashes that entries_add_stored has entered

#define FROM_CRASHES                                                                             \
	"SELECT number, crashed_at, group_number, coalesce(product, ''), coalesce(version, '')," \
	" install_id, report_id, state, capped, is_imported, annotations"                        \
	" FROM crashes JOIN submissions ON crash = number"

enum {
	NUMBER,
	CRASHED_AT,
	GROUP,
	PRODUCT,
	VERSION,
	INSTALL_ID,
	REPORT_ID,
	STATE,
	CAPPED,
	IS_IMPORTED,
	SENT_ANNOTATIONS,
};

static uint32_t seconds_of(int64_t time)
{
	return (uint32_t)earliest(latest(time / SECOND, 0), UINT32_MAX);
}

struct line entry_line(int64_t crashed_at, int64_t group, bool is_imported, struct bytes install_id)
{
	return (struct line){
		.is_held = true,
		.is_imported = is_imported,
		.crashed_at = seconds_of(crashed_at),
		.group = (uint32_t)group,
		.installation = install_id.size ? hash_bytes(install_id, 0) >> 2 : 0,
	};
}

void entry_add_queued(struct db *db, int64_t crash, int64_t received)
{
	ledger_write(db, crash, entry_line(received, 0, false, (struct bytes){ 0 }));
}

static void pack_term(struct buffer *terms, const char *key, const char *value)
{
	if (!value)
		return;
	struct bytes start = utf8_prefix(bytes_trim(bytes_of_string(value)), MAX_TERM_SIZE);
	pack_string(terms, key);
	buffer_append(terms, start.data, start.size);
	buffer_byte(terms, 0);
}

static void write_line(struct db *db, const struct rows *row, struct bytes traits)
{
	struct buffer shape = { 0 };
	pack_term(&shape, "state", column_text(row, STATE));
	buffer_append(&shape, traits.data, traits.size);
	if (shape.failed)
		db_fail_for_memory(db);
	struct line line = entry_line(column_int(row, CRASHED_AT), column_int(row, GROUP),
				      column_int(row, IS_IMPORTED), column_bytes(row, INSTALL_ID));
	line.release =
		(uint32_t)release_take(db, column_text(row, PRODUCT), column_text(row, VERSION), 1);
	line.shape = (uint32_t)shape_take(db, buffer_bytes(&shape));
	struct line old = ledger_write(db, column_int(row, NUMBER), line);
	release_give_back(db, old.release);
	shape_give_back(db, old.shape);
	buffer_deinit(&shape);
}

// Free text is sought under every key, so a sender who invents keys must not add to them.
static bool has_own_key(struct db *db, const struct rows *row, const char *key)
{
	bool is_vouched_for = strcmp(column_text(row, STATE) ?: "", "processed") == 0 &&
			      !(column_int(row, CAPPED) & 1 << NEW_KEY);
	return *key && strlen(key) <= MAX_TERM_KEY_SIZE &&
	       (is_vouched_for ||
		db_recall(db, "SELECT 1 FROM annotation_keys WHERE name = $1", sql_text(key)));
}

static void pack_terms(struct db *db, const struct rows *row, struct bytes annotations,
		       struct buffer *terms)
{
	struct arena scratch = { 0 };
	pack_term(terms, "install_id", column_text(row, INSTALL_ID));
	pack_term(terms, "report_id", column_text(row, REPORT_ID));
	for (const char *key; (key = pack_next(&annotations));) {
		const char *value = pack_next(&annotations);
		if (!value || strcmp(key, "product") == 0 || strcmp(key, "version") == 0 ||
		    strcmp(key, "install_id") == 0)
			continue;
		if (has_own_key(db, row, key)) {
			pack_term(terms, key, value);
			continue;
		}
		pack_term(terms, OTHER_KEY, value);
		const char *trimmed = arena_string(&scratch, bytes_trim(bytes_of_string(value)));
		pack_term(terms, OTHER_KEY, arena_printf(&scratch, "%s:%s", key, trimmed));
	}
	if (terms->failed || scratch.failed)
		db_fail_for_memory(db);
	arena_deinit(&scratch);
}

static struct rows ask_for_terms(struct db *db, int64_t crash)
{
	return db_query(db, "SELECT terms FROM crash_terms WHERE crash = $1", sql_int(crash));
}

static struct bytes terms_in(struct rows row)
{
	return rows_next(&row) ? column_bytes(&row, 0) : (struct bytes){ 0 };
}

struct bytes entry_terms(struct db *db, int64_t crash)
{
	return terms_in(ask_for_terms(db, crash));
}

static void post_terms(struct db *db, int64_t crash, struct bytes terms)
{
	postings_add(db, false, terms, crash);
	db_run(db,
	       "INSERT INTO crash_terms VALUES ($1, $2) ON CONFLICT (crash) DO UPDATE SET terms = "
	       "$2",
	       sql_int(crash), sql_bytes(terms));
}

static void replace_terms(struct db *db, int64_t crash, struct bytes old, struct bytes terms)
{
	if (old.size > 0 && bytes_equal(old, terms))
		return;
	postings_remove(db, false, old, crash);
	post_terms(db, crash, terms);
}

void entry_save(struct db *db, int64_t crash, struct bytes traits, struct bytes annotations)
{
	struct rows old = ask_for_terms(db, crash);
	struct rows row = db_query(db, FROM_CRASHES " WHERE number = $1", sql_int(crash));
	if (!rows_next(&row))
		return;
	struct buffer terms = { 0 };
	write_line(db, &row, traits);
	pack_terms(db, &row, annotations.size ? annotations : column_bytes(&row, SENT_ANNOTATIONS),
		   &terms);
	replace_terms(db, crash, terms_in(old), buffer_bytes(&terms));
	buffer_deinit(&terms);
}

void entry_forget_needs(struct db *db, int64_t crash)
{
	size_t position = (size_t)crash % LEDGER_ROW_LINES;
	const uint8_t *lines = ledger_lines(db, crash - (int64_t)position);
	struct line line = lines ? ledger_line(lines, position) : (struct line){ 0 };
	struct bytes traits = shape_traits(db, line.shape), rest = traits;
	struct buffer kept = { 0 };
	for (const char *key; (key = pack_next(&rest));) {
		const char *value = pack_next(&rest);
		pack_term(&kept, key, strcmp(key, LACKS) != 0 ? value : NULL);
	}
	if (kept.failed) {
		db_fail_for_memory(db);
	} else if (kept.size < traits.size) {
		line.shape = (uint32_t)shape_take(db, buffer_bytes(&kept));
		shape_give_back(db, ledger_write(db, crash, line).shape);
	}
	buffer_deinit(&kept);
}

void entry_remove(struct db *db, int64_t crash)
{
	postings_remove(db, false, entry_terms(db, crash), crash);
	struct line old = ledger_write(db, crash, (struct line){ 0 });
	release_give_back(db, old.release);
	shape_give_back(db, old.shape);
}

static void write_partial_line(struct db *db, const struct rows *row)
{
	static const char partial[] = PARTIAL "\0true";
	write_line(db, row, (struct bytes){ (const uint8_t *)partial, sizeof partial });
}

void entry_await_report(struct db *db, int64_t crash)
{
	postings_remove(db, false, entry_terms(db, crash), crash);
	db_run(db, "DELETE FROM crash_terms WHERE crash = $1", sql_int(crash));
	struct rows row = db_query(db, FROM_CRASHES " WHERE number = $1", sql_int(crash));
	if (rows_next(&row))
		write_partial_line(db, &row);
}

void entry_salvage(struct db *db, int64_t crash, bool has_shape)
{
	struct rows row = db_query(db, FROM_CRASHES " WHERE number = $1", sql_int(crash));
	if (!rows_next(&row))
		return;
	if (!has_shape)
		write_line(db, &row, (struct bytes){ 0 });
	if (entry_terms(db, crash).size > 0)
		return;
	struct buffer terms = { 0 };
	pack_terms(db, &row, column_bytes(&row, SENT_ANNOTATIONS), &terms);
	post_terms(db, crash, buffer_bytes(&terms));
	buffer_deinit(&terms);
}

void entries_add_stored(struct db *db)
{
	if (!ledger_is_empty(db))
		return;
	for (struct rows rows = db_query(db, FROM_CRASHES " ORDER BY number"); rows_next(&rows);)
		if (column_int(&rows, GROUP))
			write_partial_line(db, &rows);
		else
			entry_add_queued(db, column_int(&rows, NUMBER),
					 column_int(&rows, CRASHED_AT));
}

void entry_complete(struct db *db, int64_t crash, struct bytes traits, struct bytes annotations)
{
	if (!db_int(db, "SELECT 1 FROM crash_terms WHERE crash = $1", sql_int(crash)))
		entry_save(db, crash, traits, annotations);
}

bool entries_are_partial(struct db *db)
{
	return db_int(db, "SELECT 1 FROM traits WHERE name = $1",
		      sql_bytes(bytes_of_string(PARTIAL)));
}

void warn_of_partial_entries(struct db *db, struct query *query)
{
	if (!entries_are_partial(db))
		return;
	query->warning = "the server is reading its crashes again after an upgrade, and until that "
			 "ends a search may miss some";
	query->doubt = query->warning;
}
