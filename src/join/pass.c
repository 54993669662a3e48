/*
 * pass.c
 *	  Creates and frees the passes of a salted join.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "join/pass.h"

/* A private pass looks for hot keys whatever the settings say, or its time would be quadratic. */
#define PRIVATE_HOT_SHARE 0.02

/* Each partition that gets a row takes some pages, which a short loop's stand-in would feel. */
#define FEW_ROWS 4096
#define FEW_PARTITIONS 16

static HotSet no_keys;

static void
create_hot_set(JoinPass *pass, Side side)
{
	HotSetOptions options = pass->hot_options[side];

	options.keys = pass->joiner->inputs[side]->keys;
	options.nkeys = pass->joiner->inputs[side]->nkeys;
	pass->hot[side] = hot_set_create(pass->team, options);
}

static void
create_exchange(JoinPass *pass, Side side)
{
	pass->exchanges[side] = exchange_create(pass->stores[side], pass->joiner->inputs[side]->layout,
											pass->npartitions, 1);
}

static double
expected_build_rows(const JoinPass *pass)
{
	const JoinPlan *plan = pass->joiner->plan;

	return pass->hot_options[BUILD].expected_rows *
		   (pass->parent == NULL && plan->is_partial[BUILD] ? plan->participants : 1);
}

void
pass_divide(JoinPass *pass)
{
	double nrows = expected_build_rows(pass);

	pass->hash_partitions = choose_partition_count(pass->team->shared->budget, nrows, 1);
	if (pass->joiner->plan->replaces_loop && nrows < FEW_ROWS)
		pass->hash_partitions = Min(pass->hash_partitions, FEW_PARTITIONS);
	pass->npartitions = pass->hash_partitions + MAX_HOT_KEYS + 1;
	if (pass->hot[BUILD] == NULL)
		create_hot_set(pass, BUILD);
	pass->set_apart = pass->hot[BUILD];
	create_exchange(pass, BUILD);
}

void
pass_create_probe_side(JoinPass *pass)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->team->context);

	pass->handover = handover_create(pass->team);
	if (!pass->residents.has_all || pass->hot_options[PROBE].report)
		create_hot_set(pass, PROBE);
	if (may_have_tiles(pass))
	{
		create_exchange(pass, PROBE);
		pass->hot_pairs = team_object(pass->team, "hot pairs",
									  pass->npartitions * sizeof(pg_atomic_uint64), clear_atomics);
	}
	MemoryContextSwitchTo(caller);
}

JoinPass *
create_first_pass(Joiner *joiner, Store *store, const HotSetOptions *hot)
{
	JoinPass *pass = palloc_copy((JoinPass){.joiner = joiner,
											.stores = {store, store},
											.hot_options = {hot[PROBE], hot[BUILD]},
											.team = store->team,
											.hash_partitions = 1,
											.npartitions = 2,
											.set_apart = &no_keys});

	make_room_in_store(joiner, store, expected_build_rows(pass));
	if (hot[BUILD].report)
		create_hot_set(pass, BUILD);
	if (pass_is_shared(pass) || joiner->plan->distribution == DISTRIBUTION_SHUFFLE)
		pass_divide(pass);
	else
		create_exchange(pass, BUILD);
	return pass;
}

/* Switches to a new memory context, which free_private_store() deletes. */
static Store *
enter_private_store(const Team *owner, Size memory)
{
	Budget budget = owner->shared->budget;

	MemoryContextSwitchTo(
		AllocSetContextCreate(owner->context, "skewsalt pass", ALLOCSET_SMALL_SIZES));
	budget.store = memory;
	return store_create(team_create_solo(budget, owner->meter));
}

static void
free_private_store(JoinPass *pass)
{
	Store *store = pass->stores[PROBE];

	if (pass->parent == NULL && store == pass->stores[BUILD])
		return;
	store_close(store);
	MemoryContextDelete(store->team->context);
}

JoinPass *
create_private_pass(JoinPass *parent, const Run *source)
{
	MemoryContext caller = CurrentMemoryContext;

	/* The first pass has used up the memory for stored rows, so these all go to a file. */
	Store *store = enter_private_store(parent->team, 0);
	JoinPass *pass = palloc_copy((JoinPass){.joiner = parent->joiner,
											.parent = parent,
											.source = {source[PROBE], source[BUILD]},
											.depth = parent->depth + 1,
											.stores = {store, store},
											.team = store->team});

	pass->hot_options[BUILD] = (HotSetOptions){.threshold = PRIVATE_HOT_SHARE,
											   .expected_rows = (double) source[BUILD].nrows};
	pass->hot_options[PROBE].threshold = -1;
	pass_divide(pass);
	MemoryContextSwitchTo(caller);
	return pass;
}

void
pass_renew_probe_side(JoinPass *pass)
{
	MemoryContext caller = CurrentMemoryContext;
	const Store *built = pass->stores[BUILD];

	free_private_store(pass);
	pass->stores[PROBE] =
		enter_private_store(built->team, built->memory_limit - built->memory_used);
	pass->team = pass->stores[PROBE]->team;
	pass->hot[PROBE] = NULL;
	pass->tiles = NULL;
	MemoryContextSwitchTo(caller);
}

JoinPass *
end_pass(JoinPass *pass)
{
	JoinPass *parent = pass->parent;

	free_private_store(pass);
	return parent;
}

JoinInput *
pass_open_source(JoinPass *pass, Side side)
{
	if (pass->parent)
		return pass_open_run(pass->parent, side, pass->source[side]);
	pass->joiner->inputs[side]->child_meter = pass->team->meter;
	return pass->joiner->inputs[side];
}

JoinInput *
pass_open_run(JoinPass *pass, Side side, Run run)
{
	join_input_open_run(pass->joiner->inputs[side], pass->stores[side], run);
	return pass->joiner->inputs[side];
}

JoinInput *
pass_open_build_partition(JoinPass *pass, int partition)
{
	return pass_open_run(pass, BUILD, stored_rows(pass, BUILD, partition).rows);
}

void
pass_load_run(JoinPass *pass, Run run)
{
	JoinInput *input = pass_open_run(pass, BUILD, run);

	/* The participants' tables share the values that the store has in memory. */
	while (join_input_next(input))
		join_table_add(pass->joiner->table, &input->all, !input->reader->has_read_file);
}
