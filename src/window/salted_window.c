/*
 * salted_window.c
 *	  The SaltedWindow node: sorts its input in parallel, and computes window functions over it.
 *
 * Phases:
 *		READ	all store the child's rows in an exchange, by a hash of the PARTITION BY keys
 *		PLAN	one picks the exchange's partitions that are too large for one participant
 *		SAMPLE	all choose ranges of the sort keys for those
 *		ROUTE	all move their rows to their ranges
 *		SORT	all sort the ranges that depend on their neighbours, and store them as slabs
 *		LINK	one tells each of those slabs what lies beyond its ends
 * Then each participant leaves the barrier, and computes and emits the slabs that it claims.  So
 * nobody waits after emitting a row, which is what team.c's argument against deadlock needs.  If no
 * partition is too large, the phases after PLAN have next to nothing to do.
 *
 * Slabs are claimed in order.  So if the exchange has just one partition, every participant emits
 * its rows in sorted order, and a Gather Merge can take them as they are.
 *
 * The SaltedSort node is the same, without functions.  It sorts only the ranges that its LIMIT and
 * OFFSET leave, and under a small LIMIT each participant stores only its own first rows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "runtime/salted_node.h"
#include "sort/top_rows.h"
#include "stats/planned_skew.h"
#include "window/rank_limit.h"
#include "window/units.h"

/* choose_partition_count() allows a partition up to this many rows on average. */
#define USUAL_PARTITION_ROWS 65536.0

typedef enum Phase
{
	PHASE_READ,
	PHASE_PLAN,
	PHASE_SAMPLE,
	PHASE_ROUTE,
	PHASE_SORT,
	PHASE_LINK,
} Phase;

typedef struct SaltedWindow
{
	SaltedNode node;
	WindowPlan plan;
	KeySkew skew;
	BatchInput *input;
	List *columns;	/* BatchExpr, one for each column of a stored row */
	int *passed_on; /* for each of the child's columns that is needed above, where it is stored */
	RowLayout *layout;
	SortKeys *keys;
	GroupShape partition_by; /* those keys, or none if they cannot all be hashed */
	Oid *partition_by_types;
	WindowFunction *functions;
	Batch *output;
	ExprState *offset; /* both may be NULL */
	ExprState *count;
	TopRows *top;

	/* One scan. */
	Sorter *sorter;
	Exchange *exchange;
	HotSet *hot;
	Units *units;
	const Slab *slab; /* that is being emitted, or NULL */
	int next_row;
} SaltedWindow;

static Plan *
input_plan(const SaltedWindow *self)
{
	return outerPlan(self->node.base.css.ss.ps.plan);
}

/* Enough that a usual partition can be sorted in memory, with room to spare. */
static int
count_partitions(const SaltedWindow *self)
{
	const Plan *input = input_plan(self);
	double fitting =
		(double) sorter_capacity(self->sorter, self->layout->varies ? input->plan_width : 0);
	double scale = Max(USUAL_PARTITION_ROWS * 1.5 / (fitting + 1), 1);

	if (self->plan.ordered || self->partition_by.nkeys == 0)
		return 1;
	return choose_partition_count(self->node.team->shared->budget,
								  input->plan_rows * self->plan.participants * scale, 1);
}

static HotSet *
create_hot_set(SaltedWindow *self)
{
	bool has_keys = self->partition_by.nkeys > 0;

	return hot_set_create(
		self->node.team,
		(HotSetOptions){.keys = self->partition_by.keys,
						.nkeys = self->partition_by.nkeys,
						.planned = has_keys ? self->skew.hot_keys : NIL,
						.expected_rows = input_plan(self)->plan_rows,
						.report = has_keys ? &self->node.counters->observed[0] : NULL,
						.types = has_keys && self->skew.visible ? self->partition_by_types : NULL});
}

/* Computes the stored columns of the child's next rows, or returns false at the end. */
static bool
read_rows(SaltedWindow *self, Column *columns, Selection *rows)
{
	do
	{
		const Batch *batch = batch_input_next(self->input);

		if (batch == NULL)
			return false;
		select_all(rows, batch->nrows);
		slicer_begin_computing(self->input->slicer);
		foreach_ptr(BatchExpr, expr, self->columns)
			columns[foreach_current_index(expr)] = batch_expr_eval(expr, batch, rows);
	} while (!slicer_end_computing(self->input->slicer));

	meter_add_work(self->node.team->meter, rows->count);
	return true;
}

