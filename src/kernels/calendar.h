/*
 * calendar.h
 *	  Days and time zones, for the kernels of dates and times.
 */
#ifndef SKEWSALT_KERNELS_CALENDAR_H
#define SKEWSALT_KERNELS_CALENDAR_H

#include "utils/date.h"
#include "utils/datetime.h"

#include "kernels/family.h"

/*
 * Kernels take the years from about 2 to 9999, counted here in days from 2000.  That leaves BC, the
 * infinities and every overflow to core.
 */
#define FIRST_ORDINARY_DAY (-729700)
#define LAST_ORDINARY_DAY 2921900

static inline bool
is_ordinary_day(int64 day)
{
	return day >= FIRST_ORDINARY_DAY && day <= LAST_ORDINARY_DAY;
}

static inline bool
is_ordinary_time(Timestamp time)
{
	return time >= FIRST_ORDINARY_DAY * USECS_PER_DAY && time <= LAST_ORDINARY_DAY * USECS_PER_DAY;
}

/* Rounds an ordinary time down to a unit that divides a day. */
static inline Timestamp
floor_time(Timestamp time, int64 unit)
{
	return time - (int64) ((uint64) (time + POSTGRES_EPOCH_JDATE * USECS_PER_DAY) % unit);
}

static inline DateADT
day_of_time(Timestamp time)
{
	return (DateADT) ((uint64) (time + POSTGRES_EPOCH_JDATE * USECS_PER_DAY) / USECS_PER_DAY) -
		   POSTGRES_EPOCH_JDATE;
}

typedef struct CivilDate
{
	int year;
	int month;
	int day;
} CivilDate;

static inline CivilDate
civil_date(DateADT day)
{
	CivilDate date;

	j2date(day + POSTGRES_EPOCH_JDATE, &date.year, &date.month, &date.day);
	return date;
}

static inline DateADT
day_of_civil_date(CivilDate date)
{
	return date2j(date.year, date.month, date.day) - POSTGRES_EPOCH_JDATE;
}

/* A zone's offset is remembered for periods of 2^38 microseconds, which is about three days. */
#define PERIOD_BITS 38
#define REMEMBERED_PERIODS 1024

/* Stands for the offset in a period that is near a change of it. */
#define VARYING_OFFSET PG_INT32_MIN

typedef struct ZonePeriod
{
	uint32 number; /* never zero */
	int32 offset;  /* in seconds east of Greenwich */
} ZonePeriod;

typedef struct Zone
{
	pg_tz *rules; /* or NULL for a fixed offset */
	int fixed_offset;
	ZonePeriod periods[REMEMBERED_PERIODS];
} Zone;

/* These make a zone the call's setup.  The second returns false for a name that is left to core. */
extern bool in_session_zone(KernelCall *call);
extern bool in_named_zone(KernelCall *call, int argument);

/* In lower case.  False unless every row has the same short ASCII text for that argument. */
extern bool read_name(const KernelCall *call, int argument, char *name, int size);

extern void learn_period(const Zone *zone, uint32 number, ZonePeriod *period);
extern int exact_offset_at_instant(const Zone *zone, TimestampTz instant);
extern int exact_offset_at_local_time(const Zone *zone, Timestamp local);

static inline int
offset_near(Zone *zone, Timestamp time)
{
	uint32 number = ((uint64) time - PG_INT64_MIN) >> PERIOD_BITS;
	ZonePeriod *period = &zone->periods[number % REMEMBERED_PERIODS];

	if (unlikely(period->number != number))
		learn_period(zone, number, period);
	return period->offset;
}

/* These take ordinary times.  Without a zone, they return them as they are. */
static inline Timestamp
local_time(Zone *zone, TimestampTz instant)
{
	int offset = zone ? offset_near(zone, instant) : 0;

	if (unlikely(offset == VARYING_OFFSET))
		offset = exact_offset_at_instant(zone, instant);
	return instant + offset * USECS_PER_SEC;
}

static inline TimestampTz
instant_of(Zone *zone, Timestamp local)
{
	int offset = zone ? offset_near(zone, local) : 0;

	if (unlikely(offset == VARYING_OFFSET))
		offset = exact_offset_at_local_time(zone, local);
	return local - offset * USECS_PER_SEC;
}

#endif
