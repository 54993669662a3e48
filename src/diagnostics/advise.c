/*
 * advise.c
 *	  skewsalt.advise(): what the planner made of each part of a query, and why.
 *
 * Each of the chosen paths on which a pass gave a verdict makes a row.  So does each node of ours
 * in the finished plan that those rows leave out.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "compat.h"
#include "diagnostics/activation.h"
#include "diagnostics/advise.h"
#include "diagnostics/display.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/join/join_paths.h"
#include "planner/rewrite/rewrites.h"
#include "planner/window/window_paths.h"

/* A row of the result. */
typedef struct Finding
{
	PlannerInfo *root; /* NULL if it comes from the finished plan */
	const char *operation;
	List *relations; /* String */
	const char *node;
	bool salted;
	List *hot_columns; /* String */
	HotKey *hottest;
	Reason reason;
	const Verdict *verdict; /* whose costs are to be shown */
} Finding;

typedef struct Advisor
{
	VerdictLog *log;
	List *findings;
	Bitmapset *cached_params; /* those that a SaltedSubquery reads */
	const char *citus_node;
	int gathers; /* above the path that is being visited */
} Advisor;

PG_FUNCTION_INFO_V1(skewsalt_advise);

static void visit_block(Advisor *advisor, PlannerInfo *root, Path *path);

/* Core calls a branch of a set operation *SELECT*, and a number. */
static bool
is_part_of_set_operation(const RangeTblEntry *relation)
{
	return is_set_operation_input(relation) ||
		   (relation->rtekind == RTE_SUBQUERY && strstr(relation->eref->aliasname, "*SELECT*"));
}

/* A partition has its parent's alias, and a set operation's part goes by those of what it reads. */
static List *
relation_names(PlannerInfo *root, Relids relids)
{
	List *names = NIL;

	check_stack_depth();
	for (int relid = -1; (relid = bms_next_member(relids, relid)) >= 0;)
	{
		RangeTblEntry *relation = planner_rt_fetch(relid, root);
		PlannerInfo *block =
			root->simple_rel_array[relid] ? root->simple_rel_array[relid]->subroot : NULL;
		Relids parts = block ? block->all_baserels : NULL;

		for (int i = 1; relation->inh && root->append_rel_array && i < root->simple_rel_array_size;
			 i++)
		{
			if (root->append_rel_array[i] && root->append_rel_array[i]->parent_relid == relid)
				parts = bms_add_member(parts, i);
		}
		if (is_part_of_set_operation(relation))
			names = list_concat_unique(names, relation_names(block ? block : root, parts));
		else if (relation->rtekind != RTE_JOIN)
			names = list_append_unique(names, makeString(relation->eref->aliasname));
	}
	return names;
}

/* Partitions may differ in their nodes and hot keys, and still call for one piece of advice. */
static void
report(Advisor *advisor, Finding finding)
{
	foreach_ptr(Finding, known, advisor->findings)
	{
		if (known->root != finding.root || known->salted != finding.salted ||
			strcmp(known->operation, finding.operation) != 0 ||
			!equal(known->relations, finding.relations) ||
			(finding.root == NULL && known->node != finding.node) ||
			(known->hottest && finding.hottest && !equal(known->hot_columns, finding.hot_columns)))
			continue;
		if (finding.hottest && (!known->hottest || finding.hottest->share > known->hottest->share))
			*known = finding;
		return;
	}
	advisor->findings = lappend(advisor->findings, palloc_copy(finding));
}

static void
note_skew(Finding *finding, PlannerInfo *root, List *keys)
{
	List *hot_keys = keys ? estimate_key_skew(root, keys, NIL).hot_keys : NIL;
	HotKey *hottest = hot_keys ? linitial(hot_keys) : NULL;

	if (hottest && (!finding->hottest || hottest->share > finding->hottest->share))
		finding->hottest = hottest;
	foreach_node(Var, column, hottest ? key_columns(keys) : NIL)
	{
		RangeTblEntry *table = planner_rt_fetch(column->varno, root);
		char *alias = is_part_of_set_operation(table) ? NULL : table->eref->aliasname;
		char *name =
			quote_qualified_identifier(alias, get_rte_attribute_name(table, column->varattno));

		finding->hot_columns = list_append_unique(finding->hot_columns, makeString(name));
	}
}

