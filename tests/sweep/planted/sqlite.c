#include <sqlite3ext.h>

#include "lose.h"

SQLITE_EXTENSION_INIT1

static void work(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    LOSE(sqlite3_malloc(200));
    sqlite3_result_int(context, 1);
}

int sqlite3_planted_init(sqlite3 *database, char **error, const sqlite3_api_routines *api)
{
    SQLITE_EXTENSION_INIT2(api);
    return sqlite3_create_function(database, "work", 0, SQLITE_UTF8, NULL, work, NULL, NULL);
}
