/*
 * tiles.c
 *	  Cuts a join's stored rows into work units.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"

#include "join/tiles.h"
#include "settings.h"
#include "sort/sorter.h"

/* A tile of less work than this, in rows handled, is not worth its own table. */
#define MIN_TILE_WORK 16384

/*
 * In a semi or anti join, a probe slice is skipped once all its rows have matched.  One row that
 * never matches makes its whole slice meet every build slice.  To keep that cheap, such slices are
 * no longer than a build slice, or than this if it is more.
 */
#define MIN_SETTLING_ROWS 2048

/* Sorting a row and storing it again takes about as long as searching for this many. */
#define ORDERING_WORK 8

/* Even a tile that is skipped must be claimed, so their number is kept linear. */
#define MAX_ORDERED_PROBE_SLICES 1024

/* The two ends of a row's extent follow its columns, as bigints of the same order. */
#define NENDS 2
#define SIGN_BIT (UINT64CONST(1) << 63)

/* A partition that is yet to be cut. */
typedef struct StoredPartition
{
	Partition rows[NSIDES];
	double work;
	int ntiles; /* as wanted; memory may call for more */
} StoredPartition;

typedef struct Cutter
{
	JoinPass *pass;
	StoredPartition *partitions;
	StringInfoData slices;
	uint64 nmarks;
} Cutter;

static double
count_rows(const StoredPartition *partition, Side side)
{
	return (double) partition->rows[side].rows.nrows;
}

/* In rows handled.  It is zero if the partition can give no row. */
static double
estimate_work(const JoinPass *pass, int index, const StoredPartition *partition)
{
	const Joiner *joiner = pass->joiner;
	double probe_rows = count_rows(partition, PROBE);
	double build_rows = count_rows(partition, BUILD);
	double pairs = holds_one_key(pass, index) ?
					   probe_rows * build_rows :
					   (double) pg_atomic_read_u64(&pass->hot_pairs[index]);

	if (probe_rows == 0 && !joiner->rules.sides[BUILD].preserved)
		return 0;
	if (joiner->plan->conditions == NIL && stops_at_first_match(&joiner->rules))
		pairs = 0;
	return probe_rows + build_rows + pairs;
}

/* Whether a search is likely to leave few of a key's pairs to be tried. */
static bool
avoids_product(const Joiner *joiner)
{
	int nbounds = list_length(joiner->plan->bounds);

	return nbounds == MAX_BOUNDS || (nbounds > 0 && stops_at_first_match(&joiner->rules));
}

static int
count_tiles(const JoinPass *pass, const StoredPartition *partition, double total_work)
{
	int salts = salt_count(partition->work / total_work);
	double product = count_rows(partition, PROBE) * count_rows(partition, BUILD);

	/* N tiles read about 2 * sqrt(N * product) rows, which must not dwarf the work itself. */
	double worthwhile =
		Min(partition->work / MIN_TILE_WORK, partition->work * partition->work / Max(product, 1));

	/* Each tile sorts its build slice, so more than one for each participant only adds work. */
	if (avoids_product(pass->joiner))
		worthwhile = Min(worthwhile, pass->team->shared->planned_size);

	return skewsalt_salt_buckets > 0 ? salts : (int) Max(Min(salts, worthwhile), 1);
}

static void
measure_partitions(Cutter *cutter)
{
	JoinPass *pass = cutter->pass;
	uint64 *bytes = palloc(pass->npartitions * sizeof(uint64));
	double total_work = 0;
	uint64 limit;

	for (int i = 0; i < pass->npartitions; i++)
	{
		StoredPartition *partition = &cutter->partitions[i];

		foreach_side(side)
			partition->rows[side] = stored_rows(pass, side, i);
		partition->work = estimate_work(pass, i, partition);
		total_work += partition->work;
		bytes[i] = partition->rows[PROBE].bytes + partition->rows[BUILD].bytes;
	}

	limit = oversize_limit(bytes, pass->hash_partitions);
	for (int i = 0; i < pass->npartitions; i++)
	{
		StoredPartition *partition = &cutter->partitions[i];
		bool has_hot_key = holds_one_key(pass, i) || pg_atomic_read_u64(&pass->hot_pairs[i]) > 0;

		partition->ntiles = 1;
		if (partition->work > 0 && pass->parent == NULL && (has_hot_key || bytes[i] > limit))
			partition->ntiles = count_tiles(pass, partition, total_work);
		pass->team->meter->own->splits += partition->ntiles > 1 && !holds_one_key(pass, i);
	}
}

