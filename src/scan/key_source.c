/*
 * key_source.c
 *	  Lists a join's keys in the order of an index, and finds the partitions that they belong in.
 *
 * A list lasts as long as the join's build side, so all of a table's partitions share one.  Each
 * participant makes its own, and they all come out alike.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "scan/key_source.h"

#define DIGIT_BITS 8
#define DIGIT_VALUES (1 << DIGIT_BITS)

/* Where a partitioned table would put each of a list's rows. */
typedef struct Routes
{
	Oid parent;
	int column; /* of the list; two scans of one table may compare it with different columns */
	Oid *partitions;
} Routes;

/* A radix sort, with a pass for each digit of the distance from the least word to the greatest. */
void
sort_words(int64 *words, int count, int ignored_bits)
{
	int64 least = PG_INT64_MAX;
	int64 greatest = PG_INT64_MIN;
	bool is_sorted = true;
	int64 *spare;

	for (int i = 0; i < count; i++)
	{
		int64 word = words[i] >> ignored_bits;

		is_sorted &= word >= greatest;
		least = Min(least, word);
		greatest = Max(greatest, word);
	}
	if (is_sorted)
		return;

	spare = palloc(count * sizeof(int64));
	for (int shift = 0; shift < 64 && ((uint64) greatest - least) >> shift; shift += DIGIT_BITS)
	{
#define digit_of(word) (((uint64) ((word) >> ignored_bits) - least) >> shift & (DIGIT_VALUES - 1))
		int starts[DIGIT_VALUES + 1] = {0};

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
			starts[digit_of(words[i]) + 1]++;
		for (int digit = 1; digit < DIGIT_VALUES; digit++)
			starts[digit] += starts[digit - 1];
		for (int i = 0; i < count; i++)
			spare[starts[digit_of(words[i])]++] = words[i];
		memcpy(words, spare, count * sizeof(int64));
	}
	pfree(spare);
}

static int
compare_values(const ListedColumn *column, Datum left, Datum right)
{
	if (column->compare)
		return DatumGetInt32(FunctionCall2Coll(column->compare, column->collation, left, right));
	return (DatumGetInt64(left) > DatumGetInt64(right)) -
		   (DatumGetInt64(left) < DatumGetInt64(right));
}

static int
compare_rows(const void *left, const void *right, void *argument)
{
	const KeyList *list = argument;
	int order = 0;

	for (int c = 0; c < list->nsearched && order == 0; c++)
		order = compare_values(&list->columns[c], ((Datum *) left)[c], ((Datum *) right)[c]);
	return order;
}

/* Returns false for an integer that is too large for the column, and so matches nothing. */
static bool
copy_value(KeyList *list, const ListedColumn *column, Datum value, Datum *copy)
{
	if (column->type.by_value)
	{
		*copy = value;
		return sign_extend(value, column->type.length) == value;
	}

	/* A comparison would leak the copy that it makes of a short or a toasted value. */
	if (column->type.length == -1)
	{
		struct varlena *plain = PG_DETOAST_DATUM(value);

		*copy = PointerGetDatum(
			memcpy(arena_alloc(list->copies, VARSIZE(plain), ALIGNOF_INT), plain, VARSIZE(plain)));
		if (plain != (struct varlena *) DatumGetPointer(value))
			pfree(plain);
	}
	else
		*copy = arena_copy(list->copies, value, column->type);
	return true;
}

void
key_list_add(KeyList *list, const Column *keys, int nrows)
{
	for (int row = 0; row < nrows && !list->overflowed; row++)
	{
		Datum *copy = list->values + (Size) list->nrows * list->ncolumns;
		bool may_match = true;

		for (int c = 0; c < list->ncolumns; c++)
			may_match &= copy_value(list, &list->columns[c], keys[list->columns[c].key].values[row],
									&copy[c]);
		list->nrows += may_match;
		list->overflowed = list->copies->used > list->memory_limit;
	}
}

