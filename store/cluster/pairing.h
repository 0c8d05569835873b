// A database and a bucket belong together. With another bucket every original would seem lost, and
// new ones would go astray. So the database draws an identity, and an object in the bucket repeats
// it. For the thread that opens the store.
#pragma once

#include "store/catalog/postgres/shared.h"
#include "store/store.h"

#define IDENTITY_KEY "unspool-store"

// Connects to both, and waits a while for either that is away. One that is to write pairs them
// if both are new.
bool pairing_open(struct store *store, enum joining joining, struct error *err);
