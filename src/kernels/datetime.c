/*
 * datetime.c
 *	  Kernels that convert, compare and add dates, timestamps and intervals.
 *
 * Two values of one of these types, other than interval, compare as integers: see integer.c.
 */
#include "postgres.h"

#include <math.h>

#include "kernels/calendar.h"

/* A kernel whose setup is a zone, or NULL. */
#define ZONE_KERNEL(name, row_function, zone)                                                      \
	static void name(KernelCall *call)                                                             \
	{                                                                                              \
		call->setup = (zone);                                                                      \
		run_rows(call, row_function);                                                              \
	}

static inline Zone *
zone_of(const KernelCall *call)
{
	return (Zone *) call->setup;
}

/* These four cast in the call's zone, if it has one. */
ROW_FUNCTION(date_to_time)
{
	if (!is_ordinary_day((int64) a))
		return false;
	*result = instant_of(zone_of(call), (int64) a * USECS_PER_DAY);
	return true;
}

ROW_FUNCTION(local_to_instant)
{
	if (!is_ordinary_time((int64) a))
		return false;
	*result = instant_of(zone_of(call), (int64) a);
	return true;
}

ROW_FUNCTION(instant_to_local)
{
	if (!is_ordinary_time((int64) a))
		return false;
	*result = local_time(zone_of(call), (int64) a);
	return true;
}

ROW_FUNCTION(time_to_date)
{
	if (!instant_to_local(call, a, b, c, result))
		return false;
	*result = DateADTGetDatum(day_of_time((int64) *result));
	return true;
}

