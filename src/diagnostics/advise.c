/*
 * advise.c
 *	  skewsalt.advise(): what the planner made of each join and aggregate, and why.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "aggregate/salted_reduce.h"
#include "diagnostics/display.h"
#include "diagnostics/findings.h"
#include "diagnostics/hot_lookups.h"
#include "diagnostics/planning_log.h"
#include "diagnostics/reasons.h"
#include "diagnostics/user_query.h"
#include "earlystop/early_stop_plan.h"
#include "planner/analysis/demand.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/cost/paths.h"
#include "planner/join/join_paths.h"
#include "planner/rewrite/rewrites.h"
#include "planner/window/window_createplan.h"

typedef struct Advisor
{
	PlanningLog *log;
	List *findings;
	List *outer_values; /* OuterValue, of the subqueries met so far */
	List *reported_groupings;
	Bitmapset *visited_subplans;
} Advisor;

/* What a path's ancestors make of it. */
typedef struct Place
{
	bool stops_at_match; /* they take only its first row */
	bool in_workers;
	bool is_cached; /* a SaltedSubquery stands in front of its query block */
} Place;

PG_FUNCTION_INFO_V1(skewsalt_advise);

static void visit_block(Advisor *advisor, PlannerInfo *root, Path *path, Place place);

static const char *
path_name(Path *path)
{
	switch (nodeTag(path))
	{
		case T_CustomPath:
			return castNode(CustomPath, path)->methods->CustomName;
		case T_AggPath:
			return agg_node_name(castNode(AggPath, path)->aggstrategy);
		case T_GroupingSetsPath:
			return agg_node_name(castNode(GroupingSetsPath, path)->aggstrategy);
		case T_SetOpPath:
			return "SetOp";
		case T_MinMaxAggPath:
			return "Result";
		default:
			return core_node_name(path->pathtype);
	}
}

/* What the path does, if it is one of ours. */
static Operation
salted_operation(const Path *path)
{
	const NodeEntry *entry = entry_of_path(path);

	return entry ? entry->operation : OPERATION_NONE;
}

static void
report(Advisor *advisor, const Finding *finding)
{
	advisor->findings = add_finding(advisor->findings, finding);
}

static void
note_skew(Finding *finding, const Verdict *verdict, List *keys)
{
	List *hot_keys = skew_of_keys(verdict, keys).hot_keys;
	HotKey *hottest = hot_keys ? linitial(hot_keys) : NULL;

	if (!hottest)
		return;
	finding->hot_keys = list_concat(finding->hot_keys, keys);
	if (!finding->hottest || hottest->share > finding->hottest->share)
		finding->hottest = hottest;
}

static Finding
describe_operation(Advisor *advisor, const LoggedVerdict *logged, Path *path, Relids relations,
				   Place place)
{
	static const char *const operations[] = {
		[OPERATION_AGGREGATE] = "aggregate", [OPERATION_DISTINCT] = "distinct",
		[OPERATION_JOIN] = "join",			 [OPERATION_WINDOW] = "window",
		[OPERATION_SET] = "set operation",	 [OPERATION_SUBQUERY] = "subquery",
		[OPERATION_SCAN] = "scan",			 [OPERATION_SORT] = "sort",
	};
	const Verdict *verdict = &logged->verdict;
	Finding finding = {verdict->root, operations[verdict->operation],
					   relation_names(verdict->root, relations), path_name(path),
					   .salted = entry_of_path(path) != NULL};

	note_skew(&finding, verdict, verdict->outer_keys);
	note_skew(&finding, verdict, verdict->inner_keys);
	finding.reason = finding.salted ?
						 reason_held_back(verdict, path, place.in_workers, advisor->log->query) :
						 reason_not_chosen(logged, advisor->log->query);
	return finding;
}

