/*
 * pass.c
 *	  Creates and frees the passes of a salted join.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "join/pass.h"
#include "join/residents.h"

/* A private pass looks for hot keys whatever the settings say, or its time would be quadratic. */
#define PRIVATE_HOT_SHARE 0.02

/* Each partition that gets a row takes some pages, which a join in a short loop's place would feel.
 */
#define FEW_ROWS 4096
#define FEW_PARTITIONS 16

static void
create_side(JoinPass *pass, Side side, Store *store, HotSetOptions hot)
{
	const JoinInput *input = pass->joiner->inputs[side];

	hot.keys = input->keys;
	hot.nkeys = input->nkeys;
	pass->hot[side] = hot_set_create(store->team, hot);
	pass->exchanges[side] = exchange_create(store, input->layout, pass->npartitions, 1);
}

static void
create_probe_side(JoinPass *pass, Store *store, HotSetOptions hot)
{
	create_side(pass, PROBE, store, hot);
	pass->team = store->team;
	pass->handover = handover_create(pass->team);
	pass->hot_pairs = team_object(pass->team, "hot pairs",
								  pass->npartitions * sizeof(pg_atomic_uint64), clear_atomics);
}

static JoinPass *
create_pass(Joiner *joiner, Store *store, double build_rows, const HotSetOptions *hot)
{
	JoinPass *pass = palloc0(sizeof(JoinPass));

	pass->joiner = joiner;
	pass->stage = STAGE_BUILD;
	pass->hash_partitions = choose_partition_count(store->team->shared->budget, build_rows, 1);
	if (joiner->plan->replaces_loop && build_rows < FEW_ROWS)
		pass->hash_partitions = Min(pass->hash_partitions, FEW_PARTITIONS);
	pass->npartitions = pass->hash_partitions + MAX_HOT_KEYS + 1;
	pass->residents.has_partition = palloc0(pass->npartitions * sizeof(bool));
	create_side(pass, BUILD, store, hot[BUILD]);
	create_probe_side(pass, store, hot[PROBE]);
	return pass;
}

JoinPass *
create_first_pass(Joiner *joiner, Store *store, const HotSetOptions *hot)
{
	int readers = joiner->plan->is_partial[BUILD] ? joiner->plan->participants : 1;
	double build_rows = hot[BUILD].expected_rows * readers;

	make_room_in_store(joiner, store, build_rows);
	return create_pass(joiner, store, build_rows, hot);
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
free_private_store(Store *store)
{
	store_close(store);
	MemoryContextDelete(store->team->context);
}

JoinPass *
create_private_pass(JoinPass *parent, const Run *source)
{
	MemoryContext caller = CurrentMemoryContext;
	double build_rows = (double) source[BUILD].nrows;
	HotSetOptions hot[NSIDES] = {
		[BUILD] = {.threshold = PRIVATE_HOT_SHARE, .expected_rows = build_rows}};

	/* The first pass has used up the memory for stored rows, so these all go to a file. */
	JoinPass *pass =
		create_pass(parent->joiner, enter_private_store(parent->team, 0), build_rows, hot);

	pass->parent = parent;
	pass->depth = parent->depth + 1;
	memcpy(pass->source, source, sizeof(pass->source));
	MemoryContextSwitchTo(caller);
	return pass;
}

static bool
has_renewed_probe_side(const JoinPass *pass)
{
	return pass->exchanges[PROBE]->store != pass->exchanges[BUILD]->store;
}

void
pass_renew_probe_side(JoinPass *pass)
{
	MemoryContext caller = CurrentMemoryContext;
	Store *build_store = pass->exchanges[BUILD]->store;
	Size memory_left = build_store->memory_limit - build_store->memory_used;
	HotSetOptions hot = pass->hot[PROBE]->options;

	if (has_renewed_probe_side(pass))
		free_private_store(pass->exchanges[PROBE]->store);
	create_probe_side(pass, enter_private_store(build_store->team, memory_left), hot);
	MemoryContextSwitchTo(caller);
}

JoinPass *
end_pass(JoinPass *pass)
{
	JoinPass *parent = pass->parent;

	if (parent != NULL || has_renewed_probe_side(pass))
		free_private_store(pass->exchanges[PROBE]->store);
	return parent;
}

void
pass_open_source(JoinPass *pass, Side side)
{
	if (pass->parent)
		pass_open_run(pass->parent, side, pass->source[side]);
	else
		join_input_open_child(pass->joiner->inputs[side], pass->team->meter);
}

void
pass_open_run(JoinPass *pass, Side side, Run run)
{
	join_input_open_run(pass->joiner->inputs[side], pass->exchanges[side]->store, run);
}

void
pass_load_run(JoinPass *pass, Run run)
{
	JoinInput *input = pass->joiner->inputs[BUILD];

	/* The participants' tables share the values that the store has in memory. */
	pass_open_run(pass, BUILD, run);
	while (join_input_next(input))
		join_table_add(pass->joiner->table, &input->all, !input->reader->has_read_file);
}
