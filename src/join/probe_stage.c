/*
 * probe_stage.c
 *	  Reads a join's probe side: joins the rows whose matches are resident, and stores the others.
 */
#include "postgres.h"

#include "join/join_filters.h"
#include "join/tiles.h"
#include "scan/index_reader.h"

bool
start_probe_stage(JoinPass *pass)
{
	pass_create_probe_side(pass);
	if (!handover_begin_probing(pass->handover, has_one_prober(pass)))
		return false;
	load_resident_partitions(pass);
	offer_keys(pass);
	pass_open_source(pass, PROBE);
	return true;
}

void
restart_probe_stage(JoinPass *pass)
{
	/* Where the table has only been read, a rescan costs as little as core's does. */
	if (!may_have_tiles(pass) && !tracks_matches(&pass->joiner->rules, BUILD))
	{
		pass_open_source(pass, PROBE);
		return;
	}
	clear_key_filters(pass);
	pass_renew_probe_side(pass);
	choose_resident_partitions(pass);
	(void) start_probe_stage(pass);
}

static void
separate_rows(const JoinPass *pass, Selection *streamed, Selection *stored,
			  PartitionIndex *partitions)
{
	const JoinInput *input = pass->joiner->inputs[PROBE];
	const Residents *residents = &pass->residents;
	int total = input->keyed.count;
	int nstreamed = 0;
	int nstored = 0;

	for (int i = 0; i < total; i++)
	{
		RowIndex row = input->keyed.rows[i];
		uint32 hash = input->hashes[row];
		PartitionIndex partition = key_partition(pass, hash);
		bool is_resident = residents->has_partition[partition] |
						   is_resident_key(residents, hot_set_find(pass->hot[PROBE], hash));

		partitions[row] = partition;
		streamed->rows[nstreamed] = stored->rows[nstored] = row;
		nstreamed += is_resident;
		nstored += !is_resident;
	}
	streamed->count = nstreamed;
	stored->count = nstored;
}

static void
take_probe_rows(JoinPass *pass)
{
	JoinInput *input = pass->joiner->inputs[PROBE];
	Matcher *matcher = pass->joiner->matcher;
	PartitionIndex partitions[BATCH_ROWS];
	Selection streamed;
	Selection stored;

	pass->probe_rows += input->all.count;

	Assert(pass->hot[PROBE] || pass->residents.has_all);
	if (pass->hot[PROBE])
	{
		join_input_hash(input);
		hot_set_observe(pass->hot[PROBE], input->key_columns, &input->all, input->hashes);
		place_hot_probe_keys(pass);
	}

	if (pass->residents.has_all)
	{
		matcher_probe(matcher, &input->keyed, NULL, (Marks){0}, pass->residents.marks);
		return;
	}
	separate_rows(pass, &streamed, &stored, partitions);
	exchange_write(pass->exchanges[PROBE], input->rows->columns, &stored, partitions);
	matcher_probe(matcher, &streamed, &stored, (Marks){0}, pass->residents.marks);
}

/* Tells the cutter of tiles what the hot probe keys that we stored will cost. */
static void
report_hot_pairs(JoinPass *pass)
{
	const HotSet *hot = pass->hot[PROBE];
	const Residents *residents = &pass->residents;

	for (int key = 0; key < residents->keys_placed; key++)
	{
		if (!is_resident_key(residents, key))
			pg_atomic_fetch_add_u64(&pass->hot_pairs[key_partition(pass, hot->hashes[key])],
									(int64) (hot->key_rows[key] * residents->key_matches[key]));
	}
}

static void
end_probe_stage(JoinPass *pass)
{
	if (pass->hot[PROBE])
		hot_set_report(pass->hot[PROBE]);
	if (!may_have_tiles(pass))
	{
		if (pass_is_shared(pass))
			(void) handover_end_probing(pass->handover);
		return;
	}

	clear_key_filters(pass);
	exchange_seal(pass->exchanges[PROBE]);
	report_hot_pairs(pass);
	if (handover_end_probing(pass->handover))
		handover_publish(pass->handover, cut_tiles(pass));
}

/* Then no probe row can change the result.  A team reads on if a node below may count on each. */
static bool
all_have_matched(const JoinPass *pass)
{
	const BatchInput *probe = pass->joiner->inputs[PROBE]->child;

	if (!pass->joiner->rules.sides[BUILD].matches_once || !pass->residents.has_all ||
		!all_marked(pass->residents.marks, pass->residents.nrows))
		return false;
	for (int i = 0; i < probe->nmembers && pass_is_shared(pass); i++)
	{
		if (!heap_reader_supports(probe->members[i]) && !index_reader_supports(probe->members[i]))
			return false;
	}
	return true;
}

bool
advance_probe_stage(JoinPass *pass)
{
	Joiner *joiner = pass->joiner;
	bool build_is_empty = pass->residents.has_all && joiner->table->nrows == 0;
	bool can_emit =
		(!build_is_empty || joiner->rules.sides[PROBE].preserved) && !all_have_matched(pass);
	bool has_rows;

	fill_key_filters(pass);
	has_rows = can_emit && join_input_next(joiner->inputs[PROBE]);
	count_filtered_rows(pass);

	if (has_rows)
		take_probe_rows(pass);
	else
		end_probe_stage(pass);
	return has_rows;
}
