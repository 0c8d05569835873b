// The running totals, against what they are totals of.
#include "store/check/inspection.h"
#include "store/dump_total.h"

#define FILES_SIZE "SELECT coalesce(sum(" STORED_SIZE "), 0) FROM crash_files f"

// As store/placing.c has it. A crash that is queued gets its size when it is next placed.
#define CRASH_SIZE                                                                           \
	"(" FILES_SIZE " WHERE f.crash = number)"                                            \
	" + coalesce((SELECT length(annotations) FROM submissions WHERE crash = number), 0)" \
	" + coalesce((SELECT length(packed) FROM reports WHERE crash = number), 0)"
#define HAS_WRONG_SIZE " WHERE state <> 'queued' AND size <> " CRASH_SIZE

#define KEPT_COLUMNS "(kept, size, dumpless)"
#define KEPT                                                                             \
	"(SELECT count(*), coalesce(sum(c.size), 0), count(CASE WHEN NOT EXISTS"         \
	" (SELECT 1 FROM crash_files WHERE crash = c.number) THEN 1 END) FROM crashes c" \
	" WHERE c.group_number = crash_groups.number)"

#define TALLIED_COLUMNS "(dropped, expired)"
#define TALLIED                                                      \
	"(SELECT coalesce(sum(crashes * is_dropped), 0),"            \
	" coalesce(sum(crashes * (1 - is_dropped)), 0) FROM tallies" \
	" WHERE group_number = crash_groups.number)"

static const struct rule rules[] = {
	{ "crashes whose size is wrong", "SELECT count(*) FROM crashes" HAS_WRONG_SIZE,
	  "UPDATE crashes SET size = " CRASH_SIZE HAS_WRONG_SIZE },
	{ "groups that miscount the crashes they keep",
	  "SELECT count(*) FROM crash_groups WHERE " KEPT_COLUMNS " <> " KEPT,
	  "UPDATE crash_groups SET " KEPT_COLUMNS " = " KEPT },
	{ "groups that miscount their dropped and expired crashes",
	  "SELECT count(*) FROM crash_groups WHERE " TALLIED_COLUMNS " <> " TALLIED,
	  "UPDATE crash_groups SET " TALLIED_COLUMNS " = " TALLIED },
};

static void check_dump_total(struct inspection *in)
{
	bool is_right = db_int(in->db, "SELECT 1 FROM dump_total t WHERE t.size = (" FILES_SIZE
				       " WHERE crash <= counted_through)");
	if (!is_right && found(in, "the total size of the dumps is wrong"))
		db_script(in->db, "DELETE FROM dump_total;"
				  "INSERT INTO dump_total SELECT coalesce(max(number), 0),"
				  " (" FILES_SIZE ") FROM crashes");
}

bool check_counts(struct inspection *in)
{
	apply_rules(in, rules, COUNT_OF(rules));
	check_dump_total(in);
	return false;
}