static void
read_input(SaltedWindow *self)
{
	const WindowPlan *plan = &self->plan;
	Team *team = self->node.team;
	Column *columns = palloc(self->layout->ncolumns * sizeof(Column));
	Cutoffs *cutoffs = NULL;
	uint32 hashes[BATCH_ROWS];
	PartitionIndex targets[BATCH_ROWS];
	Selection rows;

	if (cutoffs_apply(plan))
		cutoffs = cutoffs_create(plan, self->keys, self->partition_by, team->shared->budget.tables);

	while (read_rows(self, columns, &rows))
	{
		keys_hash(self->partition_by.keys, self->partition_by.nkeys, columns, &rows, hashes);
		hot_set_observe(self->hot, columns, &rows, hashes);
		for (int row = 0; row < rows.count; row++)
			targets[row] = partition_of(hashes[row], 0, self->exchange->npartitions);
		if (cutoffs)
			cutoffs_filter_input(cutoffs, columns, hashes, self->hot, &rows);
		exchange_write(self->exchange, columns, &rows, targets);
	}
	exchange_seal(self->exchange);
	hot_set_report(self->hot);
	if (cutoffs)
		cutoffs_release(cutoffs);
}

static void
read_top_rows(SaltedWindow *self, uint64 count)
{
	Column *columns = palloc(self->layout->ncolumns * sizeof(Column));
	Selection rows;

	top_rows_start(self->top, count, self->node.team);
	while (read_rows(self, columns, &rows))
		top_rows_add(self->top, columns, &rows);
	top_rows_finish(self->top, self->exchange);
	exchange_seal(self->exchange);
}

/* The Limit above has refused a negative value. */
static uint64
evaluate_limit(SaltedWindow *self, ExprState *expr, uint64 if_null)
{
	ExprContext *context = self->node.base.css.ss.ps.ps_ExprContext;
	bool isnull = true;
	Datum value = expr ? ExecEvalExprSwitchContext(expr, context, &isnull) : 0;

	return isnull ? if_null : DatumGetInt64(value);
}

static void
plan_ranges(SaltedWindow *self, RangeSplit *split)
{
	HotSet *hot = self->hot;
	int npartitions = self->exchange->npartitions;
	bool has_hot_key[MAX_PARTITIONS] = {0};

	for (int i = 0; i < hot->planned_count; i++)
		has_hot_key[partition_of(hot->hashes[i], 0, npartitions)] = true;
	range_split_plan(split, has_hot_key, false);

	hot_set_refresh(hot);
	for (int i = 0; i < hot->count; i++)
		hot_set_report_salts(
			hot, i, range_split_count_of(split, partition_of(hot->hashes[i], 0, npartitions)));
}

static void
start_scan(SaltedNode *node)
{
	SaltedWindow *self = (SaltedWindow *) node;
	Team *team = node->team;
	uint64 offset = evaluate_limit(self, self->offset, 0);
	uint64 end = offset + evaluate_limit(self, self->count, PG_INT64_MAX);
	PageRows page = {self->plan.page.skips ? offset : 0,
					 self->plan.page.with_ties ? PG_UINT64_MAX : end};
	RangeSplit *split;

	self->sorter =
		sorter_create(self->layout, self->keys, team->shared->budget.tables / 2, team->meter);
	self->exchange = exchange_create(node->store, self->layout, count_partitions(self), 1);
	self->hot = create_hot_set(self);
	split = range_split_create(self->exchange, self->keys, self->plan.partition_keys, self->sorter);
	self->units = units_create(&self->plan, self->exchange, self->keys, self->partition_by, split,
							   self->sorter, self->functions, page);
	self->slab = NULL;

	for (team_enter(team); team->phase <= PHASE_LINK; team_finish_phase(team))
	{
		if (team->phase == PHASE_READ && keeps_top_rows((double) end, input_plan(self)->plan_rows))
			read_top_rows(self, end);
		else if (team->phase == PHASE_READ)
			read_input(self);
		else if (team->phase == PHASE_PLAN && team_elect(team))
			plan_ranges(self, split);
		else if (team->phase == PHASE_SAMPLE)
			range_split_sample(split);
		else if (team->phase == PHASE_ROUTE)
			range_split_route(split);
		else if (team->phase == PHASE_SORT)
			units_sort_ranges(self->units);
		else if (team->phase == PHASE_LINK && team_elect(team))
			units_link(self->units);
	}
	team_leave(team);
}

