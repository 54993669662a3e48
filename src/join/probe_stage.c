/*
 * probe_stage.c
 *	  Reads a join's probe side: joins at once the rows that it can, and stores the others.
 *
 * Each participant has the resident build rows in a table of its own.  These are all the build rows
 * if they are few, and otherwise those of the hot probe keys.  That is such a key's salt: its rows
 * stay with the participant that read them.
 */
#include "postgres.h"

#include "join/tiles.h"
#include "settings.h"

/* With this many matches, a hot key's few probe rows could be most of the work.  It gets tiles. */
#define TILED_MATCHES 256

static bool
is_shared(const JoinPass *pass)
{
	return pass->team->area != NULL;
}

/* With one reader, only stored rows can be shared out. */
static bool
has_one_reader(const JoinPass *pass)
{
	return is_shared(pass) && !pass->joiner->plan->is_partial[PROBE];
}

static bool
deserves_tiles(const JoinPass *pass, uint64 matches)
{
	return is_shared(pass) && matches >= TILED_MATCHES;
}

static double
piece_load(const JoinPass *pass, int piece)
{
	Partition rows = piece_rows(pass, BUILD, piece);

	return join_table_load(pass->joiner->table, rows.rows.nrows, rows.bytes);
}

/* Every participant builds the whole table, which pays unless it has few rows to probe it with. */
static bool
broadcast_pays(const JoinPass *pass)
{
	double rows = 0;
	double load = 0;

	for (int piece = 0; piece < pass->npartitions; piece++)
	{
		rows += (double) piece_rows(pass, BUILD, piece).rows.nrows;
		load += piece_load(pass, piece);
	}
	return load <= 1 && !has_one_reader(pass) &&
		   (!is_shared(pass) || rows <= pass->hot[PROBE]->options.expected_rows);
}

/* Every participant makes the same choice.  Returns the number of resident rows. */
static uint64
choose_resident_pieces(JoinPass *pass)
{
	JoinDistribution distribution = pass->joiner->plan->distribution;
	bool broadcasts = distribution == DISTRIBUTION_BROADCAST ||
					  (distribution == DISTRIBUTION_AUTO && broadcast_pays(pass));
	uint64 total = 0;

	pass->resident = MemoryContextAllocZero(pass->team->context, pass->npieces * sizeof(bool));
	pass->all_resident = true;
	for (int piece = 0; piece < null_piece(pass); piece++)
	{
		uint64 nrows = piece_rows(pass, BUILD, piece).rows.nrows;
		double load = pass->table_load + piece_load(pass, piece);

		if (nrows > 0 &&
			(!broadcasts || load > 1 || (is_hot_piece(pass, piece) && deserves_tiles(pass, nrows))))
		{
			pass->all_resident = false;
			continue;
		}
		pass->resident[piece] = true;
		pass->table_load = load;
		total += nrows;
	}
	return total;
}

static void
load_resident_pieces(JoinPass *pass, uint64 nrows)
{
	Joiner *joiner = pass->joiner;

	join_table_reset(joiner->table, nrows);
	for (int piece = 0; piece < pass->npieces; piece++)
	{
		if (pass->resident[piece])
			join_table_add_run(joiner->table, pass->store, piece_rows(pass, BUILD, piece).rows);
	}
	join_table_finish(joiner->table);
	meter_note_memory(pass->team->meter);
}

static void
await_tiles(JoinPass *pass)
{
	bool may_have_tiles = !pass->all_resident || pass->joiner->rules.sides[BUILD].preserved;

	start_tile_stage(pass, may_have_tiles ? handover_await(pass->handover, pass->team) : 0);
}

void
start_probe_stage(JoinPass *pass)
{
	const JoinRules *rules = &pass->joiner->rules;
	uint64 nrows = choose_resident_pieces(pass);

	if (tracks_matches(rules, BUILD))
		pass->resident_marks =
			(Marks){team_object(pass->team, "resident marks", marks_size(nrows), clear_atomics),
					.shared = is_shared(pass)};

	if (!handover_begin_probing(pass->handover, has_one_reader(pass)))
	{
		await_tiles(pass);
		return;
	}
	pass->stage = STAGE_PROBE;
	load_resident_pieces(pass, nrows);
	pass_open_source(pass, PROBE);
}

