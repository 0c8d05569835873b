#include "store/catalog/migrations/migrations.h"

const char add_housekeeping[] =
	// See store/symbol_use.h.
	"ALTER TABLE modules ADD last_used BIGINT NOT NULL DEFAULT 0;" // 0 until the next start
	"ALTER TABLE modules ADD is_pinned SMALLINT NOT NULL DEFAULT 0;"
	"CREATE INDEX modules_by_use ON modules (is_pinned, last_used);"
	"CREATE TABLE symbol_expiry (age BIGINT NOT NULL);" // one row; 0 if they do not expire
	"INSERT INTO symbol_expiry VALUES (0);"

	// See store/batches.h.
	"CREATE TABLE batches ("
	"  number " SERIAL_KEY ","
	"  kind BIGINT NOT NULL,"
	"  query TEXT NOT NULL," // redacted
	"  actor TEXT,"
	"  created BIGINT NOT NULL,"
	"  ended BIGINT,"
	"  is_cancelled SMALLINT NOT NULL DEFAULT 0,"
	"  total BIGINT NOT NULL,"
	"  changed BIGINT NOT NULL DEFAULT 0,"
	"  unchanged BIGINT NOT NULL DEFAULT 0,"
	"  skipped BIGINT NOT NULL DEFAULT 0,"
	"  failed BIGINT NOT NULL DEFAULT 0,"
	"  moved BIGINT NOT NULL DEFAULT 0);"
	// The crashes that it has yet to reach, as in base/bitset.h.
	"CREATE TABLE batch_words ("
	"  batch BIGINT NOT NULL REFERENCES batches ON DELETE CASCADE,"
	"  word BIGINT NOT NULL,"
	"  bits BIGINT NOT NULL,"
	"  PRIMARY KEY (batch, word))" CLUSTERED ";"
	"CREATE TABLE batch_moves ("
	"  batch BIGINT NOT NULL REFERENCES batches ON DELETE CASCADE,"
	"  product TEXT NOT NULL,"
	"  old_signature TEXT NOT NULL,"
	"  new_signature TEXT NOT NULL,"
	"  crashes BIGINT NOT NULL,"
	"  PRIMARY KEY (batch, product, old_signature, new_signature));"

	// See store/deletion.c.
	"CREATE INDEX crash_groups_by_fix ON crash_groups (coalesce(fixed_in, fixed_after))"
	"  WHERE coalesce(fixed_in, fixed_after) IS NOT NULL;"

	// See store/jobs/retention.c. Kept crashes whose dumps have expired can never leave a
	// group.
	"ALTER TABLE crash_groups ADD dumpless BIGINT NOT NULL DEFAULT 0;"
	"CREATE TABLE dump_total (counted_through BIGINT NOT NULL, size BIGINT NOT NULL);"
	"INSERT INTO dump_total VALUES (0, 0);"
	"CREATE TABLE retention ("
	"  holding " NUMBER_KEY ","
	"  passed_received BIGINT NOT NULL DEFAULT 0,"
	"  passed_crash BIGINT NOT NULL DEFAULT 0,"
	"  seen BIGINT NOT NULL DEFAULT 0,"	 // the last arrival that has been looked at
	"  reviewed BIGINT NOT NULL DEFAULT 0);" // the same, among those spared
	"INSERT INTO retention (holding) VALUES (0), (1);"
	"CREATE INDEX crashes_by_age ON crashes (received, number);"
	"CREATE TABLE spared_crashes ("
	"  crash BIGINT NOT NULL REFERENCES crashes ON DELETE CASCADE,"
	"  holding BIGINT NOT NULL,"
	"  PRIMARY KEY (crash, holding))" CLUSTERED ";"

	// See store/expired_imports.h.
	"CREATE TABLE expired_imports ("
	"  resend_key BYTEA PRIMARY KEY,"
	"  crash BIGINT NOT NULL," // its latest number, which ties its keys together
	"  start BIGINT NOT NULL,"
	"  group_number BIGINT NOT NULL REFERENCES crash_groups ON DELETE CASCADE,"
	"  release_number BIGINT NOT NULL)" CLUSTERED ";"
	"CREATE INDEX expired_imports_by_crash ON expired_imports (crash);"
	"CREATE INDEX expired_imports_by_group ON expired_imports (group_number);";
