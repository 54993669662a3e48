/*
 * residents.c
 *	  Chooses the build rows that a participant holds while it reads the probe side.
 *
 * A probe row whose build rows are resident is joined at once, and is never stored.  Under a
 * broadcast the whole build side is resident.  Otherwise only the matches of hot probe keys are.
 * That is such a key's salt: its rows stay with the participant that read them.
 * A team fills one table for a large broadcast, if there is the shared memory.
 *
 * Core gives a join's whole budget to its hash table, and a parallel one that of all participants.
 * If the build side would fit there, core writes no file however large the probe side is.  So the
 * store and the table may then outgrow their shares.
 */
#include "postgres.h"

#include "join/pass.h"
#include "settings.h"

/* With this many matches each, a few probe rows could be most of the work, so they are shared. */
#define TILED_MATCHES 256
#define MIN_SHARED_PROBE_ROWS 10000

/* For what the estimates miss, and the headers of chunks. */
#define STORE_MARGIN 1.5

void
make_room_in_store(const Joiner *joiner, Store *store, double expected_rows)
{
	double bytes = expected_rows * child_plan(joiner, BUILD)->plan_width;
	double stored =
		(bytes + expected_rows * joiner->inputs[BUILD]->layout->ncolumns) * STORE_MARGIN;

	if (table_may_outgrow_share(store->team->shared->budget, joiner->plan->distribution,
								joiner->plan->participants, expected_rows, bytes, bytes))
		store_raise_limit(store, (Size) stored);
}

static double
partition_load(const JoinPass *pass, int partition)
{
	Partition stored = stored_rows(pass, BUILD, partition);

	return join_table_load(pass->joiner->table, stored.rows.nrows, stored.bytes);
}

/* Whether to count on one table for all.  Its by-reference values must be in the store's memory. */
static bool
may_share_table(const JoinPass *pass)
{
	const JoinTable *table = pass->joiner->table;
	double load = 0;

	for (int partition = 0; partition < keyed_partitions(pass) && pass_is_shared(pass); partition++)
	{
		if (table->has_values && stored_rows(pass, BUILD, partition).spilled_bytes > 0)
			return false;
		load += partition_load(pass, partition);
	}
	return pass_is_shared(pass) && pass->build_rows >= MIN_ROWS_TO_SHARE &&
		   load * (double) table->memory_limit <= (double) shared_area_max_common(pass->team->area);
}

/* A team shuffles faster than each member loads a large table, if it is allowed the files. */
static bool
prefers_files(const JoinPass *pass, double table_bytes)
{
	const Plan *probe = child_plan(pass->joiner, PROBE);
	double stored = probe->plan_rows * pass->joiner->plan->participants * probe->plan_width;

	return pass_is_shared(pass) && table_bytes > MAX_TABLE_EXCESS && !may_share_table(pass) &&
		   may_add_files(stored + table_bytes);
}

static void
make_room_in_table(JoinPass *pass)
{
	const JoinPlan *plan = pass->joiner->plan;
	JoinTable *table = pass->joiner->table;
	uint64 bytes = 0;
	double needed;

	for (int partition = 0; partition < keyed_partitions(pass); partition++)
		bytes += stored_rows(pass, BUILD, partition).bytes;
	needed = join_table_load(table, pass->build_rows, bytes) * (double) table->memory_limit;

	/* A stored row has about a byte for each column that core's does not. */
	bytes -= Min(bytes, pass->build_rows * table->input->layout->ncolumns);
	if (table_may_outgrow_share(pass->team->shared->budget, plan->distribution, plan->participants,
								(double) pass->build_rows, (double) bytes, needed) &&
		!prefers_files(pass, needed))
		join_table_raise_limit(table, (Size) needed + BLCKSZ);
}

/* Without a key, all probe rows are alike, so their readers share the work if they are many. */
static bool
deserves_tiles(const JoinPass *pass, uint64 matches)
{
	if (pass->joiner->plan->is_keyless && !has_one_prober(pass) &&
		pass->hot_options[PROBE].expected_rows >=
			Max(matches / STORING_WORK, MIN_SHARED_PROBE_ROWS))
		return false;
	return pass_is_shared(pass) && matches >= TILED_MATCHES;
}

/* Hot build keys are left out, since those that do not fit can get tiles. */
static JoinSizes
measure_sides(const JoinPass *pass)
{
	JoinSizes sizes = {.probe_rows = pass->hot_options[PROBE].expected_rows,
					   .is_shared = pass_is_shared(pass),
					   .has_one_prober = has_one_prober(pass)};

	if (may_share_table(pass))
		sizes.probe_rows *= pass->joiner->plan->participants;
	for (int partition = 0; partition < pass->hash_partitions; partition++)
	{
		sizes.build_rows += (double) stored_rows(pass, BUILD, partition).rows.nrows;
		sizes.build_load += partition_load(pass, partition);
	}
	return sizes;
}

void
choose_resident_partitions(JoinPass *pass)
{
	Residents *residents = &pass->residents;
	bool broadcasts;

	if (pass->parent == NULL)
		make_room_in_table(pass);
	broadcasts = should_broadcast(pass->joiner->plan->distribution, measure_sides(pass));

	*residents = (Residents){.has_all = true};
	for (int partition = 0; partition < keyed_partitions(pass); partition++)
	{
		uint64 nrows = stored_rows(pass, BUILD, partition).rows.nrows;
		double load = residents->load + partition_load(pass, partition);
		bool is_tiled = holds_one_key(pass, partition) && deserves_tiles(pass, nrows);
		bool is_resident = nrows == 0 || (broadcasts && load <= 1 && !is_tiled);

		residents->has_partition[partition] = is_resident;
		residents->has_all &= is_resident;
		if (is_resident)
		{
			residents->load = load;
			residents->nrows += nrows;
		}
	}

	if (tracks_matches(&pass->joiner->rules, BUILD))
		residents->marks = (Marks){
			team_object(pass->team, "resident marks", marks_size(residents->nrows), clear_atomics),
			.shared = pass_is_shared(pass)};
}

