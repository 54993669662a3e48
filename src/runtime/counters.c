/*
 * counters.c
 *	  What a node records about its execution, and how EXPLAIN ANALYZE shows it.
 */
#include "postgres.h"

#include "utils/float.h"
#include "utils/memutils.h"

#include "runtime/counters.h"

/*
 * Memory is noted after so many rows of work.  A call counts for some more, because a batch of few
 * rows may be one of large values.
 */
#define NOTE_MEMORY_ROWS 4096
#define ROWS_PER_CALL 256

/* Past this many, the text format shows only the least, median and greatest size. */
#define MAX_LISTED_SIZES 16

/* The participants' counters, reduced to what EXPLAIN shows. */
typedef struct Summary
{
	int participants;
	double busiest_rows;
	double median_rows;
	double busiest_ms;
	double median_ms;
	ParticipantCounters all; /* sums, and for a unit and for memory the greatest */
} Summary;

Size
counters_size(int nparticipants)
{
	return offsetof(NodeCounters, participants) + nparticipants * sizeof(ParticipantCounters);
}

void
counters_init(NodeCounters *counters, int nparticipants, Size budget)
{
	/* Most of unit_sizes[] and of the observed keys is never touched. */
	memset(counters->participants, 0, nparticipants * sizeof(ParticipantCounters));
	counters->budget = budget;
	counters->nparticipants = nparticipants;
	pg_atomic_init_u32(&counters->nunits, 0);
	for (int i = 0; i < lengthof(counters->observed); i++)
	{
		memset(&counters->observed[i], 0, offsetof(ObservedKeys, keys));
		SpinLockInit(&counters->observed[i].mutex);
	}
}

int
counters_participants(const NodeCounters *counters)
{
	int count = 0;

	for (int i = 0; i < counters->nparticipants; i++)
		count += counters->participants[i].took_part;
	return count;
}

void
meter_begin_unit(Meter *meter)
{
	meter->in_unit = true;
	meter->unit_work = 0;
}

void
meter_add_work(Meter *meter, uint64 rows)
{
	meter->own->work += rows;
	if (meter->in_unit)
		meter->unit_work += rows;
	else
		meter->own->streamed_work += rows;
	meter->own->largest_unit =
		Max(meter->own->largest_unit, meter->in_unit ? meter->unit_work : rows);

	meter->unmetered_work += rows + ROWS_PER_CALL;
	if (meter->unmetered_work >= NOTE_MEMORY_ROWS)
		meter_note_memory(meter);
}

void
meter_end_unit(Meter *meter)
{
	if (meter->in_unit && meter->unit_work > 0)
	{
		uint32 unit = pg_atomic_fetch_add_u32(&meter->node->nunits, 1);

		if (unit < MAX_RECORDED_UNITS)
			meter->node->unit_sizes[unit] = meter->unit_work;
	}
	meter->in_unit = false;
}

void
meter_note_memory(Meter *meter)
{
	Size used = MemoryContextMemAllocated(meter->context, true) + meter->shared_bytes;

	meter->own->peak_memory = Max(meter->own->peak_memory, used);
	meter->unmetered_work = 0;
}

static int
compare_doubles(const void *a, const void *b)
{
	return float8_cmp_internal(*(const double *) a, *(const double *) b);
}