static const char *
path_name(Path *path)
{
	if (IsA(path, CustomPath))
		return ((CustomPath *) path)->methods->CustomName;
	if (IsA(path, GroupingSetsPath))
		return agg_node_name(((GroupingSetsPath *) path)->aggstrategy);
	if (IsA(path, AggPath))
		return agg_node_name(((AggPath *) path)->aggstrategy);
	return IsA(path, MinMaxAggPath) ? "Result" : core_node_name(path->pathtype);
}

static const char *
custom_name(const Plan *plan)
{
	return IsA(plan, CustomScan) ? ((const CustomScan *) plan)->methods->CustomName : "";
}

/* Whether the path or an input in its query block is the named node. */
static bool
has_node(Path *path, const char *name)
{
	check_stack_depth();
	foreach_ptr(Path, input, IsA(path, SubqueryScanPath) ? NIL : input_paths(path))
	{
		if (has_node(input, name))
			return true;
	}
	return IsA(path, CustomPath) && strcmp(path_name(path), name) == 0;
}

static Finding
describe(Advisor *advisor, const LoggedVerdict *logged, const char *operation, Path *path)
{
	const Verdict *verdict = &logged->verdict;
	Relids relids =
		verdict->operation == OPERATION_JOIN ? path->parent->relids : verdict->root->all_baserels;
	Finding finding = {verdict->root,
					   operation,
					   relation_names(verdict->root, relids),
					   path_name(path),
					   entry_of_path(path) != NULL,
					   .verdict = verdict};

	if (!finding.salted)
		finding.reason = reason_not_chosen(logged, advisor->log->query);
	else if (advisor->gathers == 0)
		finding.reason = reason_for_no_workers(verdict, path, advisor->log->query);
	return finding;
}

static void
report_join(Advisor *advisor, PlannerInfo *root, Path *path)
{
	Path *outer = linitial(input_paths(path));
	Path *inner = lsecond(input_paths(path));
	const LoggedVerdict *logged =
		find_verdict(advisor->log, root, outer->parent->relids, inner->parent->relids);

	/* Where a constant condition gates a join, older servers do not ask extensions about it. */
	LoggedVerdict unasked = {{OPERATION_JOIN, root, .refusal = REFUSAL_CONSTANT_QUAL}};
	Finding finding = describe(advisor, logged ? logged : &unasked, "join", path);
	bool replaces_loop = finding.salted && ((SaltedJoinPath *) path)->spec.replaces_loop;

	note_skew(&finding, root, finding.verdict->outer_keys);
	note_skew(&finding, root, finding.verdict->inner_keys);
	if (replaces_loop)
		finding.reason = adaptive_reason;
	if (replaces_loop || logged == NULL)
		finding.verdict = NULL;
	report(advisor, finding);
}

/* One that is still in core's form.  15 makes a UNION unique in a rel without relids. */
static void
report_set_operation(Advisor *advisor, PlannerInfo *root, Path *path)
{
	Finding finding = {root, IsA(path, SetOpPath) ? "set operation" : "distinct", NIL,
					   path_name(path), .reason = set_operation_reason(advisor->log)};

	while (bms_is_empty(path->parent->relids) && input_paths(path) != NIL)
		path = linitial(input_paths(path));
	finding.relations = relation_names(root, path->parent->relids);
	report(advisor, finding);
}

