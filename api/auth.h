// Who may do what. A token has a role, a role has permissions, and a route needs one of them.
#pragma once

#include "store/tokens.h"

// No token has permission 0, so a route whose entry names none is closed.
enum permission {
	MAY_ANYONE = 1 << 0,
	MAY_SUBMIT = 1 << 1,
	MAY_UPLOAD_SYMBOLS = 1 << 2,
	MAY_LIST_SYMBOLS = 1 << 3,
	MAY_FETCH_SYMBOLS = 1 << 4,
	MAY_READ = 1 << 5,
	MAY_DOWNLOAD = 1 << 6, // snapshots and attachments hold users' memory
	MAY_DELETE = 1 << 7,
	MAY_ADMINISTER = 1 << 8,
	MAY_TRIAGE = 1 << 9,
	// Anyone may, and no token is even looked up: the catalog may be away.
	MAY_PROBE = MAY_ANYONE | 1 << 10,
};

typedef unsigned permissions;

// What a call has been let in with.
struct access {
	permissions granted;
	struct token token; // zeroed if none was shown, or needed
	bool is_session;    // the token was not shown, but a cookie for it
	bool is_fresh;	    // it has been checked since the last api_pause
};

// What a role is granted; 0 if there is no such role.
permissions role_permissions(const char *name);

struct api;
struct call;

// All that the holder of a token may do on this server. The token may be a zeroed one.
permissions permissions_of(const struct api *api, const struct token *token);

// Sets the call's access, or refuses the call. Both may block.
bool authorize(struct call *call);
// After the body: a token that was revoked meanwhile counts for nothing.
bool authorize_again(struct call *call);
