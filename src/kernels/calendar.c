/*
 * calendar.c
 *	  Time zones, for the kernels of dates and times.
 *
 * Away from a change of offset, converting between an instant and a local time is an addition. Near
 * one, core's own functions decide.
 */
#include "postgres.h"

#include "kernels/calendar.h"

#define UNIX_EPOCH_SECONDS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

static bool
use_zone(KernelCall *call, pg_tz *rules, int fixed_offset)
{
	Zone *zone = call->setup = kernel_cache(call, sizeof(Zone));

	if (zone->rules != rules || zone->fixed_offset != fixed_offset)
		*zone = (Zone){rules, fixed_offset};
	return true;
}

bool
in_session_zone(KernelCall *call)
{
	return use_zone(call, session_timezone, 0);
}

bool
read_name(const KernelCall *call, int argument, char *name, int size)
{
	Bytes text;

	if (!read_uniform_bytes(call, argument, &text) || text.length >= size ||
		!is_ascii(text.start, text.length))
		return false;
	change_ascii_case(name, text, 'A');
	name[text.length] = '\0';
	return true;
}

/* As in core, an abbreviation comes before a zone of the same name. */
bool
in_named_zone(KernelCall *call, int argument)
{
	char name[NAMEDATALEN];
	pg_tz *rules;
	int offset;
	int type;

	if (!read_name(call, argument, name, sizeof(name)) ||
		!decode_zone_abbreviation(name, &type, &offset, &rules) || type == DYNTZ)
		return false;
	if (type == TZ || type == DTZ)
		return use_zone(call, NULL, offset);

	rules = pg_tzset(name);
	return rules && pg_tz_acceptable(rules) && use_zone(call, rules, 0);
}

static pg_time_t
unix_seconds(Timestamp time)
{
	return floor_time(time, USECS_PER_SEC) / USECS_PER_SEC + UNIX_EPOCH_SECONDS;
}

/*
 * A period has one offset if none other comes within a day of it.  A day is the margin that
 * DetermineTimeZoneOffset() allows, so the offset holds for the period's local times too.
 */
void
learn_period(const Zone *zone, uint32 number, ZonePeriod *period)
{
	Timestamp start = (Timestamp) (((uint64) number << PERIOD_BITS) + PG_INT64_MIN);
	pg_time_t from = unix_seconds(start) - SECS_PER_DAY;
	pg_time_t to = unix_seconds(start + (INT64CONST(1) << PERIOD_BITS)) + SECS_PER_DAY;
	pg_time_t change;
	long before;
	long after;
	int is_summer;
	int changes;

	*period = (ZonePeriod){number, zone->rules ? VARYING_OFFSET : zone->fixed_offset};
	if (zone->rules == NULL)
		return;
	changes =
		pg_next_dst_boundary(&from, &before, &is_summer, &change, &after, &is_summer, zone->rules);
	if ((changes == 0 || (changes == 1 && change > to && labs(before) < SECS_PER_DAY &&
						  labs(after) < SECS_PER_DAY)) &&
		before == exact_offset_at_instant(zone, start))
		period->offset = (int32) before;
}

int
exact_offset_at_instant(const Zone *zone, TimestampTz instant)
{
	pg_time_t seconds = unix_seconds(instant);

	return (int) pg_localtime(&seconds, zone->rules)->tm_gmtoff;
}

int
exact_offset_at_local_time(const Zone *zone, Timestamp local)
{
	struct pg_tm fields;
	fsec_t fraction;

	timestamp2tm(local, NULL, &fields, &fraction, NULL, NULL);
	return -DetermineTimeZoneOffset(&fields, zone->rules);
}
