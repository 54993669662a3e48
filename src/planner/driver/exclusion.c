/*
 * exclusion.c
 *	  The statements that skewsalt.excluded_queries leaves to core.
 */
#include "postgres.h"

#include "tcop/pquery.h"
#include "utils/backend_status.h"

#include "planner/driver/driver.h"
#include "settings.h"

static bool
is_listed(int64 query_id)
{
	for (int i = 0; i < skewsalt_excluded_queries->count; i++)
	{
		if (skewsalt_excluded_queries->ids[i] == query_id)
			return true;
	}
	return false;
}

/* EXECUTE and PL/pgSQL run a query in a portal of its own, which has that query's text. */
static bool
is_utility_text(const char *source)
{
	const PlannedStmt *statement;

	if (ActivePortal == NULL || source != ActivePortal->sourceText)
		return false;
	statement = PortalGetPrimaryStmt(ActivePortal);
	return statement && statement->utilityStmt && !IsA(statement->utilityStmt, ExplainStmt);
}

/*
 * The query in a utility statement is planned with the client's own text, and users know it by the
 * id of that whole statement.  A function's queries have other texts.  Their plans outlive the
 * statement, so they go by their own ids.
 */
int64
known_query_id(int64 own_id, const char *source)
{
	if (!is_utility_text(source) || pgstat_get_my_query_id() == 0)
		return own_id;
	return (int64) pgstat_get_my_query_id();
}

bool
is_excluded(const Query *query, const char *source)
{
	return skewsalt_excluded_queries != NULL &&
		   (is_listed((int64) query->queryId) ||
			is_listed(known_query_id((int64) query->queryId, source)));
}
