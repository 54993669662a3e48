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
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "expr/effects.h"
#include "planner/analysis/demand.h"
#include "planner/analysis/query_search.h"
#include "planner/cost/paths.h"
#include "planner/guard/error_guard.h"
#include "planner/join/loop_paths.h"

/* How a path is read.  The lists are shared, and so never changed in place. */
typedef struct Reading
{
	Exposure *exposure;
	List **cte_stoppers; /* by plan_id, those of all the CTE's scans */
	PlannerInfo *root;
	List *block;
	bool is_joined;
	bool feeds_custom_path;

	List *loops; /* RowSet: the outer sides of the loops that supply its parameters */
	List *keys;	 /* RestrictInfo: those of a join that must look its rows up */
	List *gates;
	List *stoppers;
	List *start_stoppers; /* those that may keep it from being started at all */
} Reading;

static void read_path(Reading reading, Path *path);

static List *
with(const List *list, void *item)
{
	return lappend(list_copy(list), item);
}

static RowSet *
rows_of(const Reading *reading, const Path *path)
{
	RowSet *rows = palloc(sizeof(RowSet));

	*rows = (RowSet){reading->root, reading->block, path->parent};
	return rows;
}

static Stop *
add_stop(Reading *reading, Path *path, bool is_of_join)
{
	Stop *stop = palloc(sizeof(Stop));

	*stop = (Stop){reading->root, reading->block, path, is_of_join,
				   .lazy = list_make1(rows_of(reading, path))};
	reading->stoppers = with(reading->stoppers, stop);
	reading->exposure->stops = lappend(reading->exposure->stops, stop);
	return stop;
}

/* Tells the stops above a path what they may spare. */
static void
note_lazy_path(const Reading *reading, Path *path)
{
	bool may_fail = reading->stoppers != NIL && own_work_may_fail(reading->root, path);

	foreach_ptr(Stop, stop, reading->stoppers)
	{
		stop->lazy = lappend(stop->lazy, rows_of(reading, path));
		if (may_fail && !stop->is_assumed && !(stop->is_of_join && stop->root == reading->root))
			stop->spares_failure = true;
	}
}

static bool
may_raise(PlannerInfo *root, void *node)
{
	return has_effects_in_plan(root, node, EFFECTS_ANY_ERROR);
}

/* Stands for a subquery that may fail. */
static Node *
bare_subplan(int plan_id, Oid type, List *operands)
{
	SubPlan *bare = makeNode(SubPlan);

	bare->subLinkType = EXPR_SUBLINK;
	bare->plan_id = plan_id;
	bare->firstColType = type;
	bare->args = operands;
	return (Node *) bare;
}

/* Costs and the numbers of parameters differ from one planning to the next. */
static Node *
make_comparable(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, AlternativeSubPlan))
		node = linitial(((AlternativeSubPlan *) node)->subplans);

	if (IsA(node, SubPlan))
	{
		SubPlan *subplan = (SubPlan *) node;
		List *operands =
			(List *) make_comparable((Node *) with(subplan->args, subplan->testexpr), root);
		CoalesceExpr *harmless = makeNode(CoalesceExpr);

		harmless->args = list_delete_ptr(operands, NULL);
		harmless->coalescetype = exprType(node);
		harmless->coalescecollid = exprCollation(node);
		return may_raise(root, node) ?
				   bare_subplan(subplan->plan_id, exprType(node), harmless->args) :
				   (Node *) harmless;
	}
	if (IsA(node, Param) && may_raise(root, node))
		return bare_subplan(0, exprType(node), NIL);

	/* It has been computed below, so here it is only a column. */
	if (IsA(node, PlaceHolderVar))
		return (Node *) makeVar(bms_next_member(((PlaceHolderVar *) node)->phrels, -1),
								(AttrNumber) (MaxAttrNumber - ((PlaceHolderVar *) node)->phid),
								exprType(node), -1, exprCollation(node), 0);

	node = expression_tree_mutator(node, make_comparable, root);
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		((Param *) node)->paramid = 0;
	return node;
}