bool
table_is_worth_sharing(const JoinPass *pass)
{
	return pass->residents.nrows >= MIN_ROWS_TO_SHARE && may_share_table(pass);
}

static Run
resident_rows(const JoinPass *pass, int partition)
{
	return pass->residents.has_partition[partition] ? stored_rows(pass, BUILD, partition).rows :
													  (Run){0};
}

uint64
first_resident_row(const JoinPass *pass, int partition)
{
	uint64 first = 0;

	for (int earlier = 0; earlier < partition; earlier++)
		first += resident_rows(pass, earlier).nrows;
	return first;
}

void
allocate_part_of_shared_table(JoinPass *pass)
{
	WorkQueue *pieces = work_queue_create(pass->team, "table pieces");
	uint32 piece;

	while (work_queue_claim(pieces, TABLE_PIECES, &piece))
		pass->shared_table[piece] = join_table_alloc_piece(
			pass->joiner->table, pass->team, (int) piece, pass->residents.nrows, pass->keys->range);
}

static bool
borrow_table(JoinPass *pass)
{
	return join_table_borrow(pass->joiner->table, pass->team, pass->shared_table,
							 pass->residents.nrows, pass->keys->range);
}

void
load_part_of_shared_table(JoinPass *pass)
{
	JoinTable *table = pass->joiner->table;
	WorkQueue *partitions = work_queue_create(pass->team, "loaded partitions");
	uint32 claimed;

	if (!borrow_table(pass))
		return;
	while (work_queue_claim(partitions, keyed_partitions(pass), &claimed))
	{
		BuildRow first = table->nrows = first_resident_row(pass, (int) claimed);

		pass_load_run(pass, resident_rows(pass, (int) claimed));
		join_table_finish_part(table, first);
	}
}

void
load_resident_partitions(JoinPass *pass)
{
	JoinTable *table = pass->joiner->table;

	if (borrow_table(pass) &&
		join_table_finish_shared(table, pass->joiner->rules.sides[BUILD].matches_once))
		return;
	join_table_reset(table, pass->residents.nrows);
	for (int partition = 0; partition < keyed_partitions(pass); partition++)
		pass_load_run(pass, resident_rows(pass, partition));
	join_table_finish(table);
	meter_note_memory(pass->team->meter);
}

/* Reads on through a partition's build rows, and selects those with this hash. */
static bool
next_rows_with_hash(JoinInput *input, uint32 hash, Selection *found)
{
	if (!join_input_next(input))
		return false;
	join_input_hash(input);
	found->count = 0;
	for (int row = 0; row < input->all.count; row++)
	{
		found->rows[found->count] = row;
		found->count += input->hashes[row] == hash;
	}
	return true;
}

/* The number and the size of the build rows with this hash. */
static Partition
measure_key(JoinPass *pass, uint32 hash)
{
	int partition = key_partition(pass, hash);
	JoinInput *input = pass_open_build_partition(pass, partition);
	Partition total = {0};
	Selection found;

	if (holds_one_key(pass, partition))
		return stored_rows(pass, BUILD, partition);

	while (next_rows_with_hash(input, hash, &found))
	{
		Size sizes[BATCH_ROWS];

		rows_measure(input->layout, input->rows->columns, found.rows, found.count, sizes);
		total.rows.nrows += found.count;
		for (int i = 0; i < found.count; i++)
			total.bytes += sizes[i];
	}
	return total;
}

static void
load_key(JoinPass *pass, uint32 hash)
{
	JoinInput *input = pass_open_build_partition(pass, key_partition(pass, hash));
	Selection found;

	while (next_rows_with_hash(input, hash, &found))
		join_table_add(pass->joiner->table, &found, false);
}

/*
 * A build row's match bit is found by the row's place in the table.  So a join that keeps such bits
 * needs the same table in every participant, and cannot add a key that only some have seen.
 * Nor can one whose table is the team's.
 */
static bool
can_load_key(const JoinPass *pass, uint64 matches, double load)
{
	return load <= 1 && !tracks_matches(&pass->joiner->rules, BUILD) && !has_one_prober(pass) &&
		   !deserves_tiles(pass, matches) && pass->joiner->table->area == NULL;
}

/* Returns whether the key's matches are now resident. */
static bool
place_key(JoinPass *pass, int key)
{
	Residents *residents = &pass->residents;
	uint32 hash = pass->hot[PROBE]->hashes[key];
	Partition matches;
	double load;

	if (residents->has_partition[key_partition(pass, hash)])
		return true;
	if (skewsalt_salt_buckets == 1)
		return false;

	matches = measure_key(pass, hash);
	residents->key_matches[key] = matches.rows.nrows;
	if (matches.rows.nrows == 0)
		return true;

	load =
		residents->load + join_table_load(pass->joiner->table, matches.rows.nrows, matches.bytes);
	if (!can_load_key(pass, matches.rows.nrows, load))
		return false;
	load_key(pass, hash);
	residents->load = load;
	return true;
}

void
place_hot_probe_keys(JoinPass *pass)
{
	Residents *residents = &pass->residents;
	JoinTable *table = pass->joiner->table;
	uint32 nrows = table->nrows;

	while (residents->keys_placed < pass->hot[PROBE]->count)
	{
		int key = residents->keys_placed++;

		residents->has_key[key + 1] = place_key(pass, key);
	}
	if (table->nrows > nrows)
		join_table_finish(table);
}
