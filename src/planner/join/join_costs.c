/*
 * join_costs.c
 *	  The cost of a SaltedJoin path.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"

#include "join/search.h"
#include "planner/cost/costs.h"
#include "planner/cost/margins.h"
#include "planner/join/loop_paths.h"
#include "scan/keyed_costs.h"

/* Computing a row's bounds, and sorting or searching by them. */
#define SEARCH_STEP (2 * cpu_operator_cost)

/* The executions that share the work of building a table that is kept. */
#define EXPECTED_EXECUTIONS 10

/* The pairs that a row tries before one passes a condition. */
#define TRIES_TO_MATCH 4

/* The share of the pairs of texts whose fingerprints suit each other. */
#define SUITED_TEXTS 0.1

/* The system call that reads one spilled chunk. */
#define CHUNK_READ (0.1 * seq_page_cost)

/*
 * A side that stops at its first match tries few of the pairs, unless a condition fails them.  A
 * search tries those within the bounds, and all those of keys that are too small to search.
 */
double
count_tried_pairs(const JoinSpec *spec)
{
	JoinRules rules = join_rules(spec->type);
	bool searches = spec->bounds != NIL || hashes_alternatives(spec);
	double pairs = spec->pairs * (spec->search_cond && !searches ? SUITED_TEXTS : 1);

	foreach_side(side)
	{
		if (rules.sides[side].matches_once && (searches || spec->key_clauses != NIL))
			return Min(pairs, spec->input_rows[side] *
								  (spec->conditions == NIL || searches ? 1 : TRIES_TO_MATCH));
	}
	if (!searches)
		return stops_at_first_match(&rules) ? pairs / 2 : pairs;
	return Min(pairs, spec->rows + (spec->input_rows[PROBE] + spec->input_rows[BUILD]) *
									   MIN_SEARCHED_ROWS / 4);
}

/* For each row of either side: the sorting or the searching of the keys that have many rows. */
static Cost
search_cost(const JoinSpec *spec)
{
	double key_rows = spec->pairs / Max(Min(spec->input_rows[PROBE], spec->input_rows[BUILD]), 1);
	double hot = Min(hot_share(&spec->skew[PROBE]), hot_share(&spec->skew[BUILD]));

	return search_width(spec->bounds, spec->search_cond) == 0 ?
			   0 :
			   SEARCH_STEP * (key_rows >= MIN_SEARCHED_ROWS ? 1 : hot);
}

/* See HOT_PRODUCT_CREDIT. */
static bool
avoids_hot_product(const JoinSpec *spec)
{
	JoinRules rules = join_rules(spec->type);
	double rows = spec->input_rows[PROBE] + spec->input_rows[BUILD];
	double hot_pairs = 1;

	if (spec->bounds == NIL || !stops_at_first_match(&rules))
		return false;
	foreach_side(side)
	{
		const List *keys = spec->skew[side].hot_keys;

		hot_pairs *= keys ? ((const HotKey *) linitial(keys))->share * spec->input_rows[side] : 0;
	}
	return hot_pairs > MIN_SEARCHED_ROWS * rows;
}

/* As join_table_load(), once the table has been given room. */
static double
estimate_load(const JoinSpec *spec, const PathTarget *columns, int participants)
{
	double rows = spec->input_rows[BUILD];
	double needed;
	Size bytes =
		join_table_row_bytes(list_length(columns->exprs),
							 search_width(spec->bounds, spec->search_cond), spec->build_is_unique);
	int value_bytes = columns->width;

	foreach_ptr(Node, column, columns->exprs)
	{
		ColumnType type = column_type(exprType(column));

		value_bytes -= type.by_value ? type.length : 0;
	}
	needed = rows * (double) (bytes + Max(value_bytes, 0));
	if (table_may_outgrow_share(memory_budget(), spec->distribution, participants, rows,
								rows * columns->width, needed))
		return Min(needed / (double) memory_budget().tables, 1);
	return needed / (double) memory_budget().tables;
}

static bool
keeps_table(const JoinSpec *spec)
{
	return spec->is_constant[BUILD] && estimate_load(spec, spec->rels[BUILD]->reltarget, 1) <= 1;
}

/* A constant build side is stored once, but unless it stays resident, each execution loads it. */
Cost
rescan_cost(const JoinSpec *spec)
{
	Cost cost = input_cost(spec, PROBE);

	if (!keeps_table(spec))
		cost += NODE_STARTUP + spec->input_rows[BUILD] * TABLE_INSERT;
	return spec->is_constant[BUILD] ? cost : cost + input_cost(spec, BUILD);
}

static JoinSizes
estimate_sizes(const SaltedJoinPath *path, double sharers)
{
	const JoinSpec *spec = &path->spec;
	const Path *build = lsecond(path->path.custom_paths);

	return (JoinSizes){
		.build_rows = spec->input_rows[BUILD],
		.build_load = estimate_load(spec, build->pathtarget, path->path.path.parallel_workers + 1),
		.probe_rows = spec->input_rows[PROBE] / sharers,
		.is_shared = sharers > 1,
		.has_one_prober = !path->is_partial[PROBE]};
}