Node *
comparable_form(PlannerInfo *root, Node *expr)
{
	return make_comparable(expr, root);
}

/* An operator that cannot fail itself is left out, since plans differ in where they apply it. */
static List *
fallible_parts(Node *expr)
{
	List *parts = NIL;
	OpExpr bare;
	ListCell *cell;

	check_stack_depth();
	if (!has_effects(expr, EFFECTS_ANY_ERROR))
		return NIL;
	if (!IsA(expr, OpExpr))
		return list_make1(expr);

	bare = *(OpExpr *) expr;
	bare.args = list_copy(bare.args);
	foreach(cell, bare.args)
	{
		Node *operand = lfirst(cell);
		List *own = fallible_parts(operand);

		if (own != NIL)
			lfirst(cell) = makeVar(1, 1, exprType(operand), -1, exprCollation(operand), 0);
		parts = list_concat(parts, own);
	}
	return has_effects((Node *) &bare, EFFECTS_ANY_ERROR) ? list_make1(expr) : parts;
}

/* Of an expression or a RestrictInfo. */
static List *
fallible_parts_of(const Reading *reading, Node *node)
{
	if (IsA(node, Var) || !may_raise(reading->root, node))
		return NIL;
	if (IsA(node, RestrictInfo))
		node = (Node *) ((RestrictInfo *) node)->clause;
	return fallible_parts(comparable_form(reading->root, node));
}

static Site *
add_site(const Reading *reading, Node *expr, List *inputs, List *conditions, int npassed)
{
	Site *site = palloc(sizeof(Site));

	*site = (Site){.root = reading->root,
				   .block = reading->block,
				   .expr = expr,
				   .needs_proof = reading->is_joined,
				   .inputs = list_concat_copy(inputs, reading->loops),
				   .conditions = conditions,
				   .npassed = npassed,
				   .gates = reading->gates,
				   .stoppers = reading->stoppers};
	reading->exposure->sites = lappend(reading->exposure->sites, site);
	reading->exposure->needs_proof |= site->needs_proof;
	return site;
}

static bool
reads_only(const Reading *reading, Node *expr, const Path *path)
{
	return bms_is_subset(pull_varnos(reading->root, expr), path->parent->relids);
}

static bool
gives_placeholder(const Path *path, const PlaceHolderVar *wanted)
{
	ListCell *cell;

	foreach(cell, path->parent->reltarget->exprs)
	{
		if (IsA(lfirst(cell), PlaceHolderVar) &&
			((PlaceHolderVar *) lfirst(cell))->phid == wanted->phid)
			return true;
	}
	return false;
}

/* What a scan or a join computes for the join above it.  A scan has no sides. */
static void
add_target_sites(const Reading *reading, const Path *path, Path *const *sides, List *conditions)
{
	ListCell *part;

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
		foreach(part, fallible_parts_of(reading, (Node *) expr))
			add_site(reading, lfirst(part), list_make1(rows_of(reading, path)), conditions,
					 sides ? 0 : list_length(conditions));
	}
}

static Reading
read_whole(Reading reading)
{
	reading.stoppers = reading.start_stoppers;
	return reading;
}

