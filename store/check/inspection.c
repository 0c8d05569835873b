#include "store/check/inspection.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_TEXT_SIZE KIB

void tell(struct inspection *in, enum verdict verdict, const char *format, ...)
{
	char text[MAX_TEXT_SIZE];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	in->check->findings[verdict]++;
	in->check->tell(in->check->context, &(struct finding){ verdict, in->part, text });
}

bool found(struct inspection *in, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	const char *text = arena_vprintf(&in->arena, format, args);
	va_end(args);
	if (db_has_failed(in->db)) // so what it was judged by means nothing
		return false;
	if (in->arena.failed || (in->mends && !vector_push(&in->mended, text)))
		db_fail_for_memory(in->db);
	else if (!in->mends)
		tell(in, VERDICT_MENDABLE, "%s", text);
	return in->mends && !db_has_failed(in->db);
}

bool found_some(struct inspection *in, const char *what, int64_t count)
{
	return count > 0 && found(in, "%s: %" PRId64, what, count);
}

bool can_redo(struct inspection *in, int64_t crash)
{
	return !bitset_has(&in->lost_snapshots, (uint64_t)crash) &&
	       db_int(in->db, "SELECT 1 FROM crash_files WHERE crash = $1 AND ordinal = 0",
		      sql_int(crash));
}

void note_number(struct inspection *in, struct bitset *set, int64_t number)
{
	bitset_add(set, (uint64_t)number);
	if (set->failed)
		db_fail_for_memory(in->db);
}

void apply_rules(struct inspection *in, const struct rule *rules, size_t count)
{
	for (const struct rule *rule = rules; rule < rules + count; rule++)
		if (found_some(in, rule->what, db_int(in->db, rule->count)))
			db_script(in->db, rule->mend);
}