/* Adds slices within these limits, and at least one. */
static void
cut_run(Cutter *cutter, Side side, Run rows, Extent extent, uint64 max_rows, Size max_bytes)
{
	Store *store = cutter->pass->stores[side];

	do
	{
		Slice slice = {.rows = run_cut(store, &rows, max_rows, max_bytes), .extent = extent};

		appendBinaryStringInfo(&cutter->slices, (const char *) &slice, sizeof(slice));
	} while (rows.nrows > 0);
}

static Sorter *
create_sorter(const JoinInput *input, Size memory, Meter *meter)
{
	int ncolumns = input->layout->ncolumns;
	ColumnType *types = palloc((ncolumns + NENDS) * sizeof(ColumnType));
	SortKeySpec ends[NENDS];

	memcpy(types, input->layout->types, ncolumns * sizeof(ColumnType));
	for (int i = 0; i < NENDS; i++)
	{
		types[ncolumns + i] = column_type(INT8OID);
		ends[i] = (SortKeySpec){.column = ncolumns + i, .sort_operator = Int8LessOperator};
	}
	return sorter_create(row_layout_create(types, ncolumns + NENDS), sort_keys_create(ends, NENDS),
						 memory, meter);
}

static void
put_rows(JoinPass *pass, Side side, Run rows, Sorter *sorter, const Batch *spare)
{
	JoinInput *input = pass_open_run(pass, side, rows);
	int ncolumns = input->layout->ncolumns;
	Column *columns = palloc((ncolumns + NENDS) * sizeof(Column));
	Extent extents[BATCH_ROWS];

	memcpy(columns + ncolumns, spare->columns + ncolumns, NENDS * sizeof(Column));
	while (join_input_next(input))
	{
		range_search_extents(pass->joiner->matcher->search, side, extents);
		memcpy(columns, input->rows->columns, ncolumns * sizeof(Column));
		for (int row = 0; row < input->all.count; row++)
		{
			columns[ncolumns].values[row] = extents[row].low ^ SIGN_BIT;
			columns[ncolumns + 1].values[row] = extents[row].high ^ SIGN_BIT;
		}
		sorter_put(sorter, columns, &input->all);
	}
}

/* The exchange has one partition, which is left empty. */
static Slice
store_slice(Sorter *sorter, const Batch *spare, Exchange *exchange, uint64 max_rows)
{
	static const PartitionIndex only_partition[BATCH_ROWS];
	const Column *ends = spare->columns + spare->ncolumns - NENDS;
	Slice slice = {.extent = EMPTY_EXTENT};
	Selection all;

	for (uint64 left = max_rows; left > 0; left -= all.count)
	{
		select_all(&all, (int) sorter_read(sorter, spare->columns, NULL, Min(left, BATCH_ROWS)));
		if (all.count == 0)
			break;
		for (int row = 0; row < all.count; row++)
		{
			slice.extent.low = Min(slice.extent.low, ends[0].values[row] ^ SIGN_BIT);
			slice.extent.high = Max(slice.extent.high, ends[1].values[row] ^ SIGN_BIT);
		}
		exchange_write(exchange, spare->columns, &all, only_partition);
	}
	exchange_seal(exchange);
	slice.rows = exchange_take(exchange, 0).rows;
	return slice;
}

/*
 * If a key's build rows fill the table many times over, searching each slice for each probe row is
 * still quadratic.  Once both sides are stored again in the order of the bounds, a slice covers a
 * short extent, and only the few tiles whose slices overlap need to run.
 */
