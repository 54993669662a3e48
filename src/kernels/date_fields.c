/*
 * date_fields.c
 *	  Kernels for date_trunc, extract and date_part, where every row names the same field.
 */
#include "postgres.h"

#include "batch/decimal.h"
#include "kernels/calendar.h"

/* The variant starts as one of these, and the field's token, such as DTK_YEAR, is added. */
typedef enum FieldVariant
{
	TOKEN_MASK = 0xFF,
	OF_DATE = 1 << 8,
	OF_INTERVAL = 1 << 9,
	IN_SESSION_ZONE = 1 << 10,
	IN_NAMED_ZONE = 1 << 11, /* which is the third argument */
} FieldVariant;

static bool
parse_field(KernelCall *call)
{
	char name[TOKMAXLEN + 1];
	int token = DTK_EPOCH;

	if (!read_name(call, 0, name, sizeof(name)))
		return false;

	/* Core has the last three among its special words, which date_trunc does not read. */
	if (strcmp(name, "epoch") != 0 && DecodeUnits(0, name, &token) != UNITS &&
		(DecodeSpecial(0, name, &token) != UNITS ||
		 (token != DTK_DOW && token != DTK_ISODOW && token != DTK_DOY)))
		return false;

	call->variant |= token;
	if (call->variant & IN_NAMED_ZONE)
		return in_named_zone(call, 2);
	return !(call->variant & IN_SESSION_ZONE) || in_session_zone(call);
}

static inline int
days_since_monday(DateADT day)
{
	return (day + POSTGRES_EPOCH_JDATE) % 7;
}

static inline DateADT
first_day_of(DateADT day, int months)
{
	CivilDate date = civil_date(day);

	return day_of_civil_date((CivilDate){date.year, date.month - (date.month - 1) % months, 1});
}

/* A time keeps its offset if it stays within its day, and otherwise takes that of the new day. */
ROW_KERNEL(truncate_time)
{
	Timestamp local;
	DateADT day;

	if (!is_ordinary_time((int64) b))
		return false;
	local = local_time(call->setup, (int64) b);
	day = day_of_time(local);
	switch (call->variant & TOKEN_MASK)
	{
		case DTK_SECOND:
			*result = b - (local - floor_time(local, USECS_PER_SEC));
			return true;
		case DTK_MINUTE:
			*result = b - (local - floor_time(local, USECS_PER_MINUTE));
			return true;
		case DTK_HOUR:
			*result = b - (local - floor_time(local, USECS_PER_HOUR));
			return true;
		case DTK_DAY:
			break;
		case DTK_WEEK:
			day -= days_since_monday(day);
			break;
		case DTK_MONTH:
			day -= civil_date(day).day - 1;
			break;
		case DTK_QUARTER:
			day = first_day_of(day, 3);
			break;
		case DTK_YEAR:
			day = first_day_of(day, MONTHS_PER_YEAR);
			break;
		default:
			return false;
	}
	*result = instant_of(call->setup, day * USECS_PER_DAY);
	return true;
}

static inline bool
day_field(int token, DateADT day, int64 *value)
{
	CivilDate date = civil_date(day);

	switch (token)
	{
		case DTK_YEAR:
			*value = date.year;
			return true;
		case DTK_QUARTER:
			*value = (date.month + 2) / 3;
			return true;
		case DTK_MONTH:
			*value = date.month;
			return true;
		case DTK_WEEK:
			*value = date2isoweek(date.year, date.month, date.day);
			return true;
		case DTK_DAY:
			*value = date.day;
			return true;
		case DTK_DOY:
			*value = day - day_of_civil_date((CivilDate){date.year, 1, 1}) + 1;
			return true;
		case DTK_DOW:
			*value = (days_since_monday(day) + 1) % 7;
			return true;
		case DTK_ISODOW:
			*value = days_since_monday(day) + 1;
			return true;
		default:
			return false;
	}
}

#define MICROSECOND_PLACES 6
#define UNIX_EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)

/* Of an interval, only the epoch is taken, and only if it has no months. */
static inline bool
read_field(const KernelCall *call, Datum argument, int64 *units, int *places)
{
	int token = call->variant & TOKEN_MASK;
	int64 value = (int64) argument;
	Timestamp local;

	*places = token == DTK_EPOCH && !(call->variant & OF_DATE) ? MICROSECOND_PLACES : 0;
	if (call->variant & OF_INTERVAL)
	{
		const Interval *span = DatumGetIntervalP(argument);

		if (token != DTK_EPOCH || span->month != 0 || !is_ordinary_day(span->day) ||
			!is_ordinary_time(span->time))
			return false;
		*units = span->day * USECS_PER_DAY + span->time;
		return true;
	}
	if (call->variant & OF_DATE)
	{
		*units = (value + UNIX_EPOCH_DAYS) * SECS_PER_DAY;
		return is_ordinary_day(value) &&
			   (token == DTK_EPOCH || day_field(token, (DateADT) value, units));
	}

	if (!is_ordinary_time(value))
		return false;
	local = local_time(call->setup, value);
	if (token == DTK_EPOCH)
		*units = value + UNIX_EPOCH_DAYS * USECS_PER_DAY;
	else if (token == DTK_HOUR)
		*units = (local - floor_time(local, USECS_PER_DAY)) / USECS_PER_HOUR;
	else if (token == DTK_MINUTE)
		*units = (local - floor_time(local, USECS_PER_HOUR)) / USECS_PER_MINUTE;
	else
		return day_field(token, day_of_time(local), units);
	return true;
}

ROW_KERNEL(field_as_numeric)
{
	int64 units;
	int places;

	if (!read_field(call, b, &units, &places))
		return false;
	*result = decimal_from_units(units, places, places, call->arena);
	return true;
}

ROW_KERNEL(field_as_double)
{
	int64 units;
	int places;

	if (!read_field(call, b, &units, &places))
		return false;
	*result = Float8GetDatum((float8) units / (float8) powers_of_ten[places]);
	return true;
}

const Kernel date_field_kernels[] = {
	{F_DATE_TRUNC_TEXT_TIMESTAMP, truncate_time, 0, .prepare = parse_field},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, truncate_time, IN_SESSION_ZONE, .prepare = parse_field},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, truncate_time, IN_NAMED_ZONE, .prepare = parse_field},
	{F_EXTRACT_TEXT_DATE, field_as_numeric, OF_DATE, .prepare = parse_field},
	{F_EXTRACT_TEXT_TIMESTAMP, field_as_numeric, 0, .prepare = parse_field},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, field_as_numeric, IN_SESSION_ZONE, .prepare = parse_field},
	{F_EXTRACT_TEXT_INTERVAL, field_as_numeric, OF_INTERVAL, .prepare = parse_field},
	{F_DATE_PART_TEXT_TIMESTAMP, field_as_double, 0, .prepare = parse_field},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, field_as_double, IN_SESSION_ZONE, .prepare = parse_field},
	{0}};
