/*
 * date_fields.c
 *	  Kernels for date_trunc, extract and date_part, where every row names the same field.
 */
#include "postgres.h"

#include "batch/decimal.h"
#include "kernels/calendar.h"

typedef enum FieldVariant
{
	OF_TIMESTAMP,
	OF_DATE,
	OF_INTERVAL,
	IN_SESSION_ZONE,
	IN_NAMED_ZONE, /* which is the third argument */
} FieldVariant;

typedef struct Field
{
	int token; /* DTK_YEAR and so on */
	Zone *zone;
} Field;

static bool
parse_field(KernelCall *call, Field *field)
{
	char name[TOKMAXLEN + 1] = {0};
	Bytes text;

	if (!read_uniform_bytes(call, 0, &text) || text.length > TOKMAXLEN ||
		!is_ascii(text.start, text.length))
		return false;
	change_ascii_case(name, text, 'A');
	if (strcmp(name, "epoch") == 0)
		field->token = DTK_EPOCH;
	else if (DecodeUnits(0, name, &field->token) != UNITS)
	{
		/* Core has these three among its special words, which date_trunc does not read. */
		if (DecodeSpecial(0, name, &field->token) != UNITS ||
			(field->token != DTK_DOW && field->token != DTK_ISODOW && field->token != DTK_DOY))
			return false;
	}

	field->zone = call->variant == IN_SESSION_ZONE ? session_zone(call) :
				  call->variant == IN_NAMED_ZONE   ? named_zone(call, 2) :
													 NULL;
	return field->zone != NULL || call->variant != IN_NAMED_ZONE;
}

#define FIELD_KERNEL(name)                                                                         \
	ROW_FUNCTION(name##_row);                                                                      \
	static void name(KernelCall *call)                                                             \
	{                                                                                              \
		Field field;                                                                               \
                                                                                                   \
		call->setup = &field;                                                                      \
		if (parse_field(call, &field))                                                             \
			run_rows(call, name##_row);                                                            \
		else                                                                                       \
			decline_all(call);                                                                     \
		call->setup = NULL;                                                                        \
	}                                                                                              \
	ROW_FUNCTION(name##_row)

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
FIELD_KERNEL(truncate_time)
{
	const Field *field = call->setup;
	Timestamp local;
	DateADT day;

	if (!is_ordinary_time((int64) b))
		return false;
	local = local_time(field->zone, (int64) b);
	day = day_of_time(local);
	switch (field->token)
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
	*result = instant_of(field->zone, day * USECS_PER_DAY);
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
	const Field *field = call->setup;
	int64 value = (int64) argument;
	Timestamp local;

	*places = field->token == DTK_EPOCH && call->variant != OF_DATE ? MICROSECOND_PLACES : 0;
	if (call->variant == OF_INTERVAL)
	{
		const Interval *span = DatumGetIntervalP(argument);

		if (field->token != DTK_EPOCH || span->month != 0 || !is_ordinary_day(span->day) ||
			!is_ordinary_time(span->time))
			return false;
		*units = span->day * USECS_PER_DAY + span->time;
		return true;
	}
	if (call->variant == OF_DATE)
	{
		*units = (value + UNIX_EPOCH_DAYS) * SECS_PER_DAY;
		return is_ordinary_day(value) &&
			   (field->token == DTK_EPOCH || day_field(field->token, (DateADT) value, units));
	}

	if (!is_ordinary_time(value))
		return false;
	local = local_time(field->zone, value);
	if (field->token == DTK_EPOCH)
		*units = value + UNIX_EPOCH_DAYS * USECS_PER_DAY;
	else if (field->token == DTK_HOUR)
		*units = (local - floor_time(local, USECS_PER_DAY)) / USECS_PER_HOUR;
	else if (field->token == DTK_MINUTE)
		*units = (local - floor_time(local, USECS_PER_HOUR)) / USECS_PER_MINUTE;
	else
		return day_field(field->token, day_of_time(local), units);
	return true;
}

FIELD_KERNEL(field_as_numeric)
{
	int64 units;
	int places;

	if (!read_field(call, b, &units, &places))
		return false;
	*result = decimal_from_units(units, places, places, call->arena);
	return true;
}

FIELD_KERNEL(field_as_double)
{
	int64 units;
	int places;

	if (!read_field(call, b, &units, &places))
		return false;
	*result = Float8GetDatum((float8) units / (float8) powers_of_ten[places]);
	return true;
}

const Kernel date_field_kernels[] = {
	{F_DATE_TRUNC_TEXT_TIMESTAMP, truncate_time, OF_TIMESTAMP},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, truncate_time, IN_SESSION_ZONE},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, truncate_time, IN_NAMED_ZONE},
	{F_EXTRACT_TEXT_DATE, field_as_numeric, OF_DATE},
	{F_EXTRACT_TEXT_TIMESTAMP, field_as_numeric, OF_TIMESTAMP},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, field_as_numeric, IN_SESSION_ZONE},
	{F_EXTRACT_TEXT_INTERVAL, field_as_numeric, OF_INTERVAL},
	{F_DATE_PART_TEXT_TIMESTAMP, field_as_double, OF_TIMESTAMP},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, field_as_double, IN_SESSION_ZONE},
	{0}};
