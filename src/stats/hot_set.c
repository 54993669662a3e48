/*
 * hot_set.c
 *	  The hot keys of a running input: those that were planned, and those that a sketch finds.
 *
 * Each participant samples its rows into an array of majority-vote counters, indexed by hash.  The
 * cold keys spread over all the counters, so one that is hot soon leads its own by about its row
 * count.  The first participant to see that adds the key to a shared list, which only grows.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "settings.h"
#include "stats/hot_set.h"
#include "stats/planned_skew.h"

/* Every row is looked at to begin with, and later one in this many on average. */
#define SAMPLE_INTERVAL 16
#define UNSAMPLED_ROWS 4096

/* A key seen fewer times than this is never hot. */
#define MIN_SIGHTINGS 24

typedef struct SharedHotSet
{
	slock_t mutex;
	pg_atomic_uint32 count;
	uint32 hashes[MAX_HOT_KEYS];
} SharedHotSet;

static void
init_shared(void *object, Size size)
{
	SharedHotSet *shared = object;

	SpinLockInit(&shared->mutex);
	pg_atomic_init_u32(&shared->count, 0);
}

static bool
fill_slots(HotSet *set)
{
	memset(set->slots, 0, sizeof(set->slots));
	for (int i = 0; i < set->count; i++)
		set->slots[(set->hashes[i] * set->multiplier) >> (32 - HOT_SLOT_BITS)] = i;
	for (int i = 0; i < set->count; i++)
	{
		if (hot_set_find(set, set->hashes[i]) != i)
			return false;
	}
	return true;
}

void
hot_set_refresh(HotSet *set)
{
	int count = (int) pg_atomic_read_u32(&set->shared->count);

	if (count == set->count)
		return;
	pg_read_barrier();
	memcpy(set->hashes, set->shared->hashes, count * sizeof(uint32));
	set->count = count;

	/* Find a multiplier that gives each key its own place.  At worst, one in fifty does. */
	while (!fill_slots(set))
	{
		CHECK_FOR_INTERRUPTS();
		set->multiplier = set->multiplier * 1664525 + 1013904224;
	}
}

/* Returns the key's index, or -1 if the list is full. */
static int
add_key(HotSet *set, uint32 hash)
{
	SharedHotSet *shared = set->shared;
	uint32 count;
	uint32 index = 0;

	SpinLockAcquire(&shared->mutex);
	count = pg_atomic_read_u32(&shared->count);
	while (index < count && shared->hashes[index] != hash)
		index++;
	if (index == count && count < MAX_HOT_KEYS)
	{
		shared->hashes[index] = hash;
		pg_write_barrier();
		pg_atomic_write_u32(&shared->count, count + 1);
	}
	SpinLockRelease(&shared->mutex);

	hot_set_refresh(set);
	return hot_set_find(set, hash);
}

static uint32
hash_planned_key(const HotSet *set, List *values)
{
	Selection one = {.count = 1};
	uint32 hash = 0;

	foreach_ptr(Const, constant, values)
	{
		Datum value = constant->constbyval ? sign_extend(constant->constvalue, constant->constlen) :
											 constant->constvalue;
		Column column = {&value, &constant->constisnull};

		keys_hash_more(&set->options.keys[foreach_current_index(constant)], 1, &column, &one,
					   &hash);
	}
	return hash;
}

HotSet *
hot_set_create(Team *team, HotSetOptions options)
{
	HotSet *set = palloc0(sizeof(HotSet));

	if (options.threshold == 0 && skewsalt_adaptive)
		options.threshold = skewsalt_hot_threshold;
	set->options = options;
	set->shared = team_object(team, "hot set", sizeof(SharedHotSet), init_shared);
	set->multiplier = 0x9E3779B1;

	/*
	 * Everyone adds the same planned keys before reading a row, so these lead the list.  Half of it
	 * is kept for the sketch, in case the statistics are wrong.
	 */
	foreach_ptr(HotKey, key, options.planned)
	{
		int index;

		if (key->values == NIL || set->planned_count == MAX_HOT_KEYS / 2)
			continue;
		index = add_key(set, hash_planned_key(set, key->values));
		set->planned_count = Max(set->planned_count, index + 1);
	}

	/* With no key at all, the whole input is one hot group. */
	if (options.nkeys == 0)
		set->planned_count = add_key(set, hash_planned_key(set, NIL)) + 1;
	return set;
}

static char *
label_row(const HotSet *set, const Column *keys, RowIndex row)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "skewsalt label", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *values = NIL;
	char *label;

	for (int i = 0; i < set->options.nkeys; i++)
		values = lappend(
			values, make_key_value(set->options.types[i], keys[i].values[row], keys[i].nulls[row]));
	label = MemoryContextStrdup(caller, key_label(values));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return label;
}

