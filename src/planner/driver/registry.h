/*
 * registry.h
 *	  The list of skewsalt's nodes, and the stages of planning in which each takes part.
 */
#ifndef SKEWSALT_PLANNER_DRIVER_REGISTRY_H
#define SKEWSALT_PLANNER_DRIVER_REGISTRY_H

#include "nodes/extensible.h"
#include "utils/selfuncs.h"

#include "planner/context/verdict.h"

/* extra is what create_upper_paths_hook gets for the stage. */
typedef void (*UpperPathsCallback)(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *output_rel,
								   void *extra);

/*
 * Every field is optional.  Callbacks run in the order of the registry, and can read
 * current_statement (see statement.h).  They run for every statement, however small, so each must
 * first make sure in a few instructions that it has work to do.
 */
typedef struct NodeEntry
{
	const CustomScanMethods *scan_methods; /* its paths' methods must have the same CustomName */
	const bool *enabled;				   /* its skewsalt.enable_* setting */
	Operation operation;				   /* what advise() and profile() take the node for */
	bool has_team;						   /* its executor state is a SaltedNode */

	/*
	 * Normally no callback runs while the node is off.  With this set, those that make paths still
	 * run when a hint or advise() wants a verdict, and must obey PathOptions.forbidden.
	 */
	bool reports_when_off;

	/* Stage 1, which a statement of one block skips: changes it in place, and must never lose. */
	void (*rewrite)(Query *query);

	/*
	 * For a rewrite that may lose: returns a rewritten copy of the best form so far, or NULL.  The
	 * copy is planned, and is kept if it is cheaper or under skewsalt.force.
	 */
	Query *(*other_form)(const Query *query);

	/* Stage 2: supplies a column's statistics and returns true, as get_relation_stats_hook does. */
	bool (*column_statistics)(PlannerInfo *root, RangeTblEntry *rte, AttrNumber column,
							  VariableStatData *variable);

	/* Stage 2: core has just added its own paths to the rel. */
	void (*base_paths)(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *rte);
	void (*join_paths)(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
					   RelOptInfo *inner_rel, JoinType jointype, JoinPathExtraData *extra);
	UpperPathsCallback upper_paths[UPPERREL_FINAL + 1];

	/* Stage 3: adjusts each form's plan, whose references are resolved.  See plan_walk.h. */
	void (*finish)(PlannedStmt *plan);

	/* After an execution: how often the node gave up one method for another, in all participants.
	 */
	uint64 (*count_method_changes)(const PlanState *node);
} NodeEntry;

extern const NodeEntry node_registry[];
extern const int node_registry_length;

#define foreach_node_entry(entry)                                                                  \
	for (const NodeEntry *(entry) = node_registry; (entry) < node_registry + node_registry_length; \
		 (entry)++)

/* NULL for core's paths and plans, and for those of other extensions. */
extern const NodeEntry *entry_of_path(const Path *path);
extern const NodeEntry *entry_of_plan(const Plan *plan);

extern bool has_salted_node(PlannedStmt *plan);

#endif
