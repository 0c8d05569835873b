// The admin token, which an operator finds in a file of the data folder, and may replace there.
// Safe from any thread that may block.
//
// Of several nodes, only the one that made the token has the file. A node's file counts when it is
// new or has changed, and so cannot bring back a token that another node has replaced.
#pragma once

#include "store/tokens.h"

#define ADMIN_TOKEN_NAME "admin"
#define ADMIN_TOKEN_FILE "admin-token"

// At start: adopts the file, first writing it if it is absent and is this server's to write.
bool admin_token_set_up(struct store *store, bool *created, struct error *err);
// Writes a new token to the file.
bool admin_token_renew(struct store *store, struct error *err);
// Makes the token in the file the one with ADMIN_TOKEN_NAME.
bool admin_token_adopt(struct store *store, struct error *err);