/* The conditions that decide which rows an index gives, its predicate's among them. */
static List *
index_conditions(const Path *path, List *all)
{
	List *found = NIL;
	ListCell *cell;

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
			foreach(cell, ((const BitmapAndPath *) path)->bitmapquals)
				found = list_concat(found, index_conditions(lfirst(cell), all));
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
note_stopped_cte(const Reading *reading, const RangeTblEntry *rte)
{
	int plan_id = cte_plan_id(reading->root, rte);

	if (plan_id > 0)
		reading->cte_stoppers[plan_id] =
			list_concat_unique_ptr(reading->cte_stoppers[plan_id], reading->stoppers);
}

/* Whether a rel that is not a table may fail while it makes its rows. */
static bool
source_may_fail(PlannerInfo *root, const RelOptInfo *rel)
{
	PlannerInfo *block = rel->subroot;

	if (block && !block->parse->setOperations)
		return may_raise(block, list_make2(block->processed_tlist, block->parse->havingQual));
	return rel->rtekind != RTE_RELATION && may_raise(root, root->simple_rte_array[rel->relid]);
}

static void
read_scan(Reading reading, Path *path)
{
	RelOptInfo *rel = path->parent;
	List *all = list_concat_copy(rel->baserestrictinfo,
								 path->param_info ? path->param_info->ppi_clauses : NIL);
	List *indexed = list_concat_copy(reading.keys, index_conditions(path, all));
	List *conditions = list_concat_copy(
		indexed, order_conditions(reading.root, list_difference_ptr(all, indexed)));
	Reading at_start = read_whole(reading);

	/* A node of ours, or the workers of another form, may have displaced a scan of an index. */
	bool may_be_displaced =
		rel->indexlist != NIL && (reading.feeds_custom_path || path->parallel_aware);
	ListCell *cell;
	ListCell *part;

	if (rel->rtekind == RTE_CTE && reading.stoppers != NIL)
		note_stopped_cte(&reading, reading.root->simple_rte_array[rel->relid]);
	if (source_may_fail(reading.root, rel))
		add_site(&reading, (Node *) makeInteger((int) rel->relid), NIL, NIL, 0);
	foreach(cell, conditions)
	{
		int position = foreach_current_index(cell);

		foreach(part, fallible_parts_of(&reading, lfirst(cell)))
		{
			Site *site;

			/* The value that an index is searched for is computed before any row is read. */
			if (position < list_length(indexed) && IsA(path, IndexPath) &&
				!bms_is_member((int) rel->relid, pull_varnos(reading.root, lfirst(part))))
				site = add_site(&at_start, lfirst(part), NIL, NIL, 0);
			else
				site = add_site(&reading, lfirst(part), NIL, conditions,
								Max(position, list_length(indexed)));
			site->clause_relids = lfirst_node(RestrictInfo, cell)->clause_relids;
			if (may_be_displaced && (site->npassed < list_length(conditions) - 1 ||
									 restriction_is_or_clause(lfirst(cell))))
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

/* A join of any method.  Its outer side counts as the probe side. */
typedef struct JoinShape
{
	Path *path;
	Path *sides[NSIDES];
	Reading readings[NSIDES];
	JoinType type;
	JoinRules rules;
	List *keys;		/* RestrictInfo, whose operands are computed for all rows of their side */
	List *enforced; /* RestrictInfo, which every pair has passed */
	List *conditions;
} JoinShape;

static void
add_gate(JoinShape *join, Side side)
{
	Reading *reading = &join->readings[side];

	if (!join->rules.sides[side].preserved)
		reading->gates = with(reading->gates, rows_of(reading, join->sides[other_side(side)]));
}

static InputPair *
pair_of(const JoinShape *join, Side outer)
{
	InputPair *pair = palloc(sizeof(InputPair));

	*pair = (InputPair){join->readings[outer].root, join->sides[outer]->parent->relids,
						join->sides[other_side(outer)]->parent->relids};
	return pair;
}

static void
shape_nested_loop(JoinShape *join)
{
	Reading *reading = &join->readings[BUILD];
	Path *inner = join->sides[BUILD];
	RelOptInfo *rel = inner->parent;

	add_gate(join, BUILD);
	reading->start_stoppers = reading->stoppers;
	if (bms_overlap(PATH_REQ_OUTER(inner), join->sides[PROBE]->parent->relids))
	{
		reading->loops = with(reading->loops, rows_of(reading, join->sides[PROBE]));
		join->enforced = inner->param_info->ppi_clauses;
		reading->exposure->lookups = lappend(reading->exposure->lookups, pair_of(join, PROBE));

		/* We do not follow where the parameters go in anything but a table. */
		if (!IS_SIMPLE_REL(rel) || rel->rtekind != RTE_RELATION)
		{
			add_stop(reading, inner, true)->is_assumed = true;
			reading->start_stoppers = reading->stoppers;
		}
	}
	if (input_use(reading->root, join->path, 1).appetite == MAY_STOP_ITSELF)
		add_stop(reading, inner, true);
}

static void
shape_merge_join(JoinShape *join)
{
	join->keys = join->enforced = ((MergePath *) join->path)->path_mergeclauses;
	add_gate(join, BUILD);
	foreach_side(side)
	{
		Reading *reading = &join->readings[side];

		if (input_use(reading->root, join->path, side == BUILD).appetite == READS_ALL)
			*reading = read_whole(*reading);
		else if (!join->rules.sides[side].preserved)
			add_stop(reading, join->path, true);
	}
}

/* As ExecHashJoinImpl() decides whether to fetch an outer row before it builds its table. */
static bool
looks_before_building(const JoinShape *join)
{
	if (IsA(join->path, CustomPath))
		return should_look_first(join->readings[BUILD].root, (SaltedJoinPath *) join->path);
	return IsA(join->path, HashPath) && !join->path->parallel_aware &&
		   !join->rules.sides[BUILD].preserved &&
		   (join->rules.sides[PROBE].preserved ||
			join->sides[PROBE]->startup_cost < join->sides[BUILD]->total_cost);
}

static void
shape_hash_join(JoinShape *join, List *keys)
{
	join->keys = join->enforced = keys;
	join->readings[BUILD] = read_whole(join->readings[BUILD]);
	add_gate(join, PROBE);
	if (looks_before_building(join))
		add_gate(join, BUILD);
}

static JoinShape
shape_join(Reading reading, Path *path)
{
	const JoinSpec *spec = IsA(path, CustomPath) ? &((SaltedJoinPath *) path)->spec : NULL;
	List *sides = input_paths(path);
	JoinShape join = {.path = path,
					  .sides = {linitial(sides), lsecond(sides)},
					  .readings = {reading, reading},
					  .type = spec ? spec->type : ((JoinPath *) path)->jointype};
	List *filters = NIL;
	ListCell *cell;

	join.rules = join_rules(join.type);
	if (IsA(path, NestPath))
		shape_nested_loop(&join);
	else if (IsA(path, MergePath))
		shape_merge_join(&join);
	else
		shape_hash_join(&join, spec ? spec->key_infos : ((HashPath *) path)->path_hashclauses);

	/* Its probe side is a table, of which it reads only the rows that have its keys. */
	if (spec && OidIsValid(spec->required_index))
	{
		join.readings[PROBE].keys = spec->key_infos;
		join.readings[PROBE].loops = with(reading.loops, rows_of(&reading, join.sides[BUILD]));
	}

	foreach(cell, spec ? list_concat_copy(spec->conditions, spec->filters) :
						 list_difference_ptr(((JoinPath *) path)->joinrestrictinfo, join.keys))
	{
		RestrictInfo *info = lfirst(cell);

		if (is_outer_join(&join.rules) && RINFO_IS_PUSHED_DOWN(info, path->parent->relids))
			filters = lappend(filters, info);
		else
			join.conditions = lappend(join.conditions, info);
	}
	join.conditions = list_concat(
		list_concat_copy(join.enforced, order_conditions(reading.root, join.conditions)),
		order_conditions(reading.root, filters));
	return join;
}

/* Whether a first match may keep from a condition some pairs that pass those before it. */
static bool
may_leave_pairs_untried(const JoinShape *join, int position)
{
	ListCell *cell;

	if (stops_at_first_match(&join->rules))
		return true;
	if (!IsA(join->path, NestPath) || !((JoinPath *) join->path)->inner_unique)
		return false;

	/* Once the equalities that make the match unique are passed, there is no second pair. */
	for_each_from(cell, join->conditions, position)
	{
		if (lfirst_node(RestrictInfo, cell)->mergeopfamilies != NIL)
			return true;
	}
	return false;
}

static void
add_join_sites(const Reading *reading, const JoinShape *join)
{
	List *inputs =
		list_make2(rows_of(reading, join->sides[PROBE]), rows_of(reading, join->sides[BUILD]));
	ListCell *cell;
	ListCell *part;

	for_each_from(cell, join->conditions, join->keys ? 0 : list_length(join->enforced))
	{
		int position = foreach_current_index(cell);

		foreach(part, fallible_parts_of(reading, lfirst(cell)))
		{
			Side side = reads_only(reading, lfirst(part), join->sides[PROBE]) ? PROBE : BUILD;
			bool has_one_side = reads_only(reading, lfirst(part), join->sides[side]);
			Reading pairs = *reading;

			if (position < list_length(join->keys) && has_one_side)
			{
				add_site(&join->readings[side], lfirst(part), list_make1(list_nth(inputs, side)),
						 join->conditions, position);
				continue;
			}

			/* Which rows are tried before a first match depends on the method. */
			if (may_leave_pairs_untried(join, position) &&
				!(has_one_side && join->rules.sides[side].matches_once))
				add_stop(&pairs, join->path, true);
			add_site(&pairs, lfirst(part), inputs, join->conditions, position);
		}
	}
}

/* Reads one side, and tells whether it has a site that would stay there under any method. */
static bool
read_side(const JoinShape *join, Side side)
{
	Exposure *exposure = join->readings[side].exposure;
	int first_site = list_length(exposure->sites);
	ListCell *cell;

	read_path(join->readings[side], join->sides[side]);
	for_each_from(cell, exposure->sites, first_site)
	{
		const Site *site = lfirst(cell);

		if (site->root != join->readings[side].root ||
			!bms_overlap(site->clause_relids, join->sides[other_side(side)]->parent->relids))
			return true;
	}
	return false;
}

/* A SaltedJoin reads both sides whole, but spares the probe side if the build side is empty. */
static void
note_replaceable(const Reading *reading, const JoinShape *join, const bool *has_sites)
{
	bool may_build[NSIDES];

	foreach_side(side)
	{
		const Reading *own = &join->readings[side];

		if (has_sites[side] && (own->stoppers != NIL || own->loops != NIL))
			return;
		may_build[side] =
			!has_sites[side] || list_length(own->gates) == list_length(reading->gates);
	}
	foreach_side(side)
	{
		if (may_build[other_side(side)])
			reading->exposure->replaceable =
				lappend(reading->exposure->replaceable, pair_of(join, side));
	}
}

static void
read_join(Reading reading, Path *path)
{
	Exposure *exposure = reading.exposure;
	Reading within = reading;
	bool has_sites[NSIDES];
	JoinShape join;
	int first_site;
	ListCell *cell;

	within.is_joined = true;
	join = shape_join(within, path);
	foreach_side(side)
		has_sites[side] = read_side(&join, side);
	first_site = list_length(exposure->sites);
	add_join_sites(&within, &join);
	add_target_sites(&reading, path, join.sides, NIL);

	for_each_from(cell, exposure->sites, first_site)
	{
		if (((Site *) lfirst(cell))->stoppers != NIL)
			return;
	}
	if (reading.stoppers == NIL || !(has_sites[PROBE] || has_sites[BUILD]))
		note_replaceable(&reading, &join, has_sites);
}

static void
read_path(Reading reading, Path *path)
{
	List *inputs = input_paths(path);
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	/* It takes min() or max() from the first row of an index. */
	if (IsA(path, MinMaxAggPath))
		add_stop(&reading, path, false);
	note_lazy_path(&reading, path);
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
	foreach(cell, inputs)
	{
		read_path(reading, lfirst(cell));
		if (!IsA(path, MergeAppendPath))
			reading.start_stoppers = reading.stoppers;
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
