/*
 * advise.c
 *	  skewsalt.advise(): what the planner made of each join and aggregate, and why.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "diagnostics/display.h"
#include "diagnostics/hot_lookups.h"
#include "planner/path_tree.h"
#include "diagnostics/planning_log.h"
#include "diagnostics/reasons.h"
#include "diagnostics/user_query.h"
#include "planner/registry.h"

typedef struct Advisor
{
	ReturnSetInfo *result;
	PlanningLog *log;
	List *outer_values; /* OuterValue, of the subqueries met so far */
	List *reported_groupings;
	Bitmapset *visited_subplans;
} Advisor;

/* One row of the result. */
typedef struct Finding
{
	const char *operation;
	List *relations; /* String */
	const char *node;
	bool salted;
	List *hot_keys; /* expressions */
	HotKey *hottest;
	Reason reason;
} Finding;

PG_FUNCTION_INFO_V1(skewsalt_advise);

static void visit_block(Advisor *advisor, PlannerInfo *root, Path *path, bool stops_at_match);

static Datum
text_array(List *strings)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, strings)
		accumArrayResult(array, CStringGetTextDatum(strVal(lfirst(cell))), false, TEXTOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

static List *
relation_names(PlannerInfo *root, Relids relids)
{
	List *names = NIL;

	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		RangeTblEntry *relation = planner_rt_fetch(relid, root);

		if (relation->rtekind != RTE_JOIN)
			names = lappend(names, makeString(relation->eref->aliasname));
	}
	return names;
}

/* The branches of a set operation have no names of their own, so these are of what they read. */
static List *
branch_relation_names(Path *path)
{
	PlannerInfo *branch = path->parent->subroot;
	List *names = NIL;
	ListCell *cell;

	check_stack_depth();
	if (branch && !branch->parse->setOperations)
		return relation_names(branch, branch->all_baserels);
	foreach(cell, input_paths(path))
		names = list_concat_unique(names, branch_relation_names(lfirst(cell)));
	return names;
}

static Datum
column_names(PlannerInfo *root, List *keys)
{
	List *columns = key_columns(keys);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		Var *column = lfirst(cell);
		RangeTblEntry *relation = planner_rt_fetch(column->varno, root);

		names = list_append_unique(names, makeString(quote_qualified_identifier(
											  relation->eref->aliasname,
											  get_rte_attribute_name(relation, column->varattno))));
	}
	return text_array(names);
}

static void
report(Advisor *advisor, PlannerInfo *root, const Finding *finding)
{
	/* pg_stats hides a frequency along with its value. */
	HotKey *shown = finding->hottest && finding->hottest->values ? finding->hottest : NULL;
	NullableDatum row[] = {
		text_field(finding->operation),
		{text_array(finding->relations)},
		text_field(finding->node),
		{BoolGetDatum(finding->salted)},
		{column_names(root, finding->hot_keys)},
		text_field(shown ? key_text(shown->values) : NULL),
		{Float4GetDatum(shown ? (float4) shown->share : 0), .isnull = !shown},
		text_field(finding->reason.name),
		text_field(finding->reason.advice),
	};

	return_row(advisor->result, row, lengthof(row));
}

static void
note_skew(Finding *finding, PlannerInfo *root, List *keys)
{
	List *hot_keys = keys ? estimate_key_skew(root, keys, NIL).hot_keys : NIL;
	HotKey *hottest = hot_keys ? linitial(hot_keys) : NULL;

	if (!hottest)
		return;
	finding->hot_keys = list_concat(finding->hot_keys, keys);
	if (!finding->hottest || hottest->share > finding->hottest->share)
		finding->hottest = hottest;
}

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
report_operation(Advisor *advisor, const Verdict *verdict, Path *path, Relids relations)
{
	static const char *const operations[] = {
		[OPERATION_AGGREGATE] = "aggregate", [OPERATION_DISTINCT] = "distinct",
		[OPERATION_JOIN] = "join",			 [OPERATION_WINDOW] = "window",
		[OPERATION_SET] = "set operation",	 [OPERATION_SUBQUERY] = "subquery",
		[OPERATION_SCAN] = "scan",
	};
	Finding finding = {operations[verdict->operation], relation_names(verdict->root, relations),
					   path_name(path), .salted = entry_of_path(path) != NULL};

	note_skew(&finding, verdict->root, verdict->outer_keys);
	note_skew(&finding, verdict->root, verdict->inner_keys);
	finding.reason = reason_for_verdict(verdict, finding.salted, advisor->log->query);
	report(advisor, verdict->root, &finding);
}

/* A grouping can count a join input's duplicates, with a node that belongs to no input's rel. */
static Relids
join_input_relids(Path *input)
{
	while (IS_UPPER_REL(input->parent))
		input = linitial(input_paths(input));
	return input->parent->relids;
}

static void
report_join(Advisor *advisor, PlannerInfo *root, Path *path)
{
	List *inputs = input_paths(path);
	const Verdict *verdict =
		find_join_verdict(advisor->log, root, join_input_relids(linitial(inputs)),
						  join_input_relids(lsecond(inputs)));

	/* Where a constant condition gates a join, older servers do not ask extensions about it. */
	Verdict unasked = {OPERATION_JOIN, root, .refusal = REFUSAL_CONSTANT_QUAL};

	report_operation(advisor, verdict ? verdict : &unasked, path, path->parent->relids);
}

/* A grouping can take several nodes: partial and final, one for each partition, or one below a
 * join. */
