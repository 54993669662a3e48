/*
 * join_filters.c
 *	  The key filters that a join sends to its probe side, and those that it passes on.
 *
 * Unless a join keeps its unmatched probe rows, it has no use for a row whose key is not on the
 * build side.  A filter lets the scan drop such a row after reading one column, before any join in
 * between has worked on it.  If the build side is large, each participant fills a filter from some
 * of its partitions, and they share the union.  Otherwise each fills its own from all of them.
 *
 * A filter also leads to the exact keys, which the scan may look up in an index instead.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "compat.h"
#include "join/join_filters.h"
#include "scan/keyed_scan.h"

/* Adding a build row to a filter takes about this part of the time that a probe row takes. */
#define FILLING_WORK 0.25

/* The filters get half of the table's spare memory, and this much of it in any case. */
#define MIN_FILTER_LOAD 0.0625

/* The part of one table's memory that a team's filters get. */
#define SHARED_FILTER_LOAD 0.25

/* The child's column that a key is, or -1 if it is computed. */
static int
key_column(const JoinInput *input, int key)
{
	return input->key_positions[key] < input->ncolumns ? input->key_positions[key] : -1;
}

static KeySource *
create_key_source(const Joiner *joiner, bool is_parallel)
{
	const JoinPlan *plan = joiner->plan;
	return palloc_copy((KeySource){.columns = joiner->inputs[BUILD]->keys,
								   .clauses = plan->key_clauses,
								   .participants = is_parallel ? plan->participants : 0,
								   .required_index = plan->required_index,
								   .hides_rows = plan->hides_rows,
								   .is_bounded = plan->portioning != PORTIONS_NONE,
								   .wants_one_row = joiner->rules.sides[BUILD].matches_once &&
													plan->conditions == NIL});
}

void
send_key_filters(Joiner *joiner, bool is_parallel)
{
	const JoinInput *probe = joiner->inputs[PROBE];

	joiner->keys = joiner->plan->offers_keys ? create_key_source(joiner, is_parallel) : NULL;
	for (int key = 0; key < probe->nkeys && !joiner->rules.sides[PROBE].preserved; key++)
	{
		KeyFilter *filter = key_filter_create(&joiner->inputs[BUILD]->keys[key], &probe->keys[key]);

		if (filter == NULL || key_column(probe, key) < 0)
			continue;
		filter->source = joiner->keys;
		batch_input_add_filter(probe->child, key_column(probe, key), filter);
		joiner->filters = lappend(joiner->filters, filter);
	}
}

static int
key_of(const JoinPass *pass, const KeyFilter *filter)
{
	return (int) (filter->build_key - pass->joiner->inputs[BUILD]->keys);
}

static void
start_filters(JoinPass *pass, double memory, bool borrows)
{
	foreach_ptr(KeyFilter, filter, pass->joiner->filters)
	{
		const SharedKey *key = &pass->keys[key_of(pass, filter)];

		key_filter_start(filter, pass->build_rows, key->range,
						 (Size) (memory / list_length(pass->joiner->filters)),
						 borrows ? team_address(pass->team, key->filter) : NULL);
	}
}

static double
team_filter_memory(const JoinPass *pass)
{
	return SHARED_FILTER_LOAD * (double) pass->team->shared->budget.tables;
}

static void
add_partition(JoinPass *pass, int partition)
{
	JoinInput *input = pass_open_build_partition(pass, partition);

	while (join_input_next(input))
	{
		foreach_ptr(KeyFilter, filter, pass->joiner->filters)
			key_filter_add(filter, input->key_columns[key_of(pass, filter)], &input->all);
	}
}

/* The most rows that a filter is expected to meet on its way down. */
static double
rows_to_filter(const Plan *plan)
{
	double rows = plan->plan_rows;

	check_stack_depth();
	foreach_ptr(Plan, child, IsA(plan, CustomScan) ? ((CustomScan *) plan)->custom_plans : NIL)
		rows = fmax(rows, rows_to_filter(child));
	return rows;
}

