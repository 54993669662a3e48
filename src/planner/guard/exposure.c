/*
 * exposure.c
 *	  Tells which rows a plan shows to the expressions that may fail.
 *
 * The walk follows the chosen paths from the top, and carries down what each node does to the
 * reading of its inputs.  A node that it does not know is taken to read them whole.  So a new node
 * of ours is safe by default, provided that it evaluates no expression but its rel's own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "planner/analysis/demand.h"
#include "planner/analysis/query_search.h"
#include "planner/cost/paths.h"
#include "planner/guard/exposure.h"
#include "planner/join/join_paths.h"

RowSet *
rows_of(const Reading *reading, const Path *path)
{
	return palloc_copy((RowSet){reading->root, reading->block, path->parent});
}

Stop *
add_stop(Reading *reading, Path *path, bool is_of_join)
{
	Stop *stop = palloc_copy((Stop){reading->root, reading->block, path, .is_of_join = is_of_join,
									.lazy = list_make1(rows_of(reading, path))});

	reading->stoppers = with(reading->stoppers, stop);
	reading->exposure->stops = lappend(reading->exposure->stops, stop);
	return stop;
}

/* Tells the stops above a path what they may spare. */
static void
note_lazy_path(const Reading *reading, Path *path)
{
	bool may_fail = reading->stoppers != NIL && !is_unordered_grouping(reading->root, path) &&
					own_work_may_fail(reading->root, path);

	foreach_ptr(Stop, stop, reading->stoppers)
	{
		stop->lazy = lappend(stop->lazy, rows_of(reading, path));
		if (may_fail && !stop->is_assumed && !(stop->is_of_join && stop->root == reading->root))
			stop->spares_failure = true;
	}
}

Site *
add_site(const Reading *reading, Node *expr, List *inputs, List *conditions, int npassed)
{
	Site *site = palloc_copy((Site){.root = reading->root,
									.block = reading->block,
									.expr = expr,
									.needs_proof = reading->is_joined,
									.inputs = list_concat_copy(inputs, reading->loops),
									.conditions = conditions,
									.npassed = npassed,
									.gates = reading->gates,
									.stoppers = reading->stoppers});

	reading->exposure->sites = lappend(reading->exposure->sites, site);
	reading->exposure->needs_proof |= site->needs_proof;
	return site;
}

/* A Gather runs each init plan that its workers may read as it starts, though no row needs it. */
void
add_gathered_sites(const Reading *reading, void *exprs)
{
	foreach_ptr(Node, init_plan,
				reading->gather ? fallible_init_plans(reading->gather->root, exprs) : NIL)
	{
		Site *site = add_site(reading->gather, init_plan, NIL, NIL, 0);

		site->block = reading->block;
		site->needs_no_row = true;
		site->needs_proof = reading->exposure->needs_proof = true;
	}
}

static bool
gives_placeholder(const Path *path, const PlaceHolderVar *wanted)
{
	foreach_ptr(Expr, expr, path->parent->reltarget->exprs)
	{
		if (IsA(expr, PlaceHolderVar) && ((PlaceHolderVar *) expr)->phid == wanted->phid)
			return true;
	}
	return false;
}

/* What a scan or a join computes for the join above it.  A scan has no sides. */
void
add_target_sites(const Reading *reading, const Path *path, Path *const *sides, List *conditions)
{
	foreach_ptr(Expr, expr, reading->is_joined ? path->parent->reltarget->exprs : NIL)
	{
		if (IsA(expr, PlaceHolderVar))
		{
			const PlaceHolderVar *placeholder = (PlaceHolderVar *) expr;

			if (sides && (gives_placeholder(sides[PROBE], placeholder) ||
						  gives_placeholder(sides[BUILD], placeholder)))
				continue;
			expr = placeholder->phexpr;
		}
		foreach_ptr(Node, part, fallible_parts_of(reading->root, (Node *) expr))
			add_site(reading, part, list_make1(rows_of(reading, path)), conditions,
					 sides ? 0 : list_length(conditions));
	}
}