static void
report_join(Advisor *advisor, PlannerInfo *root, Path *path, Place place)
{
	bool is_adaptive = is_path_of(path, &salted_join_path_methods) &&
					   ((SaltedJoinPath *) path)->spec.replaces_loop;
	List *inputs = input_paths(path);
	const LoggedVerdict *logged =
		find_join_verdict(advisor->log, root, ((Path *) linitial(inputs))->parent->relids,
						  ((Path *) lsecond(inputs))->parent->relids);

	/* Where a constant condition gates a join, older servers do not ask extensions about it. */
	LoggedVerdict unasked = {{OPERATION_JOIN, root, .refusal = REFUSAL_CONSTANT_QUAL}};
	Finding finding =
		describe_operation(advisor, logged ? logged : &unasked, path, path->parent->relids, place);

	if (is_adaptive)
		finding.reason = adaptive_reason();
	report(advisor, &finding);
}

/* PostgreSQL 15 makes a UNION unique in a rel without relids, so they are taken from its input. */
static Relids
set_operation_relids(Path *path)
{
	while (bms_is_empty(path->parent->relids) && input_paths(path) != NIL)
		path = linitial(input_paths(path));
	return path->parent->relids;
}

static bool
has_reduction(Path *path)
{
	const NodeEntry *entry = entry_of_path(path);

	check_stack_depth();
	foreach_ptr(Path, input, IsA(path, SubqueryScanPath) ? NIL : input_paths(path))
	{
		if (has_reduction(input))
			return true;
	}
	return entry && entry->scan_methods == &salted_reduce_scan_methods;
}

static void
report_reduction(Advisor *advisor, const Verdict *verdict, Path *grouping)
{
	const RelOptInfo *join = verdict->multiplying_join;
	Finding finding = {
		verdict->root, "reduction",
		relation_names(verdict->root, join ? join->relids : verdict->root->all_baserels),
		"SaltedReduce", .salted = has_reduction(grouping)};

	if (!finding.salted)
	{
		if (join == NULL || verdict->refusal == REFUSAL_SMALL_INPUT)
			return;
		finding.node = path_name(grouping);
		finding.reason = reason_not_reduced(verdict, advisor->log->query);
	}
	report(advisor, &finding);
}

/* A grouping can take several nodes: partial and final, or one per partition. */
static void
report_grouping(Advisor *advisor, PlannerInfo *root, Path *path, Place place)
{
	RelOptInfo *rel = path->parent;
	const LoggedVerdict *logged;
	Finding finding;

	if (root->parse->setOperations)
	{
		report(advisor, &(Finding){root, IsA(path, SetOpPath) ? "set operation" : "distinct",
								   relation_names(root, set_operation_relids(path)),
								   path_name(path), .reason = set_operation_reason(advisor->log)});
		return;
	}

	if (rel->reloptkind == RELOPT_OTHER_UPPER_REL)
		rel = fetch_upper_rel(root, UPPERREL_GROUP_AGG, NULL);
	logged = find_grouping_verdict(advisor->log, root, rel);
	if (!logged || list_member_ptr(advisor->reported_groupings, rel))
		return;
	advisor->reported_groupings = lappend(advisor->reported_groupings, rel);
	finding = describe_operation(advisor, logged, path, root->all_baserels, place);
	if (root->parse->rtable != NIL && is_set_operation_input(linitial(root->parse->rtable)))
		finding.operation = "set operation";
	report(advisor, &finding);
	report_reduction(advisor, &logged->verdict, path);
}

static bool
is_over_salted_window(Path *path)
{
	RelOptInfo *rel = path->parent;

	while (path->parent == rel && salted_operation(path) != OPERATION_WINDOW)
		path = linitial(input_paths(path));
	return path->parent == rel;
}

/* A block has one verdict for all its windows, though each has its own keys. */
static void
report_window(Advisor *advisor, PlannerInfo *root, Path *path, Place place)
{
	const LoggedVerdict *logged = find_grouping_verdict(advisor->log, root, path->parent);
	LoggedVerdict own;
	Finding finding;

	if (!logged)
		return;
	own = *logged;
	if (IsA(path, WindowAggPath))
		own.verdict.outer_keys = get_sortgrouplist_exprs(
			((WindowAggPath *) path)->winclause->partitionClause, root->processed_tlist);
	else
		own.verdict.outer_keys = partition_exprs(((SaltedWindowPath *) path)->stage);
	finding = describe_operation(advisor, &own, path, root->all_baserels, place);
	if (!finding.salted && is_over_salted_window(path))
	{
		if (!finding.hottest)
			return;
		finding.reason = hot_window_reason;
	}
	report(advisor, &finding);
}

