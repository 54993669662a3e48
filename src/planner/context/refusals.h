/*
 * refusals.h
 *	  The reasons for offering no salted path, and how each is put to the user.
 */
#ifndef SKEWSALT_PLANNER_CONTEXT_REFUSALS_H
#define SKEWSALT_PLANNER_CONTEXT_REFUSALS_H

/* Each has a row in refusals.c, which says what it means, and one in docs/troubleshooting.md. */
typedef enum Refusal
{
	REFUSAL_NONE, /* a path was offered, and cost decides */
	REFUSAL_DISABLED,
	REFUSAL_NODE_DISABLED,
	REFUSAL_EXCLUDED,
	REFUSAL_LARGE_STATEMENT,
	REFUSAL_CHANGING_SETTINGS,
	REFUSAL_HINT,
	REFUSAL_SMALL_INPUT,
	REFUSAL_ROW_LOCKS,
	REFUSAL_VOLATILE,
	REFUSAL_MAY_FAIL,
	REFUSAL_EARLY_STOP,
	REFUSAL_NOT_TABLES,
	REFUSAL_RECORD_COLUMN,
	REFUSAL_UNHASHABLE_KEY,
	REFUSAL_LATERAL,
	REFUSAL_JOIN_TYPE,
	REFUSAL_CONSTANT_QUAL,
	REFUSAL_GROUPING_SETS,
	REFUSAL_SORTED_INPUT,
	REFUSAL_UNKNOWN_LIMIT,
	REFUSAL_MANY_SORTS,
	REFUSAL_WINDOW_INPUT,
	REFUSAL_UNSAFE_AGGREGATE,
	REFUSAL_DIRECT_SUBQUERY,
	REFUSAL_EVERY_ROW,
	REFUSAL_KEY_TYPE,
	REFUSAL_CTE_USE,
	NREFUSALS
} Refusal;

/* Which of the user's own functions may be the cause, and could be declared otherwise. */
typedef enum Suspects
{
	SUSPECT_NONE,
	SUSPECT_VOLATILE,
	SUSPECT_NOT_PARALLEL_SAFE,
} Suspects;

typedef struct RefusalText
{
	const char *name;	/* advise()'s reason */
	const char *cause;	/* ends the warning for a hint that required the node */
	const char *advice; /* advise()'s advice, unless it can name a suspect */
	Suspects suspects;
} RefusalText;

extern const RefusalText *refusal_text(Refusal refusal);

#endif