/* Counts the build rows with this hash and their bytes, and adds them to the table if asked to. */
static uint64
scan_for_hash(JoinPass *pass, uint32 hash, uint64 *bytes, bool add)
{
	JoinInput *input = pass->joiner->inputs[BUILD];
	uint64 total = 0;

	*bytes = 0;
	join_input_open_run(input, pass->store, piece_rows(pass, BUILD, piece_of(pass, hash)).rows);
	while (join_input_next(input))
	{
		Size sizes[BATCH_ROWS];
		Selection found;

		found.count = 0;
		for (int row = 0; row < input->all.count; row++)
		{
			found.rows[found.count] = row;
			found.count += input->hashes[row] == hash;
		}
		total += found.count;
		rows_measure(input->layout, input->rows->columns, found.rows, found.count, sizes);
		for (int i = 0; i < found.count; i++)
			*bytes += sizes[i];
		if (add)
			join_table_add(pass->joiner->table, &found);
	}
	return total;
}

/* Match bits go by a row's place in the table, so where they are kept, no table may differ. */
static void
place_hot_probe_key(JoinPass *pass, int key)
{
	JoinTable *table = pass->joiner->table;
	uint32 hash = pass->hot[PROBE]->hashes[key];
	int piece = piece_of(pass, hash);
	Partition rows = piece_rows(pass, BUILD, piece);
	uint64 matches = rows.rows.nrows;
	double load;

	pass->key_is_resident[key + 1] = pass->resident[piece];
	if (pass->resident[piece] || skewsalt_salt_buckets == 1)
		return;
	if (!is_hot_piece(pass, piece))
		matches = scan_for_hash(pass, hash, &rows.bytes, false);
	pass->key_matches[key] = matches;

	load = pass->table_load + join_table_load(table, matches, rows.bytes);
	if (matches > 0 && (load > 1 || tracks_matches(&pass->joiner->rules, BUILD) ||
						has_one_reader(pass) || deserves_tiles(pass, matches)))
		return;
	if (matches > 0)
	{
		scan_for_hash(pass, hash, &rows.bytes, true);
		join_table_finish(table);
	}
	pass->table_load = load;
	pass->key_is_resident[key + 1] = true;
}

static void
separate_rows(const JoinPass *pass, Selection *streamed, Selection *stored, PartitionIndex *pieces)
{
	const JoinInput *input = pass->joiner->inputs[PROBE];
	int total = input->keyed.count;
	int nstreamed = 0;
	int nstored = 0;

	for (int i = 0; i < total; i++)
	{
		RowIndex row = input->keyed.rows[i];
		uint32 hash = input->hashes[row];
		PartitionIndex piece = piece_of(pass, hash);
		bool resident =
			pass->resident[piece] | pass->key_is_resident[hot_set_find(pass->hot[PROBE], hash) + 1];

		pieces[row] = piece;
		streamed->rows[nstreamed] = stored->rows[nstored] = row;
		nstreamed += resident;
		nstored += !resident;
	}
	streamed->count = nstreamed;
	stored->count = nstored;
}

static void
take_probe_rows(JoinPass *pass)
{
	JoinInput *input = pass->joiner->inputs[PROBE];
	Matcher *matcher = pass->joiner->matcher;
	PartitionIndex pieces[BATCH_ROWS];
	Selection streamed;
	Selection stored;

	hot_set_observe(pass->hot[PROBE], input->key_columns, &input->all, input->hashes);
	while (pass->hot_keys_placed < pass->hot[PROBE]->count)
		place_hot_probe_key(pass, pass->hot_keys_placed++);

	if (pass->all_resident)
	{
		matcher_probe(matcher, &input->keyed, NULL, (Marks){0}, pass->resident_marks);
		return;
	}
	separate_rows(pass, &streamed, &stored, pieces);
	exchange_write(pass->exchanges[PROBE], input->rows->columns, &stored, pieces);
	matcher_probe(matcher, &streamed, &stored, (Marks){0}, pass->resident_marks);
}

static void
end_probe_stage(JoinPass *pass)
{
	HotSet *hot = pass->hot[PROBE];

	exchange_seal(pass->exchanges[PROBE]);
	hot_set_report(hot);
	for (int key = 0; key < pass->hot_keys_placed; key++)
	{
		if (!pass->key_is_resident[key + 1])
			pg_atomic_fetch_add_u64(&pass->hot_work[piece_of(pass, hot->hashes[key])],
									(int64) (hot->key_rows[key] * pass->key_matches[key]));
	}

	/* From here on, a stop by our parent holds nobody up. */
	pass->stage = STAGE_TILES;
	if (handover_end_probing(pass->handover))
		handover_publish(pass->handover, plan_tiles(pass));
	await_tiles(pass);
}

void
advance_probe_stage(JoinPass *pass)
{
	Joiner *joiner = pass->joiner;
	bool can_emit =
		!pass->all_resident || joiner->table->nrows > 0 || joiner->rules.sides[PROBE].preserved;

	if (can_emit && join_input_next(joiner->inputs[PROBE]))
		take_probe_rows(pass);
	else
		end_probe_stage(pass);
}
