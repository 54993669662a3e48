/*
 * datetime.c
 *	  Kernels that convert, compare and add dates, timestamps and intervals.
 *
 * Two values of one of these types, other than interval, compare as integers: see integer.c.
 */
#include "postgres.h"

#include <math.h>

#include "kernels/calendar.h"

/* A kernel works in a zone if its setup is one. */
ROW_KERNEL(date_to_time)
{
	if (!is_ordinary_day((int64) a))
		return false;
	*result = instant_of(call->setup, (int64) a * USECS_PER_DAY);
	return true;
}

ROW_KERNEL(local_to_instant)
{
	if (!is_ordinary_time((int64) a))
		return false;
	*result = instant_of(call->setup, (int64) a);
	return true;
}

ROW_KERNEL(instant_to_local)
{
	if (!is_ordinary_time((int64) a))
		return false;
	*result = local_time(call->setup, (int64) a);
	return true;
}

ROW_KERNEL(time_to_date)
{
	if (!instant_to_local_row(call, a, b, c, result))
		return false;
	*result = DateADTGetDatum(day_of_time((int64) *result));
	return true;
}

/* Comparisons cast the argument of the lesser type. */
#define COMPARISON_KERNELS(name, cast)                                                             \
	ROW_KERNEL(name##_left)                                                                        \
	{                                                                                              \
		Datum left;                                                                                \
                                                                                                   \
		return cast##_row(call, a, 0, 0, &left) &&                                                 \
			   return_comparison(call, ORDER_OF((int64) left, (int64) b), result);                 \
	}                                                                                              \
	ROW_KERNEL(name##_right)                                                                       \
	{                                                                                              \
		Datum right;                                                                               \
                                                                                                   \
		return cast##_row(call, b, 0, 0, &right) &&                                                \
			   return_comparison(call, ORDER_OF((int64) a, (int64) right), result);                \
	}

COMPARISON_KERNELS(compare_date, date_to_time)
COMPARISON_KERNELS(compare_local, local_to_instant)

static bool
at_time_zone(KernelCall *call)
{
	return in_named_zone(call, 0);
}

ROW_KERNEL(instant_at_zone)
{
	return instant_to_local_row(call, b, 0, 0, result);
}

ROW_KERNEL(local_at_zone)
{
	return local_to_instant_row(call, b, 0, 0, result);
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

/* The variant is the interval's sign.  Months and then days are added on the local clock. */
ROW_KERNEL(add_interval)
{
	const Interval *span = DatumGetIntervalP(b);
	Zone *zone = call->setup;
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

ROW_KERNEL(add_interval_to_date)
{
	return date_to_time_row(call, a, 0, 0, &a) && add_interval_row(call, a, b, c, result);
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

/* clang-format off */
#define ZONED .prepare = in_session_zone

const Kernel datetime_kernels[] = {
	{F_TIMESTAMP_DATE, date_to_time}, {F_TIMESTAMPTZ_DATE, date_to_time, ZONED},
	{F_DATE_TIMESTAMP, time_to_date}, {F_DATE_TIMESTAMPTZ, time_to_date, ZONED},
	{F_TIMESTAMPTZ_TIMESTAMP, local_to_instant, ZONED},
	{F_TIMESTAMP_TIMESTAMPTZ, instant_to_local, ZONED},
	{F_TIMEZONE_TEXT_TIMESTAMP, local_at_zone, .prepare = at_time_zone},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, instant_at_zone, .prepare = at_time_zone},

	EQUALITIES(F_DATE_, _TIMESTAMP, compare_date_left, KERNEL_COMPARES_DAYS),
	INEQUALITIES(F_DATE_, _TIMESTAMP, compare_date_left, KERNEL_COMPARES_DAYS),
	COMPARISONS(F_TIMESTAMP_, _DATE, compare_date_right, NULL),
	COMPARISONS(F_DATE_, _TIMESTAMPTZ, compare_date_left, ZONED),
	COMPARISONS(F_TIMESTAMPTZ_, _DATE, compare_date_right, ZONED),
	COMPARISONS(F_TIMESTAMP_, _TIMESTAMPTZ, compare_local_left, ZONED),
	COMPARISONS(F_TIMESTAMPTZ_, _TIMESTAMP, compare_local_right, ZONED),
	COMPARISONS(F_INTERVAL_, , compare_intervals, NULL),

	{F_DATE_PLI, add_days, 1}, {F_DATE_MII, add_days, -1}, {F_DATE_MI, subtract_dates},
	{F_DATE_PL_INTERVAL, add_interval_to_date, 1}, {F_DATE_MI_INTERVAL, add_interval_to_date, -1},
	{F_TIMESTAMP_PL_INTERVAL, add_interval, 1}, {F_TIMESTAMP_MI_INTERVAL, add_interval, -1},
	{F_TIMESTAMPTZ_PL_INTERVAL, add_interval, 1, ZONED},
	{F_TIMESTAMPTZ_MI_INTERVAL, add_interval, -1, ZONED},
	{F_TIMESTAMP_MI, subtract_times}, {F_TIMESTAMPTZ_MI, subtract_times},
	{F_INTERVAL_MUL, interval_times_factor}, {F_MUL_D_INTERVAL, factor_times_interval},
	{0}};
/* clang-format on */
