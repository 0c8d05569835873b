// For the targets that run parts of the server.
#pragma once

#include "store/store.h"

// A store with a temporary folder and an empty catalog, but no lanes. It lasts until the end.
struct store *bare_store(void);
