// Who may do what. A token has a role, a role has permissions, and a route needs one of them.
#pragma once

#include <stdbool.h>

// No token has permission 0, so a route whose entry names none is closed.
enum permission {
	MAY_ANYONE = 1 << 0,
	MAY_SUBMIT = 1 << 1,
	MAY_UPLOAD_SYMBOLS = 1 << 2,
	MAY_LIST_SYMBOLS = 1 << 3,
	MAY_READ = 1 << 4,
	MAY_DOWNLOAD = 1 << 5, // snapshots and attachments hold users' memory
	MAY_DELETE = 1 << 6,
};

typedef unsigned permissions;

// The parameter that carries a token for clients that can set nothing but a URL.
#define KEY_PARAMETER "key"

struct call;

// Sets what the call is granted, or refuses it. It may block.
bool authorize(struct call *call);