static void
find_max_and_median(double *values, int count, double *max, double *median)
{
	qsort(values, count, sizeof(double), compare_doubles);
	*max = values[count - 1];
	*median = (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static uint64
kilobytes(uint64 bytes)
{
	return (bytes + 1023) / 1024;
}

static Summary
summarize(const NodeCounters *counters)
{
	double *rows = palloc(counters->nparticipants * sizeof(double));
	double *times = palloc(counters->nparticipants * sizeof(double));
	Summary summary = {0};

	for (int i = 0; i < counters->nparticipants; i++)
	{
		const ParticipantCounters *one = &counters->participants[i];

		if (!one->took_part)
			continue;
		rows[summary.participants] = (double) one->work;
		times[summary.participants++] = one->busy_ms;
		summary.all.work += one->work;
		summary.all.streamed_work += one->streamed_work;
		summary.all.largest_unit = Max(summary.all.largest_unit, one->largest_unit);
		summary.all.splits += one->splits;
		summary.all.key_filtered += one->key_filtered;
		summary.all.peak_memory = Max(summary.all.peak_memory, one->peak_memory);
		summary.all.spilled_bytes += one->spilled_bytes;
	}
	find_max_and_median(rows, summary.participants, &summary.busiest_rows, &summary.median_rows);
	find_max_and_median(times, summary.participants, &summary.busiest_ms, &summary.median_ms);
	return summary;
}

static double
largest_unit_percent(const Summary *summary)
{
	return 100.0 * (double) summary->all.largest_unit / (double) Max(summary->all.work, 1);
}

static void
explain_unit_sizes(const char *label, NodeCounters *counters, ExplainState *es)
{
	List *sizes = NIL;

	for (uint32 i = 0; i < Min(pg_atomic_read_u32(&counters->nunits), MAX_RECORDED_UNITS); i++)
		sizes = lappend(sizes, psprintf(UINT64_FORMAT, counters->unit_sizes[i]));
	ExplainPropertyList(label, sizes, es);
}

static void
explain_as_text(NodeCounters *counters, const Summary *summary, ExplainState *es)
{
	StringInfo line = makeStringInfo();

	appendStringInfo(line, "%d  Busiest: %.0f rows", summary->participants, summary->busiest_rows);
	if (es->timing)
		appendStringInfo(line, " in %.1f ms", summary->busiest_ms);
	appendStringInfo(line, "  Median: %.0f rows", summary->median_rows);
	if (es->timing)
		appendStringInfo(line, " in %.1f ms", summary->median_ms);
	ExplainPropertyText("Participants", line->data, es);

	ExplainPropertyText("Work Units",
						psprintf("%u  Largest Unit: %.1f%%  Splits: " UINT64_FORMAT,
								 pg_atomic_read_u32(&counters->nunits),
								 largest_unit_percent(summary), summary->all.splits),
						es);
	ExplainPropertyText("Peak Memory Usage",
						psprintf(UINT64_FORMAT "kB  Memory Budget: " UINT64_FORMAT
											   "kB  Disk Usage: " UINT64_FORMAT "kB",
								 kilobytes(summary->all.peak_memory), kilobytes(counters->budget),
								 kilobytes(summary->all.spilled_bytes)),
						es);
}

static void
explain_as_properties(NodeCounters *counters, const Summary *summary, ExplainState *es)
{
	ExplainPropertyInteger("Participants", NULL, summary->participants, es);
	ExplainPropertyFloat("Busiest Rows", NULL, summary->busiest_rows, 0, es);
	ExplainPropertyFloat("Median Rows", NULL, summary->median_rows, 0, es);
	if (es->timing)
	{
		ExplainPropertyFloat("Busiest Time", "ms", summary->busiest_ms, 3, es);
		ExplainPropertyFloat("Median Time", "ms", summary->median_ms, 3, es);
	}
	ExplainPropertyUInteger("Work Units", NULL, pg_atomic_read_u32(&counters->nunits), es);
	ExplainPropertyFloat("Largest Unit", "%", largest_unit_percent(summary), 2, es);
	ExplainPropertyUInteger("Splits", NULL, summary->all.splits, es);
	ExplainPropertyUInteger("Peak Memory Usage", "kB", kilobytes(summary->all.peak_memory), es);
	ExplainPropertyUInteger("Memory Budget", "kB", kilobytes(counters->budget), es);
	ExplainPropertyUInteger("Disk Usage", "kB", kilobytes(summary->all.spilled_bytes), es);

	if (!es->verbose)
		return;
	ExplainPropertyUInteger("Streamed Work", NULL, summary->all.streamed_work, es);
	explain_unit_sizes("Unit Sizes", counters, es);
}

void
counters_explain(NodeCounters *counters, ExplainState *es)
{
	Summary summary;

	if (!es->analyze || counters == NULL || counters_participants(counters) == 0)
		return;

	summary = summarize(counters);
	if (summary.all.key_filtered > 0)
		ExplainPropertyUInteger("Rows Removed by Key Filter", NULL, summary.all.key_filtered, es);
	if (es->format == EXPLAIN_FORMAT_TEXT)
		explain_as_text(counters, &summary, es);
	else
		explain_as_properties(counters, &summary, es);
}

void
counters_explain_units(const char *label, NodeCounters *counters, ExplainState *es)
{
	int count = (int) Min(pg_atomic_read_u32(&counters->nunits), MAX_RECORDED_UNITS);
	double *sizes = palloc(count * sizeof(double));

	if (es->format != EXPLAIN_FORMAT_TEXT ||
		(count > 0 && (es->verbose || count <= MAX_LISTED_SIZES)))
		explain_unit_sizes(label, counters, es);
	else if (count > 0)
	{
		for (int i = 0; i < count; i++)
			sizes[i] = (double) counters->unit_sizes[i];
		qsort(sizes, count, sizeof(double), compare_doubles);
		ExplainPropertyText(
			label,
			psprintf("min=%.0f median=%.0f max=%.0f", sizes[0], sizes[count / 2], sizes[count - 1]),
			es);
	}
}