/* Whatever asks for one row of such a path gets all its input read, so long as it is started. */
Reading
read_whole(Reading reading)
{
	List *gates = NIL;

	foreach_ptr(RowSet, gate, reading.gates)
		gates = gate->tried && !list_member_ptr(reading.start_gates, gate) ? gates :
																			 lappend(gates, gate);
	reading.gates = gates;
	reading.stoppers = reading.start_stoppers;
	return reading;
}

/* The conditions that decide which rows an index gives, its predicate's among them. */
static List *
index_conditions(const Path *path, List *all)
{
	List *found = NIL;

	switch (nodeTag(path))
	{
		case T_IndexPath:
			found = list_difference_ptr(path->parent->baserestrictinfo,
										((const IndexPath *) path)->indexinfo->indrestrictinfo);
			foreach_node(IndexClause, clause, ((const IndexPath *) path)->indexclauses)
				found = lappend(found, clause->rinfo);
			return found;
		case T_BitmapHeapPath:
			return index_conditions(((const BitmapHeapPath *) path)->bitmapqual, all);
		case T_BitmapAndPath:
			foreach_ptr(Path, arm, ((const BitmapAndPath *) path)->bitmapquals)
				found = list_concat(found, index_conditions(arm, all));
			return found;
		case T_BitmapOrPath:
		case T_TidPath:
		case T_TidRangePath:
		case T_ForeignPath:
			return list_copy(all);
		default:
			return NIL;
	}
}

static void
read_scan(Reading reading, Path *path)
{
	RelOptInfo *rel = path->parent;
	RangeTblEntry *entry = reading.root->simple_rte_array[rel->relid];
	List *all = list_concat_copy(rel->baserestrictinfo,
								 path->param_info ? path->param_info->ppi_clauses : NIL);
	List *indexed = list_concat_copy(reading.keys, index_conditions(path, all));
	List *conditions = list_concat_copy(
		indexed, order_conditions(reading.root, list_difference_ptr(all, indexed)));
	Reading at_start = read_whole(reading);
	int plan_id = rel->rtekind == RTE_CTE ? cte_plan_id(reading.root, entry) : 0;

	/* A node of ours, or the workers of another form, may have displaced a scan of an index. */
	bool may_be_displaced =
		rel->indexlist != NIL && (reading.feeds_custom_path || path->parallel_aware);

	add_gathered_sites(&reading, list_make3(all, entry->functions, entry->values_lists));
	if (plan_id > 0)
		reading.cte_stoppers[plan_id] =
			list_concat_unique_ptr(reading.cte_stoppers[plan_id], reading.stoppers);
	if (source_may_fail(reading.root, rel))
	{
		Site *site = add_site(&reading, (Node *) makeInteger((int) rel->relid), NIL, NIL, 0);
		PlannerInfo *cte = plan_id > 0 ? list_nth(reading.root->glob->subroots, plan_id - 1) : NULL;

		site->scan = rel;
		site->cte_id = plan_id;

		/* Then one reader's first row is as bad as all the rows of any other. */
		if (cte && !reading.root->hasPseudoConstantQuals &&
			fails_before_first_row(cte, chosen_path(cte)))
			add_site(&at_start, (Node *) makeInteger(-plan_id), NIL, NIL, 0)->needs_proof = false;
	}
	foreach_ptr(RestrictInfo, condition, conditions)
	{
		int position = foreach_current_index(condition);

		foreach_ptr(Node, part, fallible_parts_of(reading.root, (Node *) condition))
		{
			bool reads_row = bms_is_member((int) rel->relid, pull_varnos(reading.root, part));
			Site *site;

			/* The value that an index is searched for is computed before any row is read. */
			if (position < list_length(indexed) && IsA(path, IndexPath) && !reads_row)
				site = add_site(&at_start, part, NIL, NIL, 0);
			else
				site =
					add_site(&reading, part, NIL, conditions, Max(position, list_length(indexed)));
			site->scan = reads_row ? rel : NULL;
			site->clause_relids = condition->clause_relids;
			if (may_be_displaced && (site->npassed < list_length(conditions) - 1 ||
									 restriction_is_or_clause(condition)))
				site->needs_proof = reading.exposure->needs_proof = true;
		}
	}
	add_target_sites(&reading, path, NULL, conditions);

	if (IsA(path, SubqueryScanPath))
	{
		reading.root = rel->subroot;
		reading.block = lappend_int(list_copy(reading.block), (int) rel->relid);
		reading.loops = NIL;
		read_path(reading, ((SubqueryScanPath *) path)->subpath);
	}
}