static void
cut_in_order(Cutter *cutter, Side side, Run rows, uint64 max_rows, Size max_bytes)
{
	JoinPass *pass = cutter->pass;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt ordering", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const JoinInput *input = pass->joiner->inputs[side];
	Sorter *sorter = create_sorter(input, pass->team->shared->budget.tables, pass->team->meter);
	Batch *spare = batch_create(input->layout->ncolumns + NENDS);
	Exchange *exchange = exchange_create(pass->stores[side], input->layout, 1, 1);

	/* The resident rows have met all their probe rows, and the sort needs their memory. */
	MemoryContextSwitchTo(caller);
	join_table_release(pass->joiner->table);
	put_rows(pass, side, rows, sorter, spare);
	sorter_sort(sorter);
	for (uint64 done = 0; done < rows.nrows; done += max_rows)
	{
		Slice slice = store_slice(sorter, spare, exchange, max_rows);

		cut_run(cutter, side, slice.rows, slice.extent, max_rows, max_bytes);
	}
	sorter_reset(sorter);
	MemoryContextDelete(context);
}

/* Cuts one side of a partition into about that many slices. */
static void
cut_side(Cutter *cutter, TiledPartition *tiled, Side side, Run rows, double count, Size max_bytes)
{
	uint64 max_rows = (uint64) ceil((double) rows.nrows / count);

	tiled->first_slice[side] = cutter->slices.len / sizeof(Slice);
	if (tiled->is_ordered)
		cut_in_order(cutter, side, rows, max_rows, max_bytes);
	else
		cut_run(cutter, side, rows, FULL_EXTENT, max_rows, max_bytes);
	tiled->nslices[side] = cutter->slices.len / sizeof(Slice) - tiled->first_slice[side];
}

/* Unless a key's rows are in order, each probe row is searched for in each build slice. */
static bool
ordering_pays(const JoinPass *pass, int index, const StoredPartition *partition, double load)
{
	const Search *search = pass->joiner->matcher->search;
	double probe_rows = count_rows(partition, PROBE);

	return pass->joiner->plan->bounds != NIL && range_search_has_extents(search) &&
		   holds_one_key(pass, index) &&
		   probe_rows * load > ORDERING_WORK * (probe_rows + count_rows(partition, BUILD));
}

/* One key cannot be divided, and nor can rows that this pass has just failed to divide. */
static bool
can_partition_again(const JoinPass *pass, int index, const StoredPartition *partition)
{
	return !holds_one_key(pass, index) &&
		   (pass->parent == NULL ||
			count_rows(partition, BUILD) < 0.9 * (double) pass->source[BUILD].nrows);
}

static double
count_build_slices(const StoredPartition *partition, double load)
{
	double ntiles = partition->ntiles;
	double probe_rows = count_rows(partition, PROBE);

	/* Square tiles read the fewest rows. */
	double square =
		probe_rows > 0 ? rint(sqrt(ntiles * count_rows(partition, BUILD) / probe_rows)) : ntiles;

	return Max(Max(Min(square, ntiles), ceil(load)), 1);
}

static double
count_probe_slices(const JoinPass *pass, const StoredPartition *partition,
				   const TiledPartition *tiled)
{
	double build_slices = tiled->nslices[BUILD];
	double slice_rows = count_rows(partition, BUILD) / build_slices;
	double count = ceil(partition->ntiles / build_slices);

	if (tiled->is_ordered)
		return Max(count, Min(build_slices, MAX_ORDERED_PROBE_SLICES));
	if (pass->joiner->rules.sides[PROBE].matches_once && build_slices > MAX_BUILD_SLICES)
		return Max(count, ceil(count_rows(partition, PROBE) / Max(slice_rows, MIN_SETTLING_ROWS)));
	return count;
}