static void
sort_into_searches(KeyList *list)
{
	Size row_size = list->ncolumns * sizeof(Datum);
	const Datum *row = list->values;

	if (list->ncolumns == 1 && list->columns[0].compare == NULL)
		sort_words((int64 *) list->values, list->nrows, 0);
	else
		qsort_interruptible(list->values, list->nrows, row_size, compare_rows, list);

	list->first_rows = palloc((list->nrows + 1) * sizeof(int));
	for (int i = 0; i < list->nrows; i++, row += list->ncolumns)
	{
		if (i == 0 || compare_rows(row - list->ncolumns, row, list) != 0)
			list->first_rows[list->nsearches++] = i;
	}
	list->first_rows[list->nsearches] = list->nrows;
}

static KeyList *
create_list(KeySource *source, const ListedColumn *columns, int ncolumns, int nsearched,
			Size memory_limit)
{
	KeyList *list = palloc(sizeof(KeyList));
	Size size = source->nrows * ncolumns * sizeof(Datum);

	*list = (KeyList){.source = source,
					  .ncolumns = ncolumns,
					  .nsearched = nsearched,
					  .copies = arena_create(),
					  .memory_limit = memory_limit - size,
					  .overflowed = size > Min(memory_limit, MaxAllocSize)};
	for (int c = 0; c < ncolumns; c++)
	{
		list->columns[c] = columns[c];
		if (columns[c].compare == NULL)
			continue;
		list->columns[c].compare = palloc(sizeof(FmgrInfo));
		fmgr_info_copy(list->columns[c].compare, columns[c].compare, CurrentMemoryContext);
	}
	if (list->overflowed)
		return list;

	list->values = palloc(size);
	source->read(source->owner, list);
	if (list->overflowed)
		arena_reset(list->copies);
	else
		sort_into_searches(list);
	return list;
}

/* The order counts too, since participants claim searches by their positions. */
static bool
has_columns(const KeyList *list, const ListedColumn *columns, int ncolumns, int nsearched)
{
	bool is_alike = list->ncolumns == ncolumns && list->nsearched == nsearched;

	for (int c = 0; c < ncolumns && is_alike; c++)
	{
		const ListedColumn *own = &list->columns[c];

		is_alike = own->key == columns[c].key && own->type.length == columns[c].type.length &&
				   own->collation == columns[c].collation &&
				   (own->compare ? own->compare->fn_oid : InvalidOid) ==
					   (columns[c].compare ? columns[c].compare->fn_oid : InvalidOid);
	}
	return is_alike;
}

KeyList *
key_list_get(KeySource *source, const ListedColumn *columns, int ncolumns, int nsearched,
			 Size memory_limit)
{
	MemoryContext caller;
	KeyList *list;

	foreach_ptr(KeyList, known, source->lists)
	{
		if (has_columns(known, columns, ncolumns, nsearched))
			return known->overflowed ? NULL : known;
	}

	caller = MemoryContextSwitchTo(source->context);
	list = create_list(source, columns, ncolumns, nsearched, memory_limit);
	source->lists = lappend(source->lists, list);
	MemoryContextSwitchTo(caller);
	return list->overflowed ? NULL : list;
}

