/*
 * statement.h
 *	  What is known about the statement that is being planned, and who follows its planning.
 */
#ifndef SKEWSALT_PLANNER_CONTEXT_STATEMENT_H
#define SKEWSALT_PLANNER_CONTEXT_STATEMENT_H

#include "nodes/params.h"
#include "optimizer/planner.h"

#include "planner/context/options.h"
#include "planner/context/verdict.h"

#define MAX_PLANNER_CLIENTS 4

/* One way to write the statement, and what came of planning it. */
typedef struct Form
{
	PlannerInfo *root; /* of the outermost query block, once its paths are complete */
	PlannedStmt *plan;
	bool is_steered; /* core may have chosen otherwise without us; needs Statement.unplanned */
	bool is_futile;	 /* what it was proposed for did not come about */
	const PlannerInfo *short_block; /* the last whose joins were found to need no pass */
	struct FormState *states;		/* see form_state() */

	/* The work of planning it. */
	int nscans;
	int npairs;
	List *joins; /* see surviving_joins(); needs Statement.unplanned */
} Form;

/* How much of core's plan another planning must keep.  Each includes those before it. */
typedef enum Caution
{
	KEEP_NOTHING,
	KEEP_STOPS,		 /* what lies below a stop that spares a failure */
	KEEP_JOIN_ORDER, /* in the exposed blocks, a join may be replaced only in its place */
	KEEP_JOINS,		 /* the joins of those blocks, and all estimates */
	KEEP_PATHS,		 /* all of them, which leaves the finishing passes */
} Caution;

typedef struct Statement
{
	const char *source; /* may be NULL, or hold other statements too */
	int cursor_options;
	ParamListInfo params;
	MemoryContext context;	/* lasts as long as planning does, unlike that of a GEQO trial */
	int nblocks;			/* query blocks, with those of its views */
	bool has_inner_tables;	/* a block other than the outermost reads something */
	bool has_other_forms;	/* perhaps */
	bool joins_many_tables; /* in some block */

	Refusal refusal;			/* why the whole statement is left to core, if it is */
	bool began_with_hash_joins; /* the value of enable_hashjoin */
	bool may_be_pinned;			/* see scans_are_pinned() */
	bool as_written;			/* it must not be planned in another form */
	bool calls_in_workers;		/* the last form: see worker_calls.c */
	bool is_hinted;				/* the user chooses its plan, and so what its expressions see */
	int row_locks;				/* see row_locks.c */
	List *doubtful_parents;		/* see Dependence.on_children_of */

	Query *unplanned;  /* a copy, if it may have to be planned again */
	List *known_joins; /* InputPair: a block that these cover tries no others */

	/* See late_keys.c. */
	bool seeks_late_keys; /* its plan may run for other keys */
	bool knows_late_keys; /* its plan is for their present values alone */
	bool is_second_plan;  /* and core would have planned it without those of the parameters */
	List *late_keys;

	/* While it is planned again for safety: see guard_errors(). */
	const struct Exposure *core_exposure;
	Caution caution;
	List *exposed_blocks;
	int unsafe_passes; /* those with one of these PASS_* flags are off */
	Refusal unsafe_reason;

	Form *form;			  /* the one being planned, and in the end the one that is kept */
	Refusal pass_refusal; /* why the pass that is running is off, if it is */

	int nclients;
	const struct PlannerClient *clients[MAX_PLANNER_CLIENTS]; /* those that follow it */
	void *client_states[MAX_PLANNER_CLIENTS];
} Statement;

/*
 * A client steers or watches planning, and adds no node of its own accord.  It hears of a stage
 * after the passes do, so it has the last word.  All callbacks but begin() are optional.
 */
typedef struct PlannerClient
{
	/* Returns the client's state for the statement, or NULL to hear no more of it. */
	void *(*begin)(Statement *statement, Query *query);

	/* A query block has opened a table, and has made no path for it yet. */
	void (*open_table)(PlannerInfo *root);

	void (*begin_join_search)(PlannerInfo *root);
	void (*end_join_search)(PlannerInfo *root, RelOptInfo *top_rel);

	/* Called before the passes.  Returns true to hide the pair from them and other extensions. */
	bool (*intercept_join)(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
						   RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);

	void (*upper_paths)(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
						RelOptInfo *output_rel, void *extra);

	/* See get_path_options() and report_verdict(). */
	void (*adjust_options)(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
						   PathOptions *options);
	void (*note_verdict)(const Verdict *verdict);

	/* The plan is complete. */
	void (*finish)(const Form *kept);

	/* Called last, and after an error too. */
	void (*end)(void);
} PlannerClient;

/* The innermost statement, as planning nests when it evaluates a function.  NULL outside it. */
extern Statement *current_statement;

/* Core's planner, or the hook of an extension that was loaded earlier. */
extern planner_hook_type next_planner;

/* Has it plan the query, which is used up, as the current statement's new form. */
extern Form *begin_form(Query *query);

/* What the client's begin() returned for the current statement. */
extern void *client_state(const PlannerClient *client);

/*
 * Memory for the form that is being planned, zeroed at first use.  The address of any static
 * object serves as the key.  A finishing pass gets the state of the plan's own form.
 */
extern void *form_state(const void *key, Size size);

/* A test of a table that a join search would repeat for each pair.  It runs once. */
typedef enum TableFact
{
	TABLE_MAY_FAIL,
	TABLE_IS_READ_IN_BATCHES,
	NTABLE_FACTS,
} TableFact;

extern bool table_fact(PlannerInfo *root, const RelOptInfo *rel, TableFact fact,
					   bool (*test)(PlannerInfo *, const RelOptInfo *));

/* Calls the callback of each client that follows the current statement and has one. */
#define NOTIFY_CLIENTS(callback, ...)                                                              \
	for (int client_ = 0; current_statement && client_ < current_statement->nclients; client_++)   \
	{                                                                                              \
		if (current_statement->clients[client_]->callback)                                         \
			current_statement->clients[client_]->callback(__VA_ARGS__);                            \
	}

#endif
