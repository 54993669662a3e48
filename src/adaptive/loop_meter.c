/*
 * loop_meter.c
 *	  Sums up what a nested loop spends on its outer rows.
 */
#include "postgres.h"

#include "adaptive/loop_meter.h"

/* A row that costs more than this many times the cheapest has met a hot key. */
#define PEAK_FACTOR 4

void
loop_meter_reset(LoopMeter *meter)
{
	work_meter_take(&meter->work);
	*meter = (LoopMeter){.work = meter->work};
}

void
loop_meter_begin_row(LoopMeter *meter)
{
	meter->in_row = true;
	meter->work.buffers = 0;
	work_meter_start(&meter->work);
}

void
loop_meter_end_row(LoopMeter *meter)
{
	Cost row_cost;

	if (!meter->in_row)
		return;

	work_meter_stop(&meter->work);
	row_cost = RESCAN_COST + work_meter_take(&meter->work);
	if (meter->nrows == 0 || row_cost < meter->cheapest_row)
		meter->cheapest_row = row_cost;
	meter->in_row = false;
	meter->nrows++;
	meter->spent += row_cost;
	meter->spent_without_peaks =
		Min(meter->spent_without_peaks + Min(row_cost, PEAK_FACTOR * meter->cheapest_row),
			PEAK_FACTOR * meter->cheapest_row * (double) meter->nrows);
}