/* A grouping can take several nodes: partial and final, or one per partition. */
static void
report_grouping(Advisor *advisor, const LoggedVerdict *logged, Path *path)
{
	const Verdict *verdict = &logged->verdict;
	PlannerInfo *root = verdict->root;
	const RelOptInfo *join = verdict->multiplying_join;
	Finding finding = describe(
		advisor, logged, verdict->operation == OPERATION_DISTINCT ? "distinct" : "aggregate", path);
	Finding reduction = {root, "reduction",
						 join ? relation_names(root, join->relids) : finding.relations,
						 "SaltedReduce", has_node(path, "SaltedReduce")};

	if (root->parse->rtable != NIL && is_set_operation_input(linitial(root->parse->rtable)))
		finding.operation = "set operation";
	note_skew(&finding, root, verdict->outer_keys);
	report(advisor, finding);

	if (!reduction.salted)
	{
		reduction.node = finding.node;
		reduction.reason = reason_not_reduced(verdict, advisor->log->query);
	}
	if (reduction.salted || (join && verdict->refusal != REFUSAL_SMALL_INPUT))
		report(advisor, reduction);
}

/* A block has one verdict for all its windows, though each has its own keys. */
static void
report_window(Advisor *advisor, const LoggedVerdict *logged, Path *path)
{
	PlannerInfo *root = logged->verdict.root;
	Finding finding =
		describe(advisor, logged,
				 logged->verdict.operation == OPERATION_DISTINCT ? "distinct" : "window", path);
	bool is_only_sorted = !finding.salted && has_node(path, "SaltedWindow");
	List *keys = finding.salted ?
					 partition_exprs(((SaltedWindowPath *) path)->stage) :
					 get_sortgrouplist_exprs(((WindowAggPath *) path)->winclause->partitionClause,
											 root->processed_tlist);

	/* The statistics describe the rows before they are grouped. */
	note_skew(&finding, root, root->parse->groupClause || root->parse->hasAggs ? NIL : keys);
	if (is_only_sorted)
		finding.reason = hot_window_reason;
	if (finding.hottest || !is_only_sorted)
		report(advisor, finding);
}

/* Notes the tables of a correlated subquery, and the skew of the keys that it looks up in them. */
static void
note_lookups(Finding *finding, PlannerInfo *root, List *params)
{
	check_stack_depth();
	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		RelOptInfo *rel = find_base_rel(root, relid);

		if (rel->subroot)
			note_lookups(finding, rel->subroot, params);
		else
			finding->relations =
				list_concat_unique(finding->relations, relation_names(root, rel->relids));
		foreach_node(RestrictInfo, filter, rel->baserestrictinfo)
		{
			if (filter->mergeopfamilies && bms_overlap_list(pull_paramids(filter->clause), params))
				note_skew(finding, root, key_columns(list_make1(filter->clause)));
		}
	}
}

/* params are the ids of those that correlate it, if any do. */
static void
visit_subquery(Advisor *advisor, PlannerInfo *root, Path *path, List *params, const char *node)
{
	bool is_cached = bms_overlap_list(advisor->cached_params, params);
	Finding finding = {root, "lookup", NIL, is_cached ? "SaltedSubquery" : node, is_cached};

	if (params != NIL)
		note_lookups(&finding, root, params);
	if (finding.relations != NIL && !is_cached)
		finding.reason = reason_not_cached(advisor->log, root, finding.hottest != NULL);
	if (finding.relations != NIL)
		report(advisor, finding);
	visit_block(advisor, root, path);
}

static void
report_path(Advisor *advisor, PlannerInfo *root, Path *path)
{
	Operation ours = entry_of_path(path) ? entry_of_path(path)->operation : OPERATION_NONE;
	bool is_sort = ours == OPERATION_SORT || IsA(path, SortPath);
	bool is_grouping = ours == OPERATION_AGGREGATE || IsA(path, AggPath) || IsA(path, GroupPath) ||
					   IsA(path, GroupingSetsPath) || IsA(path, UpperUniquePath) ||
					   IsA(path, SetOpPath) || IsA(path, MinMaxAggPath);
	RelOptInfo *rel = is_sort					 ? fetch_upper_rel(root, UPPERREL_ORDERED, NULL) :
					  IS_OTHER_REL(path->parent) ? fetch_upper_rel(root, UPPERREL_GROUP_AGG, NULL) :
												   path->parent;
	const LoggedVerdict *logged = find_verdict(advisor->log, rel, NULL, NULL);

	if (ours == OPERATION_JOIN || IsA(path, NestPath) || IsA(path, MergePath) ||
		IsA(path, HashPath))
		report_join(advisor, root, path);
	else if (is_grouping && root->parse->setOperations)
		report_set_operation(advisor, root, path);
	else if (logged && is_grouping)
		report_grouping(advisor, logged, path);
	else if (logged && (ours == OPERATION_WINDOW || IsA(path, WindowAggPath)))
		report_window(advisor, logged, path);
	else if (logged && is_sort && pathkeys_contained_in(root->sort_pathkeys, path->pathkeys) &&
			 !has_node(path, "SaltedFeed"))
		report(advisor, describe(advisor, logged, "sort", path));
}

