/*
 * advise.c
 *	  skewsalt.advise(): what the planner made of each part of a query, and why.
 *
 * Each of the chosen paths on which a pass gave a verdict makes a row.  So does each node of ours
 *in the finished plan that those rows leave out.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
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
#include "planner/analysis/eligibility.h"
#include "planner/analysis/path_tree.h"
#include "planner/analysis/plan_walk.h"
#include "planner/context/nodes.h"
#include "planner/cost/paths.h"
#include "planner/join/join_paths.h"
#include "planner/rewrite/rewrites.h"
#include "planner/window/window_createplan.h"
#include "settings.h"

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
	const Verdict *priced;
} Finding;

typedef struct Advisor
{
	VerdictLog *log;
	List *findings;
	Bitmapset *cached_params; /* those that a SaltedSubquery reads */
	const char *citus_node;
} Advisor;

PG_FUNCTION_INFO_V1(skewsalt_advise);

static void visit_block(Advisor *advisor, PlannerInfo *root, Path *path, bool in_workers);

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
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (relation->rtekind != RTE_JOIN && !is_part_of_set_operation(relation))
			names = list_append_unique(names, makeString(relation->eref->aliasname));
		else if (rel && rel->subroot)
			names =
				list_concat_unique(names, relation_names(rel->subroot, rel->subroot->all_baserels));
		for (int child = 1; is_part_of_set_operation(relation) && relation->inh &&
							child < root->simple_rel_array_size;
			 child++)
		{
			if (root->append_rel_array[child] &&
				root->append_rel_array[child]->parent_relid == relid)
				names = list_concat_unique(names, relation_names(root, bms_make_singleton(child)));
		}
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
	advisor->findings =
		lappend(advisor->findings, memcpy(palloc(sizeof(Finding)), &finding, sizeof(Finding)));
}