/* Counts a cold key's rows, and returns its index if that makes it hot. */
static int
vote(HotSet *set, uint32 hash, int weight, double hot_lead)
{
	SketchCounter *counter = &set->sketch[hash % SKETCH_SIZE];

	if (counter->lead <= 0)
		*counter = (SketchCounter){.hash = hash};
	counter->lead += counter->hash == hash ? weight : -weight;

	if (counter->hash != hash || (double) counter->lead < hot_lead || set->count == MAX_HOT_KEYS)
		return -1;
	return add_key(set, hash);
}

/* Credits a newly hot key with the rows that the sketch counted for it. */
static uint64
take_votes(HotSet *set, uint32 hash)
{
	SketchCounter *counter = &set->sketch[hash % SKETCH_SIZE];
	int64 lead = counter->hash == hash ? Max(counter->lead, 0) : 0;

	counter->lead -= lead;
	return lead;
}

void
hot_set_observe(HotSet *set, const Column *keys, const Selection *selection, const uint32 *hashes)
{
	int weight = set->rows < UNSAMPLED_ROWS ? 1 : SAMPLE_INTERVAL;
	uint32 position = set->next_sample;
	double hot_lead;

	hot_set_refresh(set);
	set->rows += selection->count;

	/* A sorted input starts with one key, so early shares are taken of the expected rows. */
	hot_lead = set->options.threshold * Max((double) set->rows, set->options.expected_rows / 4);
	hot_lead = Max(hot_lead, MIN_SIGHTINGS * weight);

	while (position < (uint32) selection->count)
	{
		RowIndex row = selection->rows[position];
		int index = hot_set_find(set, hashes[row]);
		uint64 rows = weight;

		if (index < 0 && set->options.threshold > 0)
		{
			index = vote(set, hashes[row], weight, hot_lead);
			rows = 0;
		}
		if (index >= 0)
		{
			rows += take_votes(set, hashes[row]);
			set->key_rows[index] += rows;
			set->hot_rows += rows;
			if (set->options.types && set->labels[index] == NULL)
				set->labels[index] = label_row(set, keys, row);
		}

		/* The step varies, so that a pattern in the rows cannot hide a key. */
		position +=
			weight == 1 ? 1 : murmurhash32((uint32) set->rows + position) % (2 * weight - 1) + 1;
	}
	set->next_sample = position - selection->count;
}

void
hot_set_separate(const HotSet *set, const Selection *selection, const uint32 *hashes,
				 Selection *hot, Selection *cold)
{
	int total = selection->count;
	int nhot = 0;
	int ncold = 0;

	for (int i = 0; i < total; i++)
	{
		RowIndex row = selection->rows[i];
		bool is_hot = hot_set_find(set, hashes[row]) >= 0;

		hot->rows[nhot] = cold->rows[ncold] = row;
		nhot += is_hot;
		ncold += !is_hot;
	}
	hot->count = nhot;
	cold->count = ncold;
}

/* The caller holds the mutex.  Returns NULL if a rescan has filled the report with other keys. */
static ObservedKey *
find_report_entry(ObservedKeys *report, uint32 hash)
{
	int index = 0;

	while (index < report->count && report->keys[index].hash != hash)
		index++;
	if (index == MAX_HOT_KEYS)
		return NULL;
	if (index == report->count)
		report->keys[report->count++] = (ObservedKey){.hash = hash};
	return &report->keys[index];
}

void
hot_set_report(HotSet *set)
{
	ObservedKeys *report = set->options.report;

	if (report == NULL)
		return;

	SpinLockAcquire(&report->mutex);
	report->input_rows += set->rows;
	SpinLockRelease(&report->mutex);

	for (int i = 0; i < set->count; i++)
	{
		ObservedKey *entry;

		SpinLockAcquire(&report->mutex);
		if ((entry = find_report_entry(report, set->hashes[i])) != NULL)
		{
			entry->rows += set->key_rows[i];
			if (set->labels[i])
				strlcpy(entry->label, set->labels[i], KEY_LABEL_SIZE);
		}
		SpinLockRelease(&report->mutex);
	}
}

void
hot_set_report_salts(HotSet *set, int index, int salts)
{
	ObservedKeys *report = set->options.report;
	ObservedKey *entry;

	if (report == NULL)
		return;

	SpinLockAcquire(&report->mutex);
	if ((entry = find_report_entry(report, set->hashes[index])) != NULL)
		entry->salts = salts;
	SpinLockRelease(&report->mutex);
}
