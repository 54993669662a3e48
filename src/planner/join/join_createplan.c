/*
 * join_createplan.c
 *	  Turns a SaltedJoin path into a CustomScan.
 *
 * setrefs.c matches a CustomScan's expressions with its scan tuple exactly, down to the outer joins
 * that may null a Var.  So each column is listed in the form that the join's target gives it, and
 * the clauses are rewritten to that form.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paramassign.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "planner/cost/costs.h"
#include "planner/cost/paths.h"
#include "planner/join/loop_paths.h"
#include "scan/batch_node.h"
#include "settings.h"
#include "stats/planned_skew.h"

static bool
is_same_column(const Node *left, const Node *right)
{
	if (IsA(left, Var) && IsA(right, Var))
		return ((const Var *) left)->varno == ((const Var *) right)->varno &&
			   ((const Var *) left)->varattno == ((const Var *) right)->varattno;
	return IsA(left, PlaceHolderVar) && IsA(right, PlaceHolderVar) &&
		   ((const PlaceHolderVar *) left)->phid == ((const PlaceHolderVar *) right)->phid;
}

Node *
find_same_column(const List *columns, const Node *wanted)
{
	foreach_ptr(Node, column, columns)
	{
		if (is_same_column(column, wanted))
			return column;
	}
	return NULL;
}

/* A PlaceHolderVar that no input gives is evaluated here, so its expression takes its place. */
Node *
over_columns(Node *node, List *columns)
{
	Node *column;

	if (node == NULL)
		return NULL;
	if ((column = find_same_column(columns, node)) != NULL)
		return copyObject(column);
	if (IsA(node, PlaceHolderVar))
		return over_columns((Node *) ((PlaceHolderVar *) node)->phexpr, columns);
	return expression_tree_mutator(node, over_columns, columns);
}

static List *
ordered_clauses(PlannerInfo *root, List *infos)
{
	return extract_actual_clauses(order_conditions(root, infos), false);
}

/* Has the children compute those parts of the conditions that read one side alone. */
static List *
hoist_into_children(PlannerInfo *root, JoinSpec *spec, List *conditions, List *children)
{
	List *hoisted[NSIDES] = {NIL, NIL};

	conditions = hoist_operands(root, spec, conditions, hoisted);
	foreach_side(side)
	{
		Plan *child = list_nth(children, side);
		List *columns = get_tlist_exprs(child->targetlist, true);
		List *tlist = list_copy(child->targetlist);

		foreach_node(PlaceHolderVar, column, hoisted[side])
		{
			column->phexpr = (Expr *) over_columns((Node *) column->phexpr, columns);
			tlist = append_column(tlist, (Node *) column);
		}
		if (hoisted[side] != NIL)
			lfirst(list_nth_cell(children, side)) =
				change_plan_targetlist(child, tlist, spec->rel->consider_parallel);
	}
	return conditions;
}

static List *
constant_key(void)
{
	Expr *zero = (Expr *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), 0, false, true);

	return list_make1(
		make_opclause(Int4EqualOperator, BOOLOID, false, zero, zero, InvalidOid, InvalidOid));
}

static List *
list_input_columns(const JoinSpec *spec, List *children)
{
	List *columns = NIL;
	ListCell *cell;

	foreach_side(side)
	{
		foreach(cell, get_tlist_exprs(((Plan *) list_nth(children, side))->targetlist, true))
		{
			Node *listed = find_same_column(spec->columns, lfirst(cell));

			columns = lappend(columns, listed ? listed : lfirst(cell));
		}
	}
	return columns;
}

/* A key that is hot on the probe side alone is salted by its readers, and the others by tiles. */
static void
plan_salts(JoinSpec *spec, int participants)
{
	double all_work = spec->input_rows[PROBE] + spec->input_rows[BUILD] + spec->pairs;

	foreach_side(side)
	{
		List *others = spec->skew[other_side(side)].hot_keys;
		List *keys = NIL;
		ListCell *cell;
		ListCell *other;

		foreach(cell, spec->skew[side].hot_keys)
		{
			HotKey *key = memcpy(palloc(sizeof(HotKey)), lfirst(cell), sizeof(HotKey));
			double rows = key->share * spec->input_rows[side];
			double matches = 0;

			foreach(other, key->values != NIL ? others : NIL)
			{
				if (equal(((HotKey *) lfirst(other))->values, key->values))
					matches =
						((HotKey *) lfirst(other))->share * spec->input_rows[other_side(side)];
			}
			key->salts = side == PROBE && matches == 0 && skewsalt_salt_buckets != 1 ?
							 participants :
							 salt_count((rows + matches + rows * matches) / all_work);
			keys = lappend(keys, key);
		}
		spec->skew[side].hot_keys = keys;
	}
}

static Plan *
create_join_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist, List *clauses,
				 List *children)
{
	const SaltedJoinPath *path = (SaltedJoinPath *) custom;
	JoinSpec spec = path->spec;
	bool is_keyless = spec.key_clauses == NIL;

	/* With a key, there may be fewer pairs than rows. */
	List *conditions =
		is_keyless || spec.search_cond ?
			hoist_into_children(root, &spec, ordered_clauses(root, spec.conditions), children) :
			ordered_clauses(root, spec.conditions);
	List *columns = list_input_columns(&spec, children);
	CustomScan *scan = makeNode(CustomScan);
	JoinPlan plan = {
		.type = spec.type,
		.key_clauses =
			is_keyless ? constant_key() : (List *) over_columns((Node *) spec.key_clauses, columns),
		.conditions = (List *) over_columns((Node *) conditions, columns),
		.bounds = (List *) over_columns((Node *) spec.bounds, columns),
		.search_cond = (Expr *) over_columns((Node *) spec.search_cond, columns),
		.filters = (List *) over_columns((Node *) ordered_clauses(root, spec.filters), columns),
		.is_keyless = is_keyless,
		.distribution = spec.distribution,
		.build_is_unique = spec.build_is_unique,
		.keeps_build = spec.is_constant[BUILD],
		.looks_first = should_look_first(root, path),
		.replaces_loop = spec.replaces_loop,
		.offers_keys = !is_keyless && may_offer_keys(),
		.hides_rows = has_row_security(root),
		.required_index = spec.required_index,
		.portioning = spec.portioning,
		.target_tid = (Var *) over_columns((Node *) spec.target_tid, columns),
		.retries_param = spec.target_tid ? assign_special_exec_param(root) : -1,
		.participants = custom->path.parallel_workers + 1};

	foreach_ptr(Node, column, columns)
		scan->custom_scan_tlist = append_column(scan->custom_scan_tlist, copyObject(column));
	foreach_ptr(Node, column, spec.columns)
	{
		if (!IsA(column, PlaceHolderVar) || find_same_column(columns, column))
			continue;
		plan.computed = lappend(plan.computed, over_columns(column, columns));
		scan->custom_scan_tlist = append_column(scan->custom_scan_tlist, copyObject(column));
	}

	plan_salts(&spec, plan.participants);
	foreach_side(side)
	{
		plan.is_partial[side] = path->is_partial[side];
		plan.skew[side] = pack_skew(root, &spec.skew[side]);
	}

	scan->flags = custom->flags;
	scan->custom_plans = reprice_inputs(custom, children);
	scan->scan.plan.targetlist = tlist;
	store_join_plan(&plan, scan);
	return &scan->scan.plan;
}

const CustomPathMethods salted_join_path_methods = {.CustomName = "SaltedJoin",
													.PlanCustomPath = create_join_scan};
