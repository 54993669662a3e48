/*
 * pass.c
 *	  Starts and ends the passes of a salted join.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "join/pass.h"

/* A private pass looks for hot keys whatever the settings say, or its time would be quadratic. */
#define PRIVATE_HOT_SHARE 0.02

static JoinPass *
start_pass(JoinPass template, double build_rows, const HotSetOptions *hot)
{
	JoinPass *pass = palloc(sizeof(JoinPass));
	Team *team = template.store->team;

	*pass = template;
	pass->team = team;
	pass->npartitions = choose_partition_count(team->shared->budget, build_rows, 1);
	pass->npieces = pass->npartitions + MAX_HOT_KEYS + 1;
	foreach_side(side)
	{
		const JoinInput *input = pass->joiner->inputs[side];
		HotSetOptions options = hot[side];

		options.keys = input->keys;
		options.nkeys = input->nkeys;
		pass->hot[side] = hot_set_create(team, options);
		pass->exchanges[side] = exchange_create(pass->store, input->layout, pass->npieces, 1);
	}
	pass->handover = handover_create(team);
	pass->hot_work =
		team_object(team, "hot work", pass->npieces * sizeof(pg_atomic_uint64), clear_atomics);

	run_build_stage(pass);
	start_probe_stage(pass);
	return pass;
}

JoinPass *
start_first_pass(Joiner *joiner, Store *store, const HotSetOptions *hot)
{
	const JoinPlan *plan = joiner->plan;

	return start_pass((JoinPass){.joiner = joiner, .store = store},
					  hot[BUILD].expected_rows * (plan->is_partial[BUILD] ? plan->participants : 1),
					  hot);
}

JoinPass *
start_private_pass(JoinPass *parent, const Run *source)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(parent->team->context, "skewsalt pass", ALLOCSET_SMALL_SIZES));
	double build_rows = (double) source[BUILD].nrows;
	HotSetOptions hot[NSIDES] = {
		[BUILD] = {.threshold = PRIVATE_HOT_SHARE, .expected_rows = build_rows}};
	Budget budget = parent->team->shared->budget;
	JoinPass *pass;

	/* The first pass has the store's share. */
	budget.store = 0;
	pass =
		start_pass((JoinPass){.joiner = parent->joiner,
							  .store = store_create(team_create_solo(budget, parent->team->meter)),
							  .parent = parent,
							  .source = {source[PROBE], source[BUILD]},
							  .depth = parent->depth + 1},
				   build_rows, hot);
	MemoryContextSwitchTo(caller);
	return pass;
}

JoinPass *
end_private_pass(JoinPass *pass)
{
	JoinPass *parent = pass->parent;

	store_close(pass->store);
	MemoryContextDelete(pass->team->context);
	return parent;
}

void
pass_open_source(JoinPass *pass, Side side)
{
	JoinInput *input = pass->joiner->inputs[side];

	if (pass->parent)
		join_input_open_run(input, pass->parent->store, pass->source[side]);
	else
		join_input_open_child(input, pass->team->meter);
}