static void
visit_path(Advisor *advisor, PlannerInfo *root, Path *path)
{
	bool is_gather = IsA(path, GatherPath) || IsA(path, GatherMergePath);
	List *params = NIL;

	check_stack_depth();
	report_path(advisor, root, path);
	foreach_ptr(PlannerParamItem, lateral, path->parent->subplan_params)
		params = lappend_int(params, lateral->paramId);

	advisor->gathers += is_gather;
	foreach_ptr(Path, input, input_paths(path))
	{
		if (IsA(path, SubqueryScanPath))
			visit_subquery(advisor, path->parent->subroot, input, params, path_name(path));
		else
			visit_path(advisor, root, input);
	}
	advisor->gathers -= is_gather;
}

static void
visit_block(Advisor *advisor, PlannerInfo *root, Path *path)
{
	RelOptInfo *final_rel = fetch_upper_rel(root, UPPERREL_FINAL, NULL);
	const LoggedVerdict *stop = find_verdict(advisor->log, final_rel, NULL, NULL);
	List *subplans = list_copy(root->init_plans);

	if (stop && stop->verdict.refusal != REFUSAL_NONE)
		report(advisor, (Finding){root, "first rows", relation_names(root, root->all_baserels),
								  "Limit", .reason = reason_not_chosen(stop, advisor->log->query)});
	visit_path(advisor, root, path);

	query_tree_walker(root->parse, collect_subplans, &subplans, QTW_IGNORE_RC_SUBQUERIES);
	foreach_node(SubPlan, subplan, list_concat_unique(NIL, subplans))
	{
		PlannerInfo *subroot = list_nth(root->glob->subroots, subplan->plan_id - 1);
		Plan *plan = list_nth(advisor->log->plan->subplans, subplan->plan_id - 1);
		const LoggedVerdict *cte = find_verdict(advisor->log, subroot, NULL, NULL);

		/* The plan drops the loser of two alternatives, and min() by an index has no final path. */
		if (plan == NULL || chosen_path(subroot) == NULL)
			continue;
		if (cte && cte->verdict.operation == OPERATION_CTE && cte->verdict.refusal != REFUSAL_NONE)
			report(advisor,
				   (Finding){subroot, "cte", relation_names(subroot, subroot->all_baserels),
							 "CTE Scan", .reason = reason_not_chosen(cte, advisor->log->query)});

		/* A SaltedMembership gives its subquery parameters of its own. */
		visit_subquery(advisor, subroot, chosen_path(subroot),
					   strstr(custom_name(plan), "Membership") ? NIL : subplan->parParam,
					   "SubPlan");
	}
}

static Plan *
survey_node(Plan *plan, void *context)
{
	Advisor *advisor = context;

	if (entry_of_plan(plan) && entry_of_plan(plan)->operation == OPERATION_SUBQUERY)
		advisor->cached_params = bms_add_members(advisor->cached_params, plan->extParam);
	if (strstr(custom_name(plan), "Citus "))
		advisor->citus_node = custom_name(plan);
	return plan;
}

static void
report_plan(Advisor *advisor, const char *operation, const Plan *node, Plan *input)
{
	Finding finding = {NULL, operation, NIL, custom_name(node), true};
	Bitmapset *scanned = scanned_relids(input);

	for (int relid = -1; (relid = bms_next_member(scanned, relid)) >= 0;)
	{
		char *alias = rt_fetch(relid, advisor->log->plan->rtable)->eref->aliasname;

		finding.relations = list_append_unique(finding.relations, makeString(alias));
	}
	report(advisor, finding);
}

