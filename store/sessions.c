#include "store/sessions.h"
#include "store/admin_token.h"

#include "store/digest.h"

// A team may share a token. Past this, whoever signed in first has to do so again.
#define MAX_SESSIONS_OF_A_TOKEN 1000

struct session {
	enum session_kind kind;
	struct digest digest;
	struct token token;
	struct arena *arena;
};

static void insert(struct db *db, void *context)
{
	const struct session *session = context;
	struct value name = sql_text(session->token.name);
	int64_t seconds = session->kind == SESSION_COOKIE ? SESSION_SECONDS : INVITATION_SECONDS;
	db_run(db,
	       "DELETE FROM sessions WHERE token = $1 AND (expires <= $2 OR expires <= (SELECT"
	       " expires FROM sessions WHERE token = $1 ORDER BY expires DESC LIMIT 1 OFFSET $3))",
	       name, sql_int(clock_now()), sql_int(MAX_SESSIONS_OF_A_TOKEN - 1));
	// By its time too, as the name may have passed to another token.
	if (db_change(db,
		      "INSERT INTO sessions (sha256, kind, token, expires)"
		      " SELECT $1, $2, name, $3 FROM tokens WHERE name = $4 AND created = $5",
		      sql_bytes(digest_bytes(&session->digest)), sql_int(session->kind),
		      sql_int(clock_now() + seconds * SECOND), name,
		      sql_int(session->token.created)))
		return;
	struct error err;
	error_set(&err, ERR_CONFLICT, "the token has just been revoked");
	db_fail(db, &err);
}

static bool save(struct store *store, struct session *session, struct secret *secret,
		 struct error *err)
{
	struct secret made = secret_random();
	if (!digest_of(bytes_of_string(made.text), &session->digest, err) ||
	    !catalog_write(store->catalog, insert, session, err))
		return false;
	*secret = made;
	return true;
}

bool session_begin(struct store *store, const struct token *token, struct secret *secret,
		   struct error *err)
{
	return save(store, &(struct session){ .kind = SESSION_COOKIE, .token = *token }, secret,
		    err);
}

static void find_lone_admin(struct db *db, void *context)
{
	struct token *admin = context;
	admin->created = db_int(db,
				"SELECT created FROM tokens WHERE (SELECT count(*) FROM tokens) = 1"
				" AND NOT EXISTS (SELECT 1 FROM crashes)"
				" AND NOT EXISTS (SELECT 1 FROM sessions WHERE kind = $1)",
				sql_int(SESSION_COOKIE));
}

bool session_invite_admin(struct store *store, struct secret *secret, struct error *err)
{
	struct session session = { .kind = SESSION_INVITATION, .token.name = ADMIN_TOKEN_NAME };
	*secret = (struct secret){ 0 };
	return catalog_read(store->catalog, find_lone_admin, &session.token, err) &&
	       (!session.token.created || save(store, &session, secret, err));
}

static void find(struct db *db, void *context)
{
	struct session *session = context;
	struct rows row =
		db_query(db,
			 "SELECT " TOKEN_COLUMNS " FROM tokens WHERE name = (SELECT token"
			 " FROM sessions WHERE sha256 = $1 AND kind = $2 AND expires > $3)",
			 sql_bytes(digest_bytes(&session->digest)), sql_int(session->kind),
			 sql_int(clock_now()));
	session->token =
		rows_next(&row) ? token_from_row(&row, session->arena) : (struct token){ 0 };
}

static void find_and_delete(struct db *db, void *context)
{
	struct session *session = context;
	find(db, session);
	db_run(db, "DELETE FROM sessions WHERE sha256 = $1",
	       sql_bytes(digest_bytes(&session->digest)));
}

static bool look_up(struct store *store, const char *secret, struct session *session,
		    struct error *err)
{
	return digest_of(bytes_of_string(secret), &session->digest, err) &&
	       catalog_read(store->catalog, find, session, err);
}

bool session_find(struct store *store, const char *secret, struct arena *arena, struct token *token,
		  struct error *err)
{
	struct session session = { .kind = SESSION_COOKIE, .arena = arena };
	bool ok = look_up(store, secret, &session, err);
	*token = session.token;
	return ok;
}

// It reads first, so that a stranger's guess costs no commit.
bool session_end(struct store *store, enum session_kind kind, const char *secret,
		 struct arena *arena, struct token *token, struct error *err)
{
	struct session session = { .kind = kind, .arena = arena };
	bool ok = look_up(store, secret, &session, err) &&
		  (!session.token.name ||
		   catalog_write(store->catalog, find_and_delete, &session, err));
	*token = session.token;
	return ok;
}