void
read_path(Reading reading, Path *path)
{
	List *inputs = input_paths(path);
	Reading at_start;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	/* It takes min() or max() from the first row of an index. */
	if (IsA(path, MinMaxAggPath))
		add_stop(&reading, path, false);
	note_lazy_path(&reading, path);
	add_gathered_sites(&reading, path->pathtarget->exprs);
	if (IsA(path, AggPath))
		add_gathered_sites(&reading, ((AggPath *) path)->qual);
	else if (IsA(path, CustomPath) && IS_UPPER_REL(path->parent))
		add_gathered_sites(&reading, reading.root->parse->havingQual);
	if (IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath) ||
		is_path_of(path, &salted_join_path_methods))
	{
		read_join(reading, path);
		return;
	}
	if (IsA(path, SubqueryScanPath) || inputs == NIL)
	{
		if (IS_SIMPLE_REL(path->parent) && !IsA(path, AppendPath))
			read_scan(reading, path);
		return;
	}

	reading.feeds_custom_path |= IsA(path, CustomPath);
	if (IsA(path, GatherPath) || IsA(path, GatherMergePath))
	{
		at_start = read_whole(reading);
		reading.gather = &at_start;
	}
	switch (input_use(reading.root, path, 0).appetite)
	{
		case READS_ALL:
			reading = read_whole(reading);
			break;
		case MAY_STOP_ITSELF:
			add_stop(&reading, path, false);
			break;
		case READS_AS_ASKED:
			break;
	}
	foreach_ptr(Path, input, inputs)
	{
		read_path(reading, input);
		if (!IsA(path, MergeAppendPath))
			start_on_demand(&reading);
	}
}

/* The outermost block is number zero, and the others go by their plan_id. */
static void
read_block(Reading reading, PlannerInfo *root, int number)
{
	Path *path = chosen_path(root);

	reading.root = root;
	reading.block = list_make1_int(number);
	reading.stoppers = reading.cte_stoppers[number];
	if (reading.stoppers != NIL || (root->tuple_fraction > 0 && !root->parse->limitCount) ||
		(number == 0 && caller_may_stop_early(root->parse->commandType)))
		add_stop(&reading, path, false);
	read_path(reading, path);
}

Exposure *
find_exposure(PlannerInfo *root)
{
	List *subroots = root->glob->subroots;
	Reading reading = {.exposure = palloc0(sizeof(Exposure)),
					   .cte_stoppers = palloc0((list_length(subroots) + 1) * sizeof(List *))};

	/* A CTE is planned before its readers, so in this order it comes after them. */
	read_block(reading, root, 0);
	for (int number = list_length(subroots); number > 0; number--)
	{
		PlannerInfo *subroot = list_nth(subroots, number - 1);

		/* It lost to an alternative, or computes a subquery's groups and so cannot fail. */
		if (list_nth(root->glob->subplans, number - 1) == NULL)
			continue;

		/* The block that finds a min() by an index has no upper rels, and reads one table. */
		if (subroot && subroot->upper_rels[UPPERREL_FINAL] != NIL)
			read_block(reading, subroot, number);
	}
	return reading.exposure;
}