static void
note_skew(Finding *finding, List *keys)
{
	List *hot_keys = keys ? estimate_key_skew(finding->root, keys, NIL).hot_keys : NIL;
	HotKey *hottest = hot_keys ? linitial(hot_keys) : NULL;

	if (hottest && (!finding->hottest || hottest->share > finding->hottest->share))
		finding->hottest = hottest;
	foreach_node(Var, column, hottest ? key_columns(keys) : NIL)
	{
		RangeTblEntry *relation = planner_rt_fetch(column->varno, finding->root);

		finding->hot_columns = list_append_unique(
			finding->hot_columns,
			makeString(quote_qualified_identifier(
				is_part_of_set_operation(relation) ? NULL : relation->eref->aliasname,
				get_rte_attribute_name(relation, column->varattno))));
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

static Operation
operation_of(Path *path)
{
	const NodeEntry *entry = entry_of_path(path);

	if (entry)
		return entry->operation;
	if (IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath))
		return OPERATION_JOIN;
	if (IsA(path, AggPath) || IsA(path, GroupPath) || IsA(path, GroupingSetsPath) ||
		IsA(path, UpperUniquePath) || IsA(path, SetOpPath) || IsA(path, MinMaxAggPath))
		return OPERATION_AGGREGATE;
	return IsA(path, WindowAggPath) ? OPERATION_WINDOW :
		   IsA(path, SortPath)		? OPERATION_SORT :
									  OPERATION_NONE;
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
describe(Advisor *advisor, const LoggedVerdict *logged, const char *operation, Path *path,
		 bool in_workers)
{
	const Verdict *verdict = &logged->verdict;
	PlannerInfo *root = verdict->root;
	Finding finding = {root,
					   operation,
					   relation_names(root, verdict->operation == OPERATION_JOIN ?
												path->parent->relids :
												root->all_baserels),
					   path_name(path),
					   entry_of_path(path) != NULL,
					   .priced = verdict};

	if (!finding.salted)
		finding.reason = reason_not_chosen(logged, advisor->log->query);
	else if (!in_workers)
		finding.reason = reason_for_no_workers(verdict, path, advisor->log->query);
	return finding;
}

/* Where a constant condition gates a join, older servers do not ask extensions about it. */
static const LoggedVerdict *
no_verdict(const Advisor *advisor, PlannerInfo *root, Operation operation)
{
	LoggedVerdict *logged = palloc(sizeof(LoggedVerdict));

	*logged = (LoggedVerdict){
		{operation, root,
		 .refusal = advisor->log->refusal ? advisor->log->refusal : REFUSAL_CONSTANT_QUAL}};
	return logged;
}

static void
report_join(Advisor *advisor, PlannerInfo *root, Path *path, bool in_workers)
{
	List *inputs = input_paths(path);
	const LoggedVerdict *logged =
		find_verdict(advisor->log, root, ((Path *) linitial(inputs))->parent->relids,
					 ((Path *) lsecond(inputs))->parent->relids);
	Finding finding = describe(advisor, logged ? logged : no_verdict(advisor, root, OPERATION_JOIN),
							   "join", path, in_workers);

	note_skew(&finding, finding.priced->outer_keys);
	note_skew(&finding, finding.priced->inner_keys);
	if (is_path_of(path, &salted_join_path_methods) &&
		((SaltedJoinPath *) path)->spec.replaces_loop)
	{
		finding.reason = (Reason){
			"adaptive",
			"Nothing: a salted join stands in for the nested loop, and uses the index only while that is cheaper."};
		finding.priced = NULL;
	}
	report(advisor, finding);
}

/* A set operation that is still in core's form.  15 makes a UNION unique in a rel without relids.
 */
static void
report_set_operation(Advisor *advisor, PlannerInfo *root, Path *path)
{
	Refusal refusal = advisor->log->refusal || skewsalt_enable_aggregate ? advisor->log->refusal :
																		   REFUSAL_NODE_DISABLED;
	Reason by_cost = {
		"set operation",
		"Core's form seemed about as cheap, or the operation cannot be run as a grouping. If it can, skewsalt.force picks ours."};
	Path *input = path;

	while (bms_is_empty(input->parent->relids) && input_paths(input) != NIL)
		input = linitial(input_paths(input));
	report(advisor,
		   (Finding){root, IsA(path, SetOpPath) ? "set operation" : "distinct",
					 relation_names(root, input->parent->relids), path_name(path),
					 .reason = refusal ? refusal_reason(refusal, advisor->log->query) : by_cost});
}

/* A grouping can take several nodes: partial and final, or one per partition. */
static void
report_grouping(Advisor *advisor, PlannerInfo *root, Path *path, bool in_workers)
{
	RelOptInfo *rel =
		IS_OTHER_REL(path->parent) ? fetch_upper_rel(root, UPPERREL_GROUP_AGG, NULL) : path->parent;
	const LoggedVerdict *logged = find_verdict(advisor->log, rel, NULL, NULL);
	bool is_set =
		root->parse->rtable != NIL && is_set_operation_input(linitial(root->parse->rtable));
	bool is_reduced = has_node(path, "SaltedReduce");
	const RelOptInfo *join;
	Finding finding;

	if (logged == NULL && !list_member_ptr(advisor->log->heard_roots, root))
		logged = no_verdict(advisor, root, OPERATION_AGGREGATE);
	if (logged == NULL)
		return;
	finding = describe(advisor, logged,
					   is_set													 ? "set operation" :
					   list_member_ptr(root->upper_rels[UPPERREL_DISTINCT], rel) ? "distinct" :
																				   "aggregate",
					   path, in_workers);
	note_skew(&finding, logged->verdict.outer_keys);
	report(advisor, finding);

	join = logged->verdict.multiplying_join;
	finding =
		(Finding){root, "reduction", relation_names(root, join ? join->relids : root->all_baserels),
				  is_reduced ? "SaltedReduce" : finding.node, is_reduced};
	if (!is_reduced)
		finding.reason = reason_not_reduced(&logged->verdict, advisor->log->query);
	if (is_reduced || (join && logged->verdict.refusal != REFUSAL_SMALL_INPUT))
		report(advisor, finding);
}

/* A block has one verdict for all its windows, though each has its own keys. */
static void
report_window(Advisor *advisor, PlannerInfo *root, Path *path, bool in_workers)
{
	const LoggedVerdict *logged = find_verdict(advisor->log, path->parent, NULL, NULL);
	bool is_distinct = logged && logged->verdict.operation == OPERATION_DISTINCT;
	Finding finding =
		describe(advisor, logged ? logged : no_verdict(advisor, root, OPERATION_WINDOW),
				 is_distinct ? "distinct" : "window", path, in_workers);

	/* The statistics describe the rows before they are grouped. */
	if (logged && !root->parse->groupClause && !root->parse->hasAggs)
		note_skew(&finding,
				  finding.salted ?
					  partition_exprs(((SaltedWindowPath *) path)->stage) :
					  get_sortgrouplist_exprs(((WindowAggPath *) path)->winclause->partitionClause,
											  root->processed_tlist));
	if (!finding.salted && has_node(path, "SaltedWindow"))
	{
		if (!finding.hottest)
			return;
		finding.priced = NULL;
		finding.reason = (Reason){
			"hot window partition",
			"The partition is sorted in parallel, but one process computes this function over all of it. "
			"Filter the hot key out, or use a function and a frame that SaltedWindow splits."};
	}
	if (logged || advisor->log->refusal)
		report(advisor, finding);
}

static bool
reads_param(Node *node, Bitmapset *ids)
{
	if (node && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC &&
			   bms_is_member(((Param *) node)->paramid, ids);
	return expression_tree_walker(node, reads_param, ids);
}

/* Notes the tables of a correlated subquery, and the skew of the keys that it looks up in them. */
static void
note_looked_up_keys(Finding *finding, PlannerInfo *root, Bitmapset *params, bool may_estimate)
{
	check_stack_depth();
	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		RelOptInfo *rel = find_base_rel(root, relid);

		if (rel->subroot)
			note_looked_up_keys(finding, rel->subroot, params, may_estimate);
		else
			finding->relations =
				list_concat_unique(finding->relations, relation_names(root, rel->relids));
		finding->root = root;
		foreach_node(RestrictInfo, filter, may_estimate ? rel->baserestrictinfo : NIL)
		{
			if (filter->mergeopfamilies != NIL && reads_param((Node *) filter->clause, params))
				note_skew(finding, key_columns(list_make1(filter->clause)));
		}
	}
}

static void
report_subquery(Advisor *advisor, PlannerInfo *root, Bitmapset *params, const char *core_node)
{
	const LoggedVerdict *logged = find_verdict(advisor->log, root, NULL, NULL);
	bool is_cached = bms_overlap(params, advisor->cached_params);
	Finding finding = {root, "lookup", NIL, is_cached ? "SaltedSubquery" : core_node, is_cached};
	Refusal refusal =
		logged && logged->verdict.refusal ? logged->verdict.refusal : advisor->log->uncached;

	if (refusal == REFUSAL_SMALL_INPUT && block_is_volatile(root))
		refusal = REFUSAL_VOLATILE;
	note_looked_up_keys(&finding, root, params, list_member_ptr(advisor->log->heard_roots, root));
	if (!is_cached)
		finding.reason = reason_not_chosen(
			&(LoggedVerdict){{.refusal = refusal}, .hides_hot_key = finding.hottest != NULL},
			advisor->log->query);
	if (finding.relations != NIL)
		report(advisor, finding);
}

static void
visit_path(Advisor *advisor, PlannerInfo *root, Path *path, bool in_workers)
{
	Operation operation = operation_of(path);
	const LoggedVerdict *logged;
	Bitmapset *params = NULL;

	check_stack_depth();
	if (IsA(path, SubqueryScanPath))
	{
		foreach_ptr(PlannerParamItem, lateral, path->parent->subplan_params)
			params = bms_add_member(params, lateral->paramId);
		if (params)
			report_subquery(advisor, path->parent->subroot, params, path_name(path));
		visit_block(advisor, path->parent->subroot, linitial(input_paths(path)), in_workers);
		return;
	}

	if (operation == OPERATION_JOIN)
		report_join(advisor, root, path, in_workers);
	else if (operation == OPERATION_AGGREGATE && root->parse->setOperations)
		report_set_operation(advisor, root, path);
	else if (operation == OPERATION_AGGREGATE)
		report_grouping(advisor, root, path, in_workers);
	else if (operation == OPERATION_WINDOW)
		report_window(advisor, root, path, in_workers);
	else if (operation == OPERATION_SORT && !has_node(path, "SaltedFeed") &&
			 pathkeys_contained_in(root->sort_pathkeys, path->pathkeys) &&
			 (logged = find_verdict(advisor->log, fetch_upper_rel(root, UPPERREL_ORDERED, NULL),
									NULL, NULL)))
		report(advisor, describe(advisor, logged, "sort", path, in_workers));

	foreach_ptr(Path, input, input_paths(path))
		visit_path(advisor, root, input,
				   in_workers || IsA(path, GatherPath) || IsA(path, GatherMergePath));
}

static bool
collect_subplans(Node *node, void *subplans)
{
	if (node && IsA(node, SubPlan))
		*(List **) subplans = lappend(*(List **) subplans, node);
	return expression_tree_walker(node, collect_subplans, subplans);
}

static void
visit_block(Advisor *advisor, PlannerInfo *root, Path *path, bool in_workers)
{
	const LoggedVerdict *stop =
		find_verdict(advisor->log, fetch_upper_rel(root, UPPERREL_FINAL, NULL), NULL, NULL);
	List *subplans = list_copy(root->init_plans);
	Bitmapset *visited = NULL;

	if (stop && stop->verdict.refusal != REFUSAL_NONE)
		report(advisor, (Finding){root, "first rows", relation_names(root, root->all_baserels),
								  "Limit", .reason = reason_not_chosen(stop, advisor->log->query)});
	visit_path(advisor, root, path, in_workers);

	query_tree_walker(root->parse, collect_subplans, &subplans, QTW_IGNORE_RC_SUBQUERIES);
	foreach_node(SubPlan, subplan, subplans)
	{
		PlannerInfo *subroot = list_nth(root->glob->subroots, subplan->plan_id - 1);
		Plan *plan = list_nth(advisor->log->plan->subplans, subplan->plan_id - 1);
		Bitmapset *params = NULL;
		ListCell *id;

		/* The plan drops the loser of two alternatives, and min() by an index has no final path. */
		if (!plan || !chosen_path(subroot) || bms_is_member(subplan->plan_id, visited))
			continue;
		visited = bms_add_member(visited, subplan->plan_id);
		foreach(id, subplan->parParam)
			params = bms_add_member(params, lfirst_int(id));

		/* A SaltedMembership gives its subquery parameters of its own. */
		if (params && !(IsA(plan, CustomScan) &&
						strstr(((CustomScan *) plan)->methods->CustomName, "Membership")))
			report_subquery(advisor, subroot, params, "SubPlan");
		visit_block(advisor, subroot, chosen_path(subroot), false);
	}
}

static Plan *
survey_node(Plan *plan, void *context)
{
	Advisor *advisor = context;
	const NodeEntry *entry = entry_of_plan(plan);

	if (entry && entry->operation == OPERATION_SUBQUERY)
		advisor->cached_params = bms_add_members(advisor->cached_params, plan->extParam);
	if (IsA(plan, CustomScan) && strstr(((CustomScan *) plan)->methods->CustomName, "Citus "))
		advisor->citus_node = ((CustomScan *) plan)->methods->CustomName;
	return plan;
}

static void
report_plan(Advisor *advisor, Finding finding, Plan *plan, List *rtable)
{
	Bitmapset *scanned = scanned_relids(plan);

	for (int relid = -1; (relid = bms_next_member(scanned, relid)) >= 0;)
		finding.relations = list_append_unique(
			finding.relations, makeString(rt_fetch(relid, rtable)->eref->aliasname));
	report(advisor, finding);
}

static Plan *
report_node(Plan *plan, void *context)
{
	static const char *const operations[][2] = {{"Join", "join"},
												{"Aggregate", "aggregate"},
												{"Reduce", "reduction"},
												{"Window", "window"},
												{"Sort", "sort"},
												{"Exchange", "exchange"},
												{"Cte", "cte"},
												{"Scan", "scan"},
												{"EarlyStop", "first rows"},
												{"Feed", "first rows"},
												{"", "lookup"}};
	Advisor *advisor = context;
	const char *name = entry_of_plan(plan) ? ((CustomScan *) plan)->methods->CustomName : NULL;
	int kind = 0;

	foreach_ptr(Finding, known, advisor->findings)
	{
		if (name && known->root && strcmp(known->node, name) == 0)
			return plan;
	}
	while (name && !strstr(name, operations[kind][0]))
		kind++;
	if (name)
		report_plan(advisor, (Finding){NULL, operations[kind][1], NIL, name, true}, plan,
					advisor->log->plan->rtable);
	return plan;
}

/* A join looks for its probe side's indexes only as it starts. */
static bool
report_keyed_scans(PlanState *node, void *advisor)
{
	const NodeEntry *entry = entry_of_plan(node->plan);

	if (entry && entry->operation == OPERATION_JOIN && join_has_keyed_scan(node))
		report_plan(advisor,
					(Finding){NULL, "keyed scan", NIL, entry->scan_methods->CustomName, true},
					((PlanState *) linitial(((CustomScanState *) node)->custom_ps))->plan,
					node->state->es_range_table);
	return planstate_tree_walker(node, report_keyed_scans, advisor);
}

static List *
advise_on(const UserQuery *statement, Query *query)
{
	VerdictLog *log = plan_with_log(statement, query);
	QueryDesc *started =
		start_user_query(statement, log->plan, None_Receiver, 0, EXEC_FLAG_EXPLAIN_ONLY);
	Advisor advisor = {log};

	walk_statement(log->plan, survey_node, &advisor);

	/* The paths that we saw are for empty stand-ins of the tables. */
	if (advisor.citus_node)
		report(
			&advisor,
			(Finding){
				NULL, "query", NIL, advisor.citus_node,
				.reason = {
					"distributed",
					"Citus plans each task on a worker. Take a task's text from EXPLAIN (VERBOSE), and ask there."}});
	else if (log->root == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("another extension planned this query in place of the standard planner"));
	else
	{
		visit_block(&advisor, log->root, chosen_path(log->root), false);
		walk_statement(log->plan, report_node, &advisor);
		report_keyed_scans(started->planstate, &advisor);
	}
	end_user_query(started);
	if (log->has_second_plan)
		report(
			&advisor,
			(Finding){
				NULL, "query",
				.reason = {
					"second plan",
					"This plan is for an average key. A hot one gets another as the statement starts: pass the parameters to see it."}});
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
	const Verdict *priced = finding->priced;
	const char *advice =
		priced && priced->cost > 0 && priced->rival_cost > 0 ?
			psprintf("%s Our path costs %.0f, and core's %.0f.",
					 reason.advice ? reason.advice : "Nothing.", priced->cost, priced->rival_cost) :
			reason.advice;
	NullableDatum row[] = {
		text_field(finding->operation),
		array_field(finding->relations),
		text_field(finding->node),
		{BoolGetDatum(finding->salted)},
		array_field(finding->hot_columns),
		text_field(shown ? key_text(shown->values) : NULL),
		{Float4GetDatum(shown ? (float4) shown->share : 0), .isnull = !shown},
		text_field(reason.name),
		text_field(advice),
	};

	return_row(result, row, lengthof(row));
}

Datum
skewsalt_advise(PG_FUNCTION_ARGS)
{
	/* This call has loaded the library, so the plan may not be the one that the user saw. */
	Reason inactive = {
		is_activated() ? NULL : "not activated",
		"Run SELECT skewsalt.activate(): new connections do not load skewsalt, and so do not get this plan."};
	UserQuery *statement = parse_user_query(fcinfo);

	InitMaterializedSRF(fcinfo, 0);
	foreach_node(Query, query, statement->queries)
	{
		foreach_ptr(Finding, finding, advise_on(statement, query))
			return_finding((ReturnSetInfo *) fcinfo->resultinfo, finding,
						   finding->salted && inactive.name ? inactive : finding->reason);
	}
	resume_caller(statement);
	return (Datum) 0;
}
