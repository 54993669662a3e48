/*
 * heap_reader.c
 *	  Reads a Seq Scan's heap pages straight into columns.
 *
 * Core still fetches each page, shares pages among workers, decides visibility and takes predicate
 * locks: asking it for one tuple makes it list all the visible ones of the page.  We take the rest
 * of that list ourselves, and move its cursor past them.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "batch/heap_reader.h"

#define MAX_PINS 16

struct HeapReader
{
	TupleDesc row_type;
	bool exhausted; /* asking core again would restart the scan */

	int npins;
	Buffer pins[MAX_PINS];

	int ntuples;
	HeapTupleHeader tuples[BATCH_ROWS];
	const char *cursors[BATCH_ROWS]; /* the next attribute of each tuple */
};

bool
heap_reader_supports(PlanState *node)
{
	return IsA(node, SeqScanState) &&
		   ((ScanState *) node)->ss_currentRelation->rd_tableam == GetHeapamTableAmRoutine() &&
		   IsMVCCSnapshot(node->state->es_snapshot) && node->state->es_epq_active == NULL;
}

HeapReader *
heap_reader_create(void)
{
	return palloc0(sizeof(HeapReader));
}

/* A fair share of the buffer pool, allowing for several scans in each backend. */
static int
pins_allowed(Relation table)
{
	int share =
		RelationUsesLocalBuffers(table) ? num_temp_buffers / 64 : NBuffers / MaxBackends / 8;

	return Max(Min(share, MAX_PINS), 1);
}

static void
unpin_pages(HeapReader *reader)
{
	while (reader->npins > 0)
		ReleaseBuffer(reader->pins[--reader->npins]);
	reader->ntuples = 0;
}

void
heap_reader_release(HeapReader *reader)
{
	unpin_pages(reader);
	reader->exhausted = false;
}

static void
take_from_page(HeapReader *reader, HeapScanDesc scan, int max_rows)
{
	Page page = BufferGetPage(scan->rs_cbuf);
	int first = (int) scan->rs_cindex;
	int count = Min((int) scan->rs_ntuples - first, max_rows - reader->ntuples);
	HeapTupleHeader *tuples = reader->tuples + reader->ntuples;

	IncrBufferRefCount(scan->rs_cbuf);
	reader->pins[reader->npins++] = scan->rs_cbuf;

	for (int i = 0; i < count; i++)
	{
		ItemId item = PageGetItemId(page, scan->rs_vistuples[first + i]);

		tuples[i] = (HeapTupleHeader) PageGetItem(page, item);
		prefetch(&tuples[i]->t_infomask);
	}
	reader->ntuples += count;
	scan->rs_cindex = first + count - 1;

	if (pgstat_should_count_relation(scan->rs_base.rs_rd))
		tuples_returned_count(scan->rs_base.rs_rd) += count - 1;
}

int
heap_reader_advance(HeapReader *reader, SeqScanState *node, int max_rows)
{
	ScanState *scan = &node->ss;
	int max_pins = pins_allowed(scan->ss_currentRelation);

	unpin_pages(reader);
	reader->row_type = RelationGetDescr(scan->ss_currentRelation);

	/* A parallel scan got its descriptor along with the shared memory. */
	if (scan->ss_currentScanDesc == NULL)
		scan->ss_currentScanDesc =
			table_beginscan(scan->ss_currentRelation, scan->ps.state->es_snapshot, 0, NULL);
	Assert(scan->ss_currentScanDesc->rs_flags & SO_ALLOW_PAGEMODE);

	while (!reader->exhausted && reader->ntuples < max_rows && reader->npins < max_pins)
	{
		if (table_scan_getnextslot(scan->ss_currentScanDesc, ForwardScanDirection,
								   scan->ss_ScanTupleSlot))
			take_from_page(reader, (HeapScanDesc) scan->ss_currentScanDesc, max_rows);
		else
			reader->exhausted = true;
	}
	return reader->ntuples;
}

void
heap_reader_keep(HeapReader *reader, const Selection *selection)
{
	for (int i = 0; i < selection->count; i++)
		reader->tuples[i] = reader->tuples[selection->rows[i]];
	reader->ntuples = selection->count;
}

/*
 * Steps every cursor over one attribute, storing its value if there is a column for it.  The
 * callers pass constants, so that each common kind of attribute gets a loop of its own.
 */
static pg_attribute_always_inline void
step_over(HeapReader *reader, int attribute, int length, bool by_value, bool may_be_absent,
		  Column column)
{
	Form_pg_attribute form = TupleDescAttr(reader->row_type, attribute);
	uintptr_t alignment = att_align_nominal(1, form->attalign);
	int ntuples = reader->ntuples;

	if (column.values)
		memset(column.nulls, false, ntuples);

	for (int i = 0; i < ntuples; i++)
	{
		HeapTupleHeader tuple = reader->tuples[i];
		const char *cursor = reader->cursors[i];

		if (may_be_absent && unlikely(attribute >= HeapTupleHeaderGetNatts(tuple)))
		{
			if (column.values)
				column.values[i] =
					getmissingattr(reader->row_type, attribute + 1, &column.nulls[i]);
			continue;
		}
		if (may_be_absent && (tuple->t_infomask & HEAP_HASNULL) &&
			att_isnull(attribute, tuple->t_bits))
		{
			if (column.values)
			{
				column.values[i] = 0;
				column.nulls[i] = true;
			}
			continue;
		}

		if (length != -1 || !VARATT_NOT_PAD_BYTE(cursor))
			cursor = (const char *) TYPEALIGN(alignment, cursor);
		if (column.values)
			column.values[i] = fetch_att(cursor, by_value, length);
		reader->cursors[i] = cursor + value_size(PointerGetDatum(cursor), length);
	}
}

static pg_attribute_always_inline void
step_over_attribute(HeapReader *reader, int attribute, bool may_be_absent, Column column)
{
	Form_pg_attribute form = TupleDescAttr(reader->row_type, attribute);

	if (form->attlen == 8 && form->attbyval)
		step_over(reader, attribute, 8, true, may_be_absent, column);
	else if (form->attlen == 4 && form->attbyval)
		step_over(reader, attribute, 4, true, may_be_absent, column);
	else if (form->attlen == -1)
		step_over(reader, attribute, -1, false, may_be_absent, column);
	else
		step_over(reader, attribute, form->attlen, form->attbyval, true, column);
}

void
heap_reader_deform(HeapReader *reader, const Bitmapset *columns, Batch *batch)
{
	int last = bms_prev_member(columns, -1);
	bool may_be_absent = false;

	batch->nrows = reader->ntuples;
	if (last < 0)
		return;

	for (int i = 0; i < reader->ntuples; i++)
	{
		HeapTupleHeader tuple = reader->tuples[i];

		reader->cursors[i] = (char *) tuple + tuple->t_hoff;
		may_be_absent |=
			((tuple->t_infomask & HEAP_HASNULL) != 0) | (HeapTupleHeaderGetNatts(tuple) <= last);
	}

	for (int attribute = 0; attribute <= last; attribute++)
	{
		Column column = bms_is_member(attribute, columns) ? batch->columns[attribute] : (Column){0};

		if (may_be_absent)
			step_over_attribute(reader, attribute, true, column);
		else
			step_over_attribute(reader, attribute, false, column);
	}
}