/* Only the sort for a block's ORDER BY has a verdict, and only if it is large. */
static void
report_sort(Advisor *advisor, PlannerInfo *root, Path *path, Place place)
{
	const LoggedVerdict *logged =
		find_grouping_verdict(advisor->log, root, fetch_upper_rel(root, UPPERREL_ORDERED, NULL));
	Finding finding;

	if (!logged || !pathkeys_contained_in(root->sort_pathkeys, path->pathkeys))
		return;
	finding = describe_operation(advisor, logged, path, root->all_baserels, place);
	report(advisor, &finding);
}

static void
report_first_rows(Advisor *advisor, PlannerInfo *root, Path *path, Relids relations)
{
	report(advisor, &(Finding){root, "first rows", relation_names(root, relations), path_name(path),
							   .salted = true});
}

static void
report_hot_lookups(Advisor *advisor, PlannerInfo *root, Path *scan, Place place)
{
	List *lookups = find_hot_lookups(root, scan, advisor->outer_values, place.stops_at_match);

	foreach_ptr(HotLookup, lookup, lookups)
	{
		Finding finding = {root,
						   "lookup",
						   relation_names(root, scan->parent->relids),
						   path_name(scan),
						   .hot_keys = list_make1(lookup->key),
						   .hottest = lookup->hot_key};

		finding.salted = lookup->correlated && place.is_cached;
		if (finding.salted)
			finding.node = "SaltedSubquery";
		else
			finding.reason = lookup->correlated ? hot_subquery_reason : hot_nested_loop_reason;
		report(advisor, &finding);
	}
}

static void
note_outer_value(Advisor *advisor, PlannerInfo *root, int param_id, Node *expression)
{
	OuterValue *value = palloc(sizeof(OuterValue));

	*value = (OuterValue){param_id, root, expression};
	advisor->outer_values = lappend(advisor->outer_values, value);
}

static bool
is_join(Path *path)
{
	return IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath) ||
		   salted_operation(path) == OPERATION_JOIN;
}

static bool
is_grouping(Path *path)
{
	return IsA(path, AggPath) || IsA(path, GroupPath) || IsA(path, GroupingSetsPath) ||
		   IsA(path, UpperUniquePath) || IsA(path, SetOpPath) || IsA(path, MinMaxAggPath) ||
		   salted_operation(path) == OPERATION_AGGREGATE;
}

static bool
is_subquery_cache(const Plan *plan)
{
	const NodeEntry *entry = entry_of_plan(plan);

	return entry && entry->operation == OPERATION_SUBQUERY;
}

static Plan *
note_subquery_cache(Plan *plan, void *found)
{
	*(bool *) found |= is_subquery_cache(plan);
	return plan;
}

/* A LATERAL subquery's path only marks the place, and a cheap statement gets no node there. */
static bool
is_cached_lateral(const Advisor *advisor, const Path *path)
{
	bool found = false;

	if (salted_operation(path) == OPERATION_SUBQUERY)
		walk_statement(advisor->log->plan, note_subquery_cache, &found);
	return found;
}