int
key_list_find(const KeyList *list, Datum value)
{
	int low = 0;

	for (int high = list->nsearches; low < high;)
	{
		int middle = low + (high - low) / 2;

		if (compare_values(list->columns, *searched_values(list, middle), value) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < list->nsearches &&
				   compare_values(list->columns, *searched_values(list, low), value) == 0 ?
			   low :
			   -1;
}

int
key_list_common_columns(const KeyList *list, int search, int other)
{
	const Datum *left = searched_values(list, search);
	const Datum *right = searched_values(list, other);
	int c = 0;

	/* Two searches cannot agree in all of them. */
	while (c < list->nsearched - 1 && compare_values(&list->columns[c], left[c], right[c]) == 0)
		c++;
	return c;
}

static Oid
find_partition(PartitionKey key, PartitionDesc partitions, Datum value)
{
	PartitionBoundInfo bounds = partitions->boundinfo;
	bool isnull = false;
	bool is_equal;
	int place;
	int number;

	if (key->strategy == PARTITION_STRATEGY_HASH)
		place = (int) (compute_partition_hash_value(1, key->partsupfunc, key->partcollation, &value,
													&isnull) %
					   bounds->nindexes);
	else if (key->strategy == PARTITION_STRATEGY_RANGE)
		place = 1 + partition_range_datum_bsearch(key->partsupfunc, key->partcollation, bounds, 1,
												  &value, &is_equal);
	else
	{
		place =
			partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, value, &is_equal);
		place = place >= 0 && is_equal ? place : -1;
	}
	number =
		place >= 0 && bounds->indexes[place] >= 0 ? bounds->indexes[place] : bounds->default_index;
	return number >= 0 ? partitions->oids[number] : InvalidOid;
}

/* The listed column that this scan compares with the parent's partition key, or -1. */
static int
partition_column(const KeyList *list, Relation parent, Relation table, const ListedColumn *columns)
{
	PartitionKey key = RelationGetPartitionKey(parent);

	for (int c = 0; c < list->ncolumns && key->partnatts == 1 && key->partattrs[0] > 0; c++)
	{
		if (strcmp(NameStr(TupleDescAttr(parent->rd_att, key->partattrs[0] - 1)->attname),
				   NameStr(TupleDescAttr(table->rd_att, columns[c].attno - 1)->attname)) == 0 &&
			op_in_opfamily(key_operator(list->source, columns[c].key), key->partopfamily[0]))
			return c;
	}
	return -1;
}

static void
route_rows(const KeyList *list, Relation parent, int column, Routes *routes)
{
	PartitionKey key = RelationGetPartitionKey(parent);
	PartitionDesc partitions = RelationGetPartitionDesc(parent, false);

	routes->parent = RelationGetRelid(parent);
	routes->column = column;
	if (routes->partitions == NULL)
		routes->partitions = MemoryContextAlloc(list->source->context, list->nrows * sizeof(Oid));
	for (int row = 0; row < list->nrows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		routes->partitions[row] =
			find_partition(key, partitions, list->values[(Size) row * list->ncolumns + column]);
	}
}

/* A scan of the partition alone has not locked its parent, and need not wait for that. */
static const Oid *
routes_of(KeyList *list, int level, Oid parent_id, Relation table, const ListedColumn *columns)
{
	Routes *routes;
	Relation parent;
	int column;

	if (level == list_length(list->routes))
	{
		MemoryContext caller = MemoryContextSwitchTo(list->source->context);

		list->routes = lappend(list->routes, palloc0(sizeof(Routes)));
		MemoryContextSwitchTo(caller);
	}
	routes = list_nth(list->routes, level);
	if (!ConditionalLockRelationOid(parent_id, AccessShareLock))
		return NULL;

	parent = table_open(parent_id, NoLock);
	column = partition_column(list, parent, table, columns);
	if (column >= 0 && (routes->parent != parent_id || routes->column != column))
		route_rows(list, parent, column, routes);
	table_close(parent, AccessShareLock);
	return column >= 0 ? routes->partitions : NULL;
}

bool *
key_list_prune(KeyList *list, Relation table, const ListedColumn *columns)
{
	bool *wanted = memset(palloc(list->nsearches), true, list->nsearches);
	Oid child = RelationGetRelid(table);

	for (int level = 0; get_rel_relispartition(child); level++)
	{
		Oid parent = get_partition_parent(child, true);
		const Oid *routes = routes_of(list, level, parent, table, columns);

		for (int search = 0; routes && search < list->nsearches; search++)
		{
			bool belongs = false;

			for (int row = list->first_rows[search]; row < list->first_rows[search + 1]; row++)
				belongs |= routes[row] == child;
			wanted[search] &= belongs;
		}
		child = parent;
	}
	return wanted;
}
