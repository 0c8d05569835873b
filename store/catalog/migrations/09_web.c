#include "store/catalog/migrations/migrations.h"

const char add_web[] =
	// See store/sessions.h.
	"CREATE TABLE sessions ("
	"  sha256 BYTEA PRIMARY KEY,"
	"  kind BIGINT NOT NULL,"
	"  token TEXT NOT NULL REFERENCES tokens ON DELETE CASCADE,"
	"  expires BIGINT NOT NULL)" CLUSTERED ";"
	"CREATE INDEX sessions_by_token ON sessions (token, expires);"

	// See store/source_links.h.
	"CREATE TABLE source_links ("
	"  number " NUMBER_KEY ","
	"  product TEXT,"
	"  prefix TEXT NOT NULL,"
	"  url TEXT NOT NULL);";
