// What a browser holds in place of a token. A session stands for its token until it expires, is
// ended, or the token is revoked. The catalog holds only hashes. Safe from any thread that may
// block. Results live in the caller's arena.
#pragma once

#include "store/clock.h"
#include "store/tokens.h"

#define SESSION_SECONDS (30 * DAY_SECONDS)
#define INVITATION_SECONDS HOUR_SECONDS

// The numbers are stored.
enum session_kind {
	SESSION_COOKIE = 0,
	SESSION_INVITATION = 1, // goes in a link, so it is good only for one cookie
};

// Makes a cookie for a token that has been read. Fails with ERR_CONFLICT if that has been revoked
// since.
bool session_begin(struct store *store, const struct token *token, struct secret *secret,
		   struct error *err);
// Makes an invitation, unless the server is in use: it holds a crash or another token, or
// somebody is signed in. A log is no place for a way into anything of value. The secret is empty
// if none was made.
bool session_invite_admin(struct store *store, struct secret *secret, struct error *err);
// Yields a zeroed token if there is no such cookie.
bool session_find(struct store *store, const char *secret, struct arena *arena, struct token *token,
		  struct error *err);
// Yields the token that it stood for, to one caller alone.
bool session_end(struct store *store, enum session_kind kind, const char *secret,
		 struct arena *arena, struct token *token, struct error *err);