static Plan *
report_node(Plan *plan, void *context)
{

	Advisor *advisor = context;
	bool is_new = entry_of_plan(plan) != NULL;

	foreach_ptr(Finding, known, is_new ? advisor->findings : NIL)
		is_new &= known->root == NULL || strcmp(known->node, custom_name(plan)) != 0;

	if (is_new)
		report_plan(advisor, entry_of_plan(plan)->task, plan, plan);
	return plan;
}

/* A join looks for its probe side's indexes only as it starts. */
static bool
report_keyed_scans(PlanState *node, void *advisor)
{
	const NodeEntry *entry = entry_of_plan(node->plan);
	PlanState *probe = entry && entry->operation == OPERATION_JOIN ?
						   linitial(((CustomScanState *) node)->custom_ps) :
						   NULL;

	if (probe && join_has_keyed_scan(node))
		report_plan(advisor, "keyed scan", node->plan, probe->plan);
	return planstate_tree_walker(node, report_keyed_scans, advisor);
}

static List *
advise_on(const UserQuery *statement, Query *query)
{
	VerdictLog *log = plan_with_log(statement, query);
	QueryDesc *started =
		start_user_query(statement, log->plan, None_Receiver, 0, EXEC_FLAG_EXPLAIN_ONLY);
	Advisor advisor = {log};
	Reason whole = log->has_second_plan ? second_plan_reason : (Reason){0};

	/* Under Citus, the paths that we saw are for empty stand-ins of the tables. */
	walk_statement(log->plan, survey_node, &advisor);
	if (advisor.citus_node)
		whole = distributed_reason;
	else if (log->root == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("another extension planned this query in place of the standard planner"));
	else if (!list_member_ptr(log->heard_roots, log->root))
		whole = refusal_reason(log->refusal, log->query);
	else
		visit_block(&advisor, log->root, chosen_path(log->root));

	walk_statement(log->plan, report_node, &advisor);
	report_keyed_scans(started->planstate, &advisor);
	end_user_query(started);
	if (whole.name)
		report(&advisor, (Finding){NULL, "query", NIL, advisor.citus_node, .reason = whole});
	return advisor.findings;
}

static NullableDatum
array_field(List *strings)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	foreach_node(String, string, strings)
		accumArrayResult(array, CStringGetTextDatum(strVal(string)), false, TEXTOID,
						 CurrentMemoryContext);
	return (NullableDatum){makeArrayResult(array, CurrentMemoryContext)};
}

static void
return_finding(ReturnSetInfo *result, const Finding *finding, Reason reason)
{
	/* pg_stats hides a frequency along with its value. */
	HotKey *shown = finding->hottest && finding->hottest->values ? finding->hottest : NULL;
	NullableDatum row[] = {
		text_field(finding->operation),
		array_field(finding->relations),
		text_field(finding->node),
		{BoolGetDatum(finding->salted)},
		array_field(finding->hot_columns),
		text_field(shown ? key_text(shown->values) : NULL),
		{Float4GetDatum(shown ? (float4) shown->share : 0), .isnull = !shown},
		text_field(reason.name),
		text_field(advice_with_costs(reason, finding->verdict)),
	};

	return_row(result, row, lengthof(row));
}

Datum
skewsalt_advise(PG_FUNCTION_ARGS)
{
	/* This call has loaded the library, so the plan may not be the one that the user saw. */
	bool is_active = is_activated();
	UserQuery *statement = parse_user_query(fcinfo);

	InitMaterializedSRF(fcinfo, 0);
	foreach_node(Query, query, statement->queries)
	{
		foreach_ptr(Finding, finding, advise_on(statement, query))
			return_finding((ReturnSetInfo *) fcinfo->resultinfo, finding,
						   finding->salted && !is_active ? inactive_reason : finding->reason);
	}
	resume_caller(statement);
	return (Datum) 0;
}