static Batch *
next_batch(SaltedNode *node, int max_rows)
{
	SaltedWindow *self = (SaltedWindow *) node;
	Batch *output = self->output;
	int ninputs = self->input->ncolumns;

	CHECK_FOR_INTERRUPTS();
	if (self->slab == NULL || self->next_row == self->slab->own.end)
	{
		if ((self->slab = units_next_slab(self->units)) == NULL)
			return NULL;
		self->next_row = self->slab->own.start;
	}

	output->nrows = Min(self->slab->own.end - self->next_row, max_rows);
	for (int c = 0; c < ninputs; c++)
		output->columns[c] =
			column_from(self->slab->rows->columns[self->passed_on[c]], self->next_row);

	/* A function with large results computes fewer at a time, and the others keep their surplus. */
	for (int i = 0; i < self->plan.nfunctions; i++)
	{
		WindowFunction *function = &self->functions[i];

		if (function->computed.end == self->next_row)
			function_compute(function, max_rows);
		output->nrows = Min(output->nrows, function->computed.end - self->next_row);
		output->columns[ninputs + i] =
			column_from(function->results, self->next_row - function->computed.start);
	}
	self->next_row += output->nrows;
	return output;
}

static void
stop_scan(SaltedNode *node)
{
	sorter_reset(((SaltedWindow *) node)->sorter);
}

static void
init_partition_by(SaltedWindow *self, List *stored)
{
	int nkeys = self->plan.hashable ? self->plan.partition_keys : 0;

	self->partition_by = (GroupShape){.keys = palloc0(nkeys * sizeof(KeyColumn)),
									  .nkeys = nkeys,
									  .types = self->layout->types,
									  .ncolumns = nkeys};
	self->partition_by_types = palloc(nkeys * sizeof(Oid));
	for (int k = 0; k < nkeys; k++)
	{
		SortKeySpec key = self->plan.keys[k];

		key_column_init(&self->partition_by.keys[k],
						get_equality_op_for_ordering_op(key.sort_operator, NULL), key.collation,
						KEY_LEFT);
		self->partition_by_types[k] = exprType(list_nth(stored, k));
	}
}

static bool
is_column(Node *expr, int column)
{
	return as_column(expr) && as_column(expr)->varattno == column + 1;
}

/* The keys and arguments, and the child's columns that are needed above. */
static List *
list_stored_columns(SaltedWindow *self)
{
	const BatchNode *base = &self->node.base;
	List *exprs = list_copy(castNode(CustomScan, base->css.ss.ps.plan)->custom_exprs);

	self->passed_on = palloc0(self->input->ncolumns * sizeof(int));
	for (int c = -1;
		 (c = bms_next_member(base->output_columns, c)) >= 0 && c < self->input->ncolumns;)
	{
		int place = 0;

		while (place < list_length(exprs) && !is_column(list_nth(exprs, place), c))
			place++;
		if (place == list_length(exprs))
			exprs = lappend(exprs, makeVarFromTargetEntry(
									   INDEX_VAR, list_nth(input_plan(self)->targetlist, c)));
		self->passed_on[c] = place;
	}
	return exprs;
}

static void
init_stored_row(SaltedWindow *self, List *exprs)
{
	Evaluator *evaluator = evaluator_create(
		&self->node.base.css.ss.ps, ExecGetResultType(self->input->child), 1, self->input->values);
	ColumnType *types = palloc(list_length(exprs) * sizeof(ColumnType));

	foreach_ptr(Node, expr, exprs)
		types[foreach_current_index(expr)] = column_type(exprType(expr));
	self->columns = batch_exprs_compile(evaluator, exprs);
	self->layout = row_layout_create(types, list_length(exprs));
}

static void
init_page(SaltedWindow *self, const Var *first_key)
{
	PagePlan page = self->plan.page;
	KeyFilter *cutoff;

	self->offset = ExecInitExpr((Expr *) page.offset, &self->node.base.css.ss.ps);
	self->count = ExecInitExpr((Expr *) page.count, &self->node.base.css.ss.ps);
	self->top = top_rows_create(self->layout, self->keys, page.with_ties, &cutoff);
	if (page.sends_cutoff && first_key)
		batch_input_add_filter(self->input, first_key->varattno - 1, cutoff);
}