static void
report_grouping(Advisor *advisor, PlannerInfo *root, Path *path)
{
	RelOptInfo *rel = path->parent;
	const Verdict *verdict;

	if (root->parse->setOperations)
	{
		report(advisor, root,
			   &(Finding){"distinct", branch_relation_names(path), path_name(path),
						  .reason = set_operation_reason});
		return;
	}

	if (rel->reloptkind == RELOPT_OTHER_UPPER_REL)
		rel = fetch_upper_rel(root, UPPERREL_GROUP_AGG, NULL);
	verdict = find_grouping_verdict(advisor->log, root, rel);
	if (!verdict || list_member_ptr(advisor->reported_groupings, rel))
		return;
	advisor->reported_groupings = lappend(advisor->reported_groupings, rel);
	report_operation(advisor, verdict, path, root->all_baserels);
}

static void
report_window(Advisor *advisor, PlannerInfo *root, WindowAggPath *path)
{
	Finding finding = {"window", relation_names(root, root->all_baserels), path_name(&path->path),
					   .reason = hot_window_reason};

	/* The statistics describe the rows before grouping. */
	if (root->parse->groupClause || root->parse->hasAggs)
		return;
	note_skew(&finding, root,
			  get_sortgrouplist_exprs(path->winclause->partitionClause, root->processed_tlist));
	if (finding.hottest)
		report(advisor, root, &finding);
}

static void
report_hot_lookups(Advisor *advisor, PlannerInfo *root, Path *scan, bool stops_at_match)
{
	List *lookups = find_hot_lookups(root, scan, advisor->outer_values, stops_at_match);
	ListCell *cell;

	foreach(cell, lookups)
	{
		HotLookup *lookup = lfirst(cell);

		report(advisor, root,
			   &(Finding){"lookup", relation_names(root, scan->parent->relids), path_name(scan),
						  .hot_keys = list_make1(lookup->key), .hottest = lookup->hot_key,
						  .reason =
							  lookup->correlated ? hot_subquery_reason : hot_nested_loop_reason});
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
		   IsA(path, UpperUniquePath) || IsA(path, MinMaxAggPath) ||
		   salted_operation(path) == OPERATION_AGGREGATE;
}

/* Whether a path takes only the first row of this input, given whether its caller does of it. */
static bool
input_stops_at_match(Path *path, Path *input, bool stops_at_match)
{
	if (IsA(path, NestPath))
	{
		JoinPath *join = (JoinPath *) path;

		return input == join->innerjoinpath &&
			   (join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI);
	}
	if (IsA(path, LimitPath))
		return castNode(LimitPath, path)->limitCount != NULL;
	return stops_at_match &&
		   (IsA(path, ProjectionPath) || IsA(path, AppendPath) || IsA(path, MemoizePath));
}

static void
visit_path(Advisor *advisor, PlannerInfo *root, Path *path, bool stops_at_match)
{
	List *inputs = input_paths(path);
	ListCell *cell;

	check_stack_depth();
	if (IsA(path, SubqueryScanPath))
	{
		foreach(cell, path->parent->subplan_params)
		{
			PlannerParamItem *lateral = lfirst(cell);

			note_outer_value(advisor, root, lateral->paramId, lateral->item);
		}
		visit_block(advisor, path->parent->subroot, linitial(inputs), false);
		return;
	}

	if (is_join(path))
		report_join(advisor, root, path);
	else if (is_grouping(path) || salted_operation(path) == OPERATION_WINDOW)
		report_grouping(advisor, root, path);
	else if (IsA(path, WindowAggPath))
		report_window(advisor, root, castNode(WindowAggPath, path));
	else if (!inputs && IS_SIMPLE_REL(path->parent))
		report_hot_lookups(advisor, root, path, stops_at_match);

	foreach(cell, inputs)
		visit_path(advisor, root, lfirst(cell),
				   input_stops_at_match(path, lfirst(cell), stops_at_match));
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
	ListCell *param_id;
	ListCell *argument;

	/* The plan drops the loser of two alternatives, and min() by an index has no final path. */
	if (!list_nth(advisor->log->plan->subplans, subplan->plan_id - 1) || !path ||
		bms_is_member(subplan->plan_id, advisor->visited_subplans))
		return;
	advisor->visited_subplans = bms_add_member(advisor->visited_subplans, subplan->plan_id);

	forboth(param_id, subplan->parParam, argument, subplan->args)
		note_outer_value(advisor, root, lfirst_int(param_id), lfirst(argument));
	visit_block(advisor, subroot, path, subplan->subLinkType == EXISTS_SUBLINK);
}

static void
visit_block(Advisor *advisor, PlannerInfo *root, Path *path, bool stops_at_match)
{
	List *subplans = list_copy(root->init_plans);
	ListCell *cell;

	visit_path(advisor, root, path, stops_at_match);
	query_tree_walker(root->parse, collect_subplans, &subplans, QTW_IGNORE_RC_SUBQUERIES);
	foreach(cell, subplans)
		visit_subplan(advisor, root, lfirst(cell));
}

Datum
skewsalt_advise(PG_FUNCTION_ARGS)
{
	UserQuery *statement = parse_user_query(fcinfo);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, statement->queries)
	{
		Advisor advisor = {(ReturnSetInfo *) fcinfo->resultinfo,
						   plan_with_log(statement, lfirst(cell))};
		PlannerInfo *root = advisor.log->root;

		check_user_privileges(statement, advisor.log->plan);
		visit_block(&advisor, root, chosen_path(root), false);
	}
	return (Datum) 0;
}