static TiledPartition
cut_partition(Cutter *cutter, int index)
{
	JoinPass *pass = cutter->pass;
	const JoinTable *table = pass->joiner->table;
	const StoredPartition *partition = &cutter->partitions[index];
	const Partition *build = &partition->rows[BUILD];
	double load = count_rows(partition, PROBE) > 0 ?
					  join_table_load(table, build->rows.nrows, build->bytes) :
					  0;
	TiledPartition tiled = {.was_resident = pass->residents.has_partition[index],
							.is_ordered = ordering_pays(pass, index, partition, load),
							.needs_pass = load > MAX_BUILD_SLICES &&
										  can_partition_again(pass, index, partition)};

	/* The limit in bytes guards against a stretch of rows much wider than the rest. */
	Size max_bytes = load > 1 && table->has_values ? table->memory_limit : SIZE_MAX;

	if (tiled.needs_pass)
	{
		foreach_side(side)
			cut_side(cutter, &tiled, side, partition->rows[side].rows, 1, SIZE_MAX);
		pass->team->meter->own->splits++;
		return tiled;
	}
	cut_side(cutter, &tiled, BUILD, build->rows, count_build_slices(partition, load), max_bytes);
	cut_side(cutter, &tiled, PROBE, partition->rows[PROBE].rows,
			 count_probe_slices(pass, partition, &tiled), SIZE_MAX);
	return tiled;
}

static void
assign_marks(Cutter *cutter, const TiledPartition *tiled, int index, Side side)
{
	Slice *slices = (Slice *) cutter->slices.data + tiled->first_slice[side];
	uint32 ntiles = tiled->nslices[other_side(side)];
	uint64 next = tiled->was_resident ? first_resident_row(cutter->pass, index) : cutter->nmarks;

	for (uint32 i = 0; i < tiled->nslices[side]; i++)
	{
		pg_atomic_init_u32(&slices[i].tiles_left, ntiles);
		pg_atomic_init_u32(&slices[i].settled, false);
		slices[i].first_mark = next;
		next += slices[i].rows.nrows;
	}
	if (ntiles > 1 && !tiled->was_resident && tracks_matches(&cutter->pass->joiner->rules, side))
		cutter->nmarks = next;
}

static void
report_salts(JoinPass *pass, int index, int ntiles)
{
	foreach_side(side)
	{
		HotSet *hot = pass->hot[side];

		for (int key = 0; hot && key < hot->count; key++)
		{
			if (key_partition(pass, hot->hashes[key]) == index &&
				(side == BUILD || !is_resident_key(&pass->residents, key)))
				hot_set_report_salts(hot, key, ntiles);
		}
	}
}

SharedPointer
cut_tiles(JoinPass *pass)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt tiles", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Cutter cutter = {.pass = pass,
					 .partitions = palloc(pass->npartitions * sizeof(StoredPartition))};
	uint64 *tile_work = palloc(pass->npartitions * sizeof(uint64));
	PartitionIndex *order = palloc(pass->npartitions * sizeof(PartitionIndex));
	Team *team = pass->team;
	SharedPointer shared;
	TileList *list;
	int count;

	initStringInfo(&cutter.slices);
	measure_partitions(&cutter);
	for (int i = 0; i < pass->npartitions; i++)
		tile_work[i] =
			(uint64) ceil(Min(cutter.partitions[i].work / cutter.partitions[i].ntiles, 1e18));
	count = order_by_size(tile_work, pass->npartitions, order);

	shared = team_alloc(team, offsetof(TileList, partitions) + count * sizeof(TiledPartition));
	list = team_address(team, shared);
	pg_atomic_init_u64(&list->next_tile, 0);
	list->ntiles = 0;
	for (int i = 0; i < count; i++)
	{
		TiledPartition tiled = cut_partition(&cutter, order[i]);
		uint64 ntiles = (uint64) tiled.nslices[PROBE] * tiled.nslices[BUILD];

		foreach_side(side)
			assign_marks(&cutter, &tiled, order[i], side);
		tiled.end_tile = list->ntiles += ntiles;
		list->partitions[i] = tiled;
		report_salts(pass, order[i], (int) Min(ntiles, PG_INT32_MAX));
	}

	list->slices = team_alloc(team, cutter.slices.len);
	memcpy(team_address(team, list->slices), cutter.slices.data, cutter.slices.len);
	list->marks = team_alloc(team, marks_size(cutter.nmarks));
	clear_atomics(team_address(team, list->marks), marks_size(cutter.nmarks));

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return shared;
}