/* A probe side that was expected to be too small for that may yet prove otherwise. */
static bool
filling_pays(const JoinPass *pass)
{
	return fmax(rows_to_filter(child_plan(pass->joiner, PROBE)), (double) pass->probe_rows) >=
		   FILLING_WORK * (double) pass->build_rows;
}

/* Every participant gets the same answer. */
bool
team_fills_filters(const JoinPass *pass)
{
	return pass_is_shared(pass) && pass->joiner->filters != NIL &&
		   pass->build_rows >= MIN_ROWS_TO_SHARE &&
		   rows_to_filter(child_plan(pass->joiner, PROBE)) * pass->joiner->plan->participants >=
			   FILLING_WORK * (double) pass->build_rows;
}

static void
merge_filter(Team *team, SharedKey *key, const KeyFilter *part)
{
	Size size = part->nwords * sizeof(uint64);
	uint64 *words;

	LWLockAcquire(&key->lock, LW_EXCLUSIVE);
	if (!key->was_offered && (key->filter = team_try_alloc(team, size)) != 0)
		memset(team_address(team, key->filter), 0, size);
	key->was_offered = true;
	words = team_address(team, key->filter);
	for (uint64 i = 0; words && i < part->nwords; i++)
		words[i] |= part->words[i];
	LWLockRelease(&key->lock);
}

void
fill_part_of_filters(JoinPass *pass)
{
	WorkQueue *partitions = work_queue_create(pass->team, "filtered partitions");
	uint32 partition;

	if (!work_queue_claim(partitions, keyed_partitions(pass), &partition))
		return;
	start_filters(pass, team_filter_memory(pass), false);
	do
		add_partition(pass, (int) partition);
	while (work_queue_claim(partitions, keyed_partitions(pass), &partition));
	foreach_ptr(KeyFilter, filter, pass->joiner->filters)
		merge_filter(pass->team, &pass->keys[key_of(pass, filter)], filter);
	clear_key_filters(pass);
}

/* Returns false unless the team has filled them all. */
static bool
borrow_filters(JoinPass *pass)
{
	foreach_ptr(KeyFilter, filter, pass->joiner->filters)
	{
		if (pass->keys[key_of(pass, filter)].filter == 0)
			return false;
	}
	start_filters(pass, team_filter_memory(pass), true);
	return true;
}

void
fill_key_filters(JoinPass *pass)
{
	List *filters = pass->joiner->filters;
	double memory = (double) pass->joiner->table->memory_limit;
	double load = Max((1 - pass->residents.load) / 2, MIN_FILTER_LOAD);

	if (filters == NIL || pass->parent != NULL || ((KeyFilter *) linitial(filters))->ready ||
		borrow_filters(pass) || !filling_pays(pass))
		return;

	start_filters(pass, load * memory, false);
	for (int partition = 0; partition < keyed_partitions(pass); partition++)
		add_partition(pass, partition);
	foreach_ptr(KeyFilter, filter, filters)
		pass->residents.load += (double) (filter->nwords * sizeof(uint64)) / memory;
	meter_note_memory(pass->team->meter);
}

void
clear_key_filters(JoinPass *pass)
{
	foreach_ptr(KeyFilter, filter, pass->joiner->filters)
		key_filter_clear(filter);
}

void
count_filtered_rows(JoinPass *pass)
{
	foreach_ptr(KeyFilter, filter, pass->joiner->filters)
	{
		pass->team->meter->own->key_filtered += filter->rows_removed;
		filter->rows_removed = 0;
	}
}

/* A row of the other side can match only rows with the very same word in that column. */
static void
forward_across_key(JoinInput *const *inputs, Side side, int column, KeyFilter *filter)
{
	const JoinInput *other = inputs[other_side(side)];

	for (int key = 0; key < other->nkeys && filter->probe_key->kind == KEY_WORD; key++)
	{
		if (key_column(inputs[side], key) == column && other->keys[key].kind == KEY_WORD &&
			key_column(other, key) >= 0)
			batch_input_add_filter(other->child, key_column(other, key), filter);
	}
}

