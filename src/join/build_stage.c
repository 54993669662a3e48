/*
 * build_stage.c
 *	  Writes a join's build side to its partitions.
 *
 * This is the only part of a join that uses the team's barrier, and it emits nothing.  team.c says
 * why the barrier cannot deadlock.
 */
#include "postgres.h"

#include "join/join_filters.h"

/*
 * A pass stays undivided up to so many bytes, and this part of the store: they may be stored twice.
 */
#define UNDIVIDED_BYTES ((Size) 16 * 1024)
#define UNDIVIDED_SHARE 32

enum
{
	PHASE_READ,
	PHASE_SPLIT,
	PHASE_FILTER, /* and the shared table is allocated */
	PHASE_LOAD
};

static void
write_rows(JoinPass *pass)
{
	JoinInput *input = pass->joiner->inputs[BUILD];
	const Selection *keyed = &input->keyed;
	bool keeps_nulls = pass->joiner->rules.sides[BUILD].preserved;
	PartitionIndex partitions[BATCH_ROWS];

	join_input_hash(input);
	for (int row = 0; row < input->all.count && keeps_nulls; row++)
		partitions[row] = null_partition(pass);
	for (int i = 0; i < keyed->count; i++)
		partitions[keyed->rows[i]] = key_partition(pass, input->hashes[keyed->rows[i]]);
	exchange_write(pass->exchanges[BUILD], input->rows->columns, keeps_nulls ? &input->all : keyed,
				   partitions);
}

static void
init_keys(void *object, Size size)
{
	for (SharedKey *key = object; (char *) key < (char *) object + size; key++)
	{
		LWLockInitialize(&key->lock, LWTRANCHE_PARALLEL_QUERY_DSA);
		key->range = EMPTY_KEY_RANGE;
	}
}

static void
measure_keys(JoinPass *pass)
{
	const JoinInput *input = pass->joiner->inputs[BUILD];

	for (int i = 0; i < input->nkeys; i++)
	{
		SharedKey *key = &pass->keys[i];
		KeyRange range = EMPTY_KEY_RANGE;

		if (input->keys[i].kind != KEY_WORD)
			continue;
		key_range_widen(&range, input->key_columns[i], &input->keyed);
		LWLockAcquire(&key->lock, LW_EXCLUSIVE);
		key->range = (KeyRange){Min(key->range.min, range.min), Max(key->range.max, range.max)};
		LWLockRelease(&key->lock);
	}
}

static void
write_again(JoinPass *pass, Run rows)
{
	JoinInput *input = pass_open_run(pass, BUILD, rows);

	while (join_input_next(input))
		write_rows(pass);
}

/*
 * Takes the current rows' size from the room that is left, and returns whether it was too little.
 */
static bool
overflows(const JoinInput *input, int64 *room)
{
	Size sizes[BATCH_ROWS];

	rows_measure(input->layout, input->rows->columns, input->all.rows, input->all.count, sizes);
	for (int row = 0; row < input->all.count; row++)
		*room -= (int64) sizes[row];
	return *room < 0;
}

static void
read_source(JoinPass *pass)
{
	JoinInput *input = pass_open_source(pass, BUILD);
	Portions *portions = &pass->joiner->portions;
	int64 room = (int64) Min(UNDIVIDED_BYTES, pass->stores[BUILD]->memory_limit / UNDIVIDED_SHARE);
	Exchange *undivided = NULL;

	while (join_input_next(input))
	{
		if (!is_divided(pass) && overflows(input, &room))
		{
			undivided = pass->exchanges[BUILD];
			exchange_seal(undivided);
			pass_divide(pass);
		}
		join_input_hash(input);
		if (pass->hot[BUILD])
			hot_set_observe(pass->hot[BUILD], input->key_columns, &input->all, input->hashes);
		measure_keys(pass);
		write_rows(pass);
		if (pass->parent == NULL && (portions->nrows += input->all.count) >= portions->max_rows)
			break;
	}
	for (int partition = 0; undivided && partition < undivided->npartitions; partition++)
		write_again(pass, exchange_partition(undivided, partition).rows);
	exchange_seal(pass->exchanges[BUILD]);
	if (pass->hot[BUILD])
		hot_set_report(pass->hot[BUILD]);
}

static bool
is_first_in_partition(const JoinPass *pass, int key)
{
	const HotSet *hot = pass->hot[BUILD];

	for (int earlier = hot->planned_count; earlier < key; earlier++)
	{
		if (hash_partition(pass, hot->hashes[earlier]) == hash_partition(pass, hot->hashes[key]))
			return false;
	}
	return true;
}

/*
 * A key that turned out hot only while the rows were read has its earlier rows in a hash partition.
 * That partition is emptied and written again, which moves them.  It is claimed through the first
 * such key in it, so only one participant writes to it or to its hot keys' partitions.
 */
static void
split_off_late_keys(JoinPass *pass)
{
	const HotSet *hot = pass->hot[BUILD];
	WorkQueue *late_keys = work_queue_create(pass->team, "late keys");
	uint32 unit;

	while (work_queue_claim(late_keys, hot->count - hot->planned_count, &unit))
	{
		int key = hot->planned_count + (int) unit;
		Partition taken;

		if (!is_first_in_partition(pass, key))
			continue;
		taken = exchange_take(pass->exchanges[BUILD], hash_partition(pass, hot->hashes[key]));
		pass->team->meter->own->splits++;
		write_again(pass, taken.rows);
	}
	exchange_seal(pass->exchanges[BUILD]);
}

void
run_build_stage(JoinPass *pass)
{
	Team *team = pass->team;

	pass->keys = team_object(team, "keys", pass->joiner->inputs[BUILD]->nkeys * sizeof(SharedKey),
							 init_keys);
	team_enter(team);
	if (team->phase == PHASE_READ)
	{
		if (pass->joiner->plan->is_partial[BUILD] || team_elect(team))
			read_source(pass);
		team_finish_phase(team);
	}

	/* Nobody adds a hot build key after the first phase, so all now route by the same ones. */
	if (is_divided(pass))
		hot_set_refresh(pass->hot[BUILD]);
	if (team->phase == PHASE_SPLIT && is_divided(pass))
	{
		split_off_late_keys(pass);
		team_finish_phase(team);
	}

	for (int partition = 0; partition < keyed_partitions(pass); partition++)
		pass->build_rows += stored_rows(pass, BUILD, partition).rows.nrows;
	choose_resident_partitions(pass);
	if (table_is_worth_sharing(pass))
		pass->shared_table = team_object(team, "table", TABLE_PIECES * sizeof(SharedPointer), NULL);
	if (team->phase == PHASE_FILTER && (pass->shared_table || team_fills_filters(pass)))
	{
		if (pass->shared_table)
			allocate_part_of_shared_table(pass);
		if (team_fills_filters(pass))
			fill_part_of_filters(pass);
		team_finish_phase(team);
	}
	if (team->phase == PHASE_LOAD && pass->shared_table)
	{
		load_part_of_shared_table(pass);
		team_finish_phase(team);
	}
	team_leave(team);
}