static void
visit_path(Advisor *advisor, PlannerInfo *root, Path *path, Place place)
{
	List *inputs = input_paths(path);
	ListCell *cell;

	check_stack_depth();
	if (IsA(path, SubqueryScanPath))
	{
		foreach_ptr(PlannerParamItem, lateral, path->parent->subplan_params)
			note_outer_value(advisor, root, lateral->paramId, lateral->item);
		visit_block(advisor, path->parent->subroot, linitial(inputs),
					(Place){.in_workers = place.in_workers,
							.is_cached = is_cached_lateral(advisor, linitial(inputs))});
		return;
	}

	/* A hot key costs a feed no more than any other. */
	if (entry_of_path(path) && entry_of_path(path)->scan_methods == &salted_feed_scan_methods)
	{
		report_first_rows(advisor, root, path, path->parent->relids);
		return;
	}

	if (salted_operation(path) == OPERATION_EARLY_STOP)
		report_first_rows(advisor, root, path, root->all_baserels);
	else if (is_join(path))
		report_join(advisor, root, path, place);
	else if (is_grouping(path))
		report_grouping(advisor, root, path, place);
	else if (IsA(path, WindowAggPath) || salted_operation(path) == OPERATION_WINDOW)
		report_window(advisor, root, path, place);
	else if (IsA(path, SortPath) || salted_operation(path) == OPERATION_SORT)
		report_sort(advisor, root, path, place);
	else if (!inputs && IS_SIMPLE_REL(path->parent))
		report_hot_lookups(advisor, root, path, place);

	place.in_workers |= IsA(path, GatherPath) || IsA(path, GatherMergePath);
	foreach(cell, inputs)
	{
		Demand demand = input_demand(input_use(root, path, foreach_current_index(cell)),
									 (Demand){.may_stop_early = place.stops_at_match});

		visit_path(advisor, root, lfirst(cell),
				   (Place){demand.may_stop_early, place.in_workers, place.is_cached});
	}
}

static bool
collect_subplans(Node *node, void *subplans)
{
	if (!node)
		return false;
	if (IsA(node, SubPlan))
		*(List **) subplans = lappend(*(List **) subplans, node);
	return expression_tree_walker(node, collect_subplans, subplans);
}

static void
visit_subplan(Advisor *advisor, PlannerInfo *root, SubPlan *subplan)
{
	PlannerInfo *subroot = list_nth(root->glob->subroots, subplan->plan_id - 1);
	Path *path = chosen_path(subroot);
	Plan *plan = list_nth(advisor->log->plan->subplans, subplan->plan_id - 1);
	ListCell *param_id;
	ListCell *argument;

	/* The plan drops the loser of two alternatives, and min() by an index has no final path. */
	if (!plan || !path || bms_is_member(subplan->plan_id, advisor->visited_subplans))
		return;
	advisor->visited_subplans = bms_add_member(advisor->visited_subplans, subplan->plan_id);

	forboth(param_id, subplan->parParam, argument, subplan->args)
		note_outer_value(advisor, root, lfirst_int(param_id), lfirst(argument));
	visit_block(
		advisor, subroot, path,
		(Place){subplan->subLinkType == EXISTS_SUBLINK, .is_cached = is_subquery_cache(plan)});
}

static void
visit_block(Advisor *advisor, PlannerInfo *root, Path *path, Place place)
{
	List *subplans = list_copy(root->init_plans);
	ListCell *cell;

	visit_path(advisor, root, path, place);
	query_tree_walker(root->parse, collect_subplans, &subplans, QTW_IGNORE_RC_SUBQUERIES);
	foreach(cell, subplans)
		visit_subplan(advisor, root, lfirst(cell));
}

static Plan *
note_citus_node(Plan *plan, void *found)
{
	if (IsA(plan, CustomScan) && strstr(((CustomScan *) plan)->methods->CustomName, "Citus "))
		*(const char **) found = ((CustomScan *) plan)->methods->CustomName;
	return plan;
}

static List *
advise_on(const UserQuery *statement, Query *query)
{
	Advisor advisor = {plan_with_log(statement, query)};
	PlannerInfo *root = advisor.log->root;
	const char *citus_node = NULL;

	walk_statement(advisor.log->plan, note_citus_node, &citus_node);
	check_user_privileges(statement, advisor.log->plan);

	/* The paths that we saw are for empty stand-ins of the tables. */
	if (citus_node)
		return add_finding(
			NIL,
			&(Finding){.operation = "query", .node = citus_node, .reason = distributed_reason});
	if (!root)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("another extension planned this query in place of the standard planner"));
	visit_block(&advisor, root, chosen_path(root), (Place){0});
	return advisor.findings;
}

Datum
skewsalt_advise(PG_FUNCTION_ARGS)
{
	UserQuery *statement = parse_user_query(fcinfo);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, statement->queries)
		return_findings((ReturnSetInfo *) fcinfo->resultinfo, advise_on(statement, lfirst(cell)));
	resume_caller(statement);
	return (Datum) 0;
}