/*
 * What a small budget adds for each byte that is stored.  It allows only a few partitions, so they
 * must be divided again, and only small chunks, each of which takes a read of its own.
 */
static Cost
small_budget_cost(JoinSizes sizes)
{
	Budget budget = memory_budget();
	int partitions = choose_partition_count(budget, sizes.build_rows, 1);
	double slices = sizes.build_load / partitions;
	double chunk_size = (double) budget.staging / (partitions + MAX_HOT_KEYS);
	double extra_passes = ceil(log(Max(slices / MAX_BUILD_SLICES, 1)) / log(partitions));
	double reads = extra_passes + Max(ceil(slices / pow(partitions, extra_passes)), 1);

	return (reads - 1) * CHUNK_READ / chunk_size;
}

/* For a join on keys alone, of which the spec has only the rels and the type.  Less any credit. */
Cost
least_join_cost(const JoinSpec *spec, Path *const *inputs)
{
	const RelOptInfo *probe = spec->rels[PROBE];
	double built = spec->rels[BUILD]->rows;
	double sharers = Max(count_sharers(inputs[PROBE]), count_sharers(inputs[BUILD]));
	double share = (built >= MIN_STALE_ROWS ? 1 - STALE_CREDIT : 1) / sharers;
	double joined = Min(spec->rel->rows, probe->rows + built);
	bool may_use_keys = IS_SIMPLE_REL(probe) && probe->ppilist != NIL &&
						built * LISTING_COST <= MAX_LISTING_SHARE * inputs[PROBE]->total_cost;

	return NODE_STARTUP + share * joined * (JOINED_ROW + (spec->type == JOIN_INNER) * KERNEL_STEP) +
		   cost_with_input(inputs[BUILD],
						   share * built * (KERNEL_KEY + EXCHANGE_TRIP + TABLE_INSERT)) +
		   (may_use_keys ? 0 : cost_with_input(inputs[PROBE], share * probe->rows * KERNEL_KEY));
}

void
cost_salted_join(PlannerInfo *root, SaltedJoinPath *join)
{
	const JoinSpec *spec = &join->spec;
	Path *path = &join->path.path;
	const Path *probe = linitial(join->path.custom_paths);
	double sharers = count_sharers(path);
	JoinSizes sizes = estimate_sizes(join, sharers);
	bool broadcasts = should_broadcast(spec->distribution, sizes) && sizes.build_load <= 1;
	Cost startup = NODE_STARTUP + path->pathtarget->cost.startup;
	Cost per_key = 0;
	Cost per_pair = KERNEL_STEP + expression_cost(root, spec->conditions, &startup);
	Cost per_row = JOINED_ROW + path->pathtarget->cost.per_tuple +
				   expression_cost(root, spec->filters, &startup);
	Cost pairing = count_tried_pairs(spec) / sharers * per_pair;
	double rows_by_keys = 0;
	Cost by_keys = cost_by_keys(root, spec, probe, &rows_by_keys);
	Cost side_cost[NSIDES] = {0};

	join->merits = (Merits){.work = pairing,
							.has_stale_input = spec->skew[BUILD].stale &&
											   spec->input_rows[BUILD] >= MIN_STALE_ROWS,
							.avoids_hot_product = avoids_hot_product(spec)};
	foreach_node(OpExpr, clause, spec->key_clauses)
		per_key += key_cost(clause->opno, clause->inputcollid);

	foreach_side(side)
	{
		const Path *input = list_nth(join->path.custom_paths, side);
		double rows = spec->input_rows[side] / sharers;
		double read = join->is_partial[side] ? rows : spec->input_rows[side];
		double stored = side == BUILD ? 1 : broadcasts ? 0 : 1 - hot_share(&spec->skew[PROBE]);
		Cost work =
			read * (per_key + expression_cost(root, join_keys(spec->key_clauses, side), &startup)) +
			exchange_cost(read * stored, input->pathtarget->width) +
			read * stored * input->pathtarget->width * small_budget_cost(sizes);

		work += rows * search_cost(spec);
		if (side == BUILD)
			work += (broadcasts ? spec->input_rows[BUILD] : rows) * TABLE_INSERT;
		if (side == BUILD && keeps_table(spec))
			work /= EXPECTED_EXECUTIONS;
		side_cost[side] = cost_with_input(input, work);
		if (side == PROBE)
			side_cost[side] = Min(side_cost[side], by_keys + work * rows_by_keys / Max(read, 1));
		join->merits.work += work;
	}

	path->rows = clamp_row_est(spec->rows / sharers);
	path->startup_cost = startup + side_cost[BUILD];
	path->total_cost = path->startup_cost + side_cost[PROBE] + pairing + path->rows * per_row;
	join->merits.insurance = (pairing + path->rows * per_row) * spec->unseen_share;

	/* A build row is known to have no match only after the last probe row. */
	path->startup_cost +=
		broadcasts && spec->type != JOIN_RIGHT_ANTI ? probe->startup_cost : side_cost[PROBE];
}