void
forward_key_filter(const Joiner *joiner, int column, KeyFilter *filter)
{
	const JoinRules *rules = &joiner->rules;
	JoinInput *const *inputs = joiner->inputs;
	bool may_filter_build = !joiner->plan->keeps_build;
	Side side = column < inputs[BUILD]->first_column ? PROBE : BUILD;

	/* Dropping a row must not change which rows of the other side count as matched. */
	column -= inputs[side]->first_column;
	if (column >= inputs[side]->ncolumns || tracks_matches(rules, other_side(side)))
		return;

	if (side == PROBE || may_filter_build)
		batch_input_add_filter(inputs[side]->child, column, filter);
	if (!rules->sides[side].preserved && (side == BUILD || may_filter_build))
		forward_across_key(inputs, side, column, filter);
}

static void
read_keys(void *owner, KeyList *list)
{
	JoinPass *pass = owner;

	/* The table has them as columns, which saves unpacking whole rows. */
	if (pass->residents.has_all)
		key_list_add(list, pass->joiner->table->index.columns, (int) pass->build_rows);
	for (int partition = 0; partition < keyed_partitions(pass) && !pass->residents.has_all;
		 partition++)
	{
		JoinInput *input = pass_open_build_partition(pass, partition);

		while (join_input_next(input))
			key_list_add(list, input->key_columns, input->all.count);
	}
}

void
offer_keys(JoinPass *pass)
{
	KeySource *source = pass->joiner->keys;
	Team *team = pass->stores[BUILD]->team;

	if (source == NULL || source->scans == NIL || pass->parent != NULL)
		return;
	source->context = team->context;
	source->nrows = pass->build_rows;
	source->read = read_keys;
	source->owner = pass;
	source->choices = &team->meter->own->choices;
	source->saving = 0;

	/* A rescan may have kept the build side, and with it the lists. */
	if (pass->team == team)
		source->lists = NIL;
	if (source->participants > 0)
		source->shared = team_object(
			team, "keyed scans", list_length(source->scans) * sizeof(SharedScan), clear_atomics);
}

ScanChoices
sum_choices(const NodeCounters *counters)
{
	ScanChoices sum = {0};

	for (int i = 0; counters && i < counters->nparticipants; i++)
	{
		const ScanChoices *own = &counters->participants[i].choices;

		sum.by_index += own->by_index;
		sum.whole += own->whole;
		sum.index = OidIsValid(own->index) ? own->index : sum.index;
		sum.keys += own->keys;
		sum.hot_keys += own->hot_keys;
		sum.index_cost += own->index_cost;
		sum.whole_cost += own->whole_cost;
	}
	return sum;
}

void
explain_offered_keys(KeySource *source, const NodeCounters *counters, ExplainState *es)
{
	ScanChoices sum = sum_choices(es->analyze ? counters : NULL);
	List *indexes;

	if (OidIsValid(sum.index) || (source && OidIsValid(source->required_index)))
		indexes = list_make1(
			shown_index_name(OidIsValid(sum.index) ? sum.index : source->required_index));
	else
		indexes = source ? keyed_scan_index_names(source) : NIL;
	if (indexes == NIL)
		return;

	ExplainPropertyList("Probe Index", indexes, es);
	if (OidIsValid(source->required_index))
		ExplainPropertyText("Probe Method", "Index Required", es);
	else if (sum.by_index + sum.whole > 0)
		ExplainPropertyText("Probe Method",
							sum.whole == 0	  ? "Index" :
							sum.by_index == 0 ? "Whole Table" :
												"Index and Whole Table",
							es);
	if (sum.by_index + sum.whole == 0)
		return;

	ExplainPropertyUInteger("Keys Handed", NULL, sum.keys, es);
	if (sum.hot_keys > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Hot Keys Handed", NULL, sum.hot_keys, es);
	if (es->costs)
	{
		ExplainPropertyFloat("Cost by Index", NULL, sum.index_cost, 2, es);
		ExplainPropertyFloat("Cost of Whole Table", NULL, sum.whole_cost, 2, es);
	}
}