/* Comparisons cast the argument of the lesser type. */
#define COMPARISON_FUNCTIONS(name, cast)                                                           \
	ROW_FUNCTION(name##_left)                                                                      \
	{                                                                                              \
		Datum left;                                                                                \
                                                                                                   \
		return cast(call, a, 0, 0, &left) &&                                                       \
			   return_comparison(call, ORDER_OF((int64) left, (int64) b), result);                 \
	}                                                                                              \
	ROW_FUNCTION(name##_right)                                                                     \
	{                                                                                              \
		Datum right;                                                                               \
                                                                                                   \
		return cast(call, b, 0, 0, &right) &&                                                      \
			   return_comparison(call, ORDER_OF((int64) a, (int64) right), result);                \
	}

COMPARISON_FUNCTIONS(compare_date, date_to_time)
COMPARISON_FUNCTIONS(compare_local, local_to_instant)

ROW_FUNCTION(instant_at_zone)
{
	return zone_of(call) && instant_to_local(call, b, 0, 0, result);
}

ROW_FUNCTION(local_at_zone)
{
	return zone_of(call) && local_to_instant(call, b, 0, 0, result);
}

/* A day that the new month lacks becomes its last. */
static inline bool
add_months(Timestamp *local, int64 months)
{
	DateADT day = day_of_time(*local);
	CivilDate date = civil_date(day);

	months += (int64) date.year * MONTHS_PER_YEAR + date.month - 1;
	if (months < MONTHS_PER_YEAR || months > 10000 * MONTHS_PER_YEAR)
		return false;
	date.year = (int) (months / MONTHS_PER_YEAR);
	date.month = (int) (months % MONTHS_PER_YEAR) + 1;
	date.day = Min(date.day, day_tab[isleap(date.year)][date.month - 1]);
	*local += (day_of_civil_date(date) - day) * USECS_PER_DAY;
	return true;
}

/*
 * The variant is the interval's sign.  Its months and then its days are added on the local clock.
 */
ROW_FUNCTION(add_interval)
{
	const Interval *span = DatumGetIntervalP(b);
	Zone *zone = zone_of(call);
	Timestamp time = (int64) a;

	if (!is_ordinary_time(time) || !is_ordinary_day(span->day) || !is_ordinary_time(span->time))
		return false;
	if (span->month != 0)
	{
		time = local_time(zone, time);
		if (!add_months(&time, (int64) span->month * call->variant))
			return false;
		time = instant_of(zone, time);
	}
	if (span->day != 0)
	{
		time = local_time(zone, time) + span->day * USECS_PER_DAY * call->variant;
		if (!is_ordinary_time(time))
			return false;
		time = instant_of(zone, time);
	}
	*result = time + span->time * call->variant;
	return is_ordinary_time((int64) *result);
}

ROW_FUNCTION(add_interval_to_date)
{
	return date_to_time(call, a, 0, 0, &a) && add_interval(call, a, b, c, result);
}

ROW_KERNEL(add_days)
{
	*result = (int64) a + (int64) b * call->variant;
	return is_ordinary_day((int64) a) && is_ordinary_day((int64) *result);
}

ROW_KERNEL(subtract_dates)
{
	*result = a - b;
	return is_ordinary_day((int64) a) && is_ordinary_day((int64) b);
}

static inline bool
return_interval(const KernelCall *call, Interval value, Datum *result)
{
	Interval *copy = kernel_alloc(call, sizeof(Interval), ALIGNOF_DOUBLE);

	if (copy)
		*copy = value;
	*result = PointerGetDatum(copy);
	return copy != NULL;
}

ROW_KERNEL(subtract_times)
{
	int64 time = (int64) (a - b);

	return is_ordinary_time((int64) a) && is_ordinary_time((int64) b) &&
		   return_interval(
			   call,
			   (Interval){.time = time % USECS_PER_DAY, .day = (int32) (time / USECS_PER_DAY)},
			   result);
}

static inline int128
interval_length(Datum value)
{
	const Interval *span = DatumGetIntervalP(value);

	return (int128) ((int64) span->month * DAYS_PER_MONTH + span->day) * USECS_PER_DAY + span->time;
}

ROW_KERNEL(compare_intervals)
{
	return return_comparison(call, ORDER_OF(interval_length(a), interval_length(b)), result);
}

/* Takes only products in which no fraction of a month or a day passes to the next field. */
ROW_KERNEL(interval_times_factor)
{
	const Interval *span = DatumGetIntervalP(a);
	float8 factor = DatumGetFloat8(b);
	float8 months = span->month * factor;
	float8 days = span->day * factor;
	float8 time = rint((float8) span->time * factor);

	return (factor == rint(factor) || (span->month == 0 && span->day == 0)) &&
		   is_ordinary_day(span->day) && fabs(months) < 1e9 && fabs(days) < 1e9 &&
		   fabs(time) < 1e18 &&
		   return_interval(
			   call, (Interval){.time = (int64) time, .day = (int32) days, .month = (int32) months},
			   result);
}

ROW_KERNEL(factor_times_interval)
{
	return interval_times_factor_row(call, b, a, c, result);
}

ZONE_KERNEL(date_to_timestamp, date_to_time, NULL)
ZONE_KERNEL(date_to_timestamptz, date_to_time, session_zone(call))
ZONE_KERNEL(timestamp_to_date, time_to_date, NULL)
ZONE_KERNEL(timestamptz_to_date, time_to_date, session_zone(call))
ZONE_KERNEL(timestamp_to_timestamptz, local_to_instant, session_zone(call))
ZONE_KERNEL(timestamptz_to_timestamp, instant_to_local, session_zone(call))
ZONE_KERNEL(timestamp_at_zone, local_at_zone, named_zone(call, 0))
ZONE_KERNEL(timestamptz_at_zone, instant_at_zone, named_zone(call, 0))
ZONE_KERNEL(date_and_timestamp, compare_date_left, NULL)
ZONE_KERNEL(timestamp_and_date, compare_date_right, NULL)
ZONE_KERNEL(date_and_timestamptz, compare_date_left, session_zone(call))
ZONE_KERNEL(timestamptz_and_date, compare_date_right, session_zone(call))
ZONE_KERNEL(timestamp_and_timestamptz, compare_local_left, session_zone(call))
ZONE_KERNEL(timestamptz_and_timestamp, compare_local_right, session_zone(call))
ZONE_KERNEL(move_date, add_interval_to_date, NULL)
ZONE_KERNEL(move_timestamp, add_interval, NULL)
ZONE_KERNEL(move_timestamptz, add_interval, session_zone(call))

/* clang-format off */
const Kernel datetime_kernels[] = {
	{F_TIMESTAMP_DATE, date_to_timestamp}, {F_TIMESTAMPTZ_DATE, date_to_timestamptz},
	{F_DATE_TIMESTAMP, timestamp_to_date}, {F_DATE_TIMESTAMPTZ, timestamptz_to_date},
	{F_TIMESTAMPTZ_TIMESTAMP, timestamp_to_timestamptz},
	{F_TIMESTAMP_TIMESTAMPTZ, timestamptz_to_timestamp},
	{F_TIMEZONE_TEXT_TIMESTAMP, timestamp_at_zone}, {F_TIMEZONE_TEXT_TIMESTAMPTZ, timestamptz_at_zone},

	COMPARISONS(F_DATE_, _TIMESTAMP, date_and_timestamp),
	COMPARISONS(F_TIMESTAMP_, _DATE, timestamp_and_date),
	COMPARISONS(F_DATE_, _TIMESTAMPTZ, date_and_timestamptz),
	COMPARISONS(F_TIMESTAMPTZ_, _DATE, timestamptz_and_date),
	COMPARISONS(F_TIMESTAMP_, _TIMESTAMPTZ, timestamp_and_timestamptz),
	COMPARISONS(F_TIMESTAMPTZ_, _TIMESTAMP, timestamptz_and_timestamp),
	COMPARISONS(F_INTERVAL_, , compare_intervals),

	{F_DATE_PLI, add_days, 1}, {F_DATE_MII, add_days, -1}, {F_DATE_MI, subtract_dates},
	{F_DATE_PL_INTERVAL, move_date, 1}, {F_DATE_MI_INTERVAL, move_date, -1},
	{F_TIMESTAMP_PL_INTERVAL, move_timestamp, 1}, {F_TIMESTAMP_MI_INTERVAL, move_timestamp, -1},
	{F_TIMESTAMPTZ_PL_INTERVAL, move_timestamptz, 1},
	{F_TIMESTAMPTZ_MI_INTERVAL, move_timestamptz, -1},
	{F_TIMESTAMP_MI, subtract_times}, {F_TIMESTAMPTZ_MI, subtract_times},
	{F_INTERVAL_MUL, interval_times_factor}, {F_MUL_D_INTERVAL, factor_times_interval},
	{0}};
/* clang-format on */