static void
begin_window(SaltedNode *node, int eflags)
{
	SaltedWindow *self = (SaltedWindow *) node;
	CustomScanState *css = &node->base.css;
	WindowPlan *plan = &self->plan;
	List *stored;

	*plan = load_plan(WindowPlan, css->ss.ps.plan);
	node->keeps_result = plan->keeps_result;
	self->skew = unpack_skew(plan->skew);
	self->input = batch_input_create(css, input_plan(self), eflags);
	node->inputs = list_make1(self->input);
	stored = list_stored_columns(self);
	init_stored_row(self, stored);

	for (int k = 0; k < plan->nkeys; k++)
		plan->keys[k].any_order &= !plan->ordered;
	self->keys = sort_keys_create(plan->keys, plan->nkeys);
	init_partition_by(self, stored);
	if (plan->is_order_by)
		init_page(self, as_column(linitial(stored)));

	self->functions = palloc(plan->nfunctions * sizeof(WindowFunction));
	for (int i = 0; i < plan->nfunctions; i++)
	{
		if (OidIsValid(plan->functions[i].function))
			check_execute_permission(OBJECT_FUNCTION, plan->functions[i].function);
		function_init(&self->functions[i], &plan->functions[i], stored);
	}
	self->output = batch_create_view(self->input->ncolumns + plan->nfunctions);
}

static char *
describe_sort_key(SortKeySpec key, char *column)
{
	bool descends;
	const char *nulls = "";

	get_equality_op_for_ordering_op(key.sort_operator, &descends);
	if (key.nulls_first != descends)
		nulls = key.nulls_first ? " NULLS FIRST" : " NULLS LAST";
	return psprintf("%s%s%s", column, descends ? " DESC" : "", nulls);
}

static void
explain_window(CustomScanState *css, List *ancestors, ExplainState *es)
{
	SaltedWindow *self = (SaltedWindow *) css;
	SaltedNode *node = &self->node;
	const WindowPlan *plan = &self->plan;
	CustomScan *scan = castNode(CustomScan, css->ss.ps.plan);
	List *columns = get_tlist_exprs(scan->custom_scan_tlist, true);

	List *partition_keys = NIL;
	List *order_keys = NIL;

	for (int k = 0; k < plan->nkeys; k++)
	{
		char *column = salted_node_deparse(node, list_nth(scan->custom_exprs, k), ancestors, es);

		if (k < plan->partition_keys)
			partition_keys = lappend(partition_keys, column);
		else
			order_keys = lappend(order_keys, describe_sort_key(plan->keys[k], column));
	}
	if (partition_keys != NIL)
		ExplainPropertyList("Partition Key", partition_keys, es);
	if (order_keys != NIL)
		ExplainPropertyList(plan->is_order_by ? "Sort Key" : "Order Key", order_keys, es);

	salted_node_explain_list(node, "Functions",
							 list_copy_tail(columns, list_length(columns) - plan->nfunctions),
							 ancestors, es);
	if (plan->limit.rank > 0)
		ExplainPropertyInteger("Rank Limit", NULL, plan->limit.rank, es);
	if (plan->page.skips)
		ExplainPropertyText("Offset", salted_node_deparse(node, plan->page.offset, ancestors, es),
							es);
	if (plan->page.count)
		ExplainPropertyText("Limit", salted_node_deparse(node, plan->page.count, ancestors, es),
							es);
	if (!plan->is_order_by && (plan->ordered || es->format != EXPLAIN_FORMAT_TEXT))
		ExplainPropertyBool("Sorted Output", plan->ordered, es);
	if (self->partition_by.nkeys > 0)
		explain_hot_keys("Hot Keys", &self->skew, self->node.counters, 0, es);
	counters_explain(self->node.counters, es);
}

static Node *
create_window_state(CustomScan *scan)
{
	static const ScanMethods methods = {begin_window, start_scan, next_batch, explain_window,
										stop_scan};

	return salted_node_create(scan, sizeof(SaltedWindow), &methods);
}

const CustomScanMethods salted_window_scan_methods = {"SaltedWindow", create_window_state};
const CustomScanMethods salted_sort_scan_methods = {"SaltedSort", create_window_state};
