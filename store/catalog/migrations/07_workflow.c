#include "store/catalog/migrations/migrations.h"

const char add_workflow[] = "";
