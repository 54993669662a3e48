/*
 * kernels.c
 *	  The table of kernels.
 */
#include "postgres.h"

#include "access/transam.h"
#include "datatype/timestamp.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

#include "kernels/family.h"

static const Kernel *const families[] = {integer_kernels,  float_kernels,	   numeric_kernels,
										 division_kernels, text_kernels,	   like_kernels,
										 datetime_kernels, date_field_kernels, jsonb_kernels};

static const Kernel *
look_up(Oid function, bool reads_text)
{
	for (int i = 0; i < lengthof(families) && function < FirstGenbkiObjectId; i++)
	{
		for (const Kernel *kernel = families[i]; kernel->run != NULL; kernel++)
		{
			if (kernel->function == function)
				return ((kernel->flags & KERNEL_READS_TEXT) != 0) == reads_text ? kernel : NULL;
		}
	}
	return NULL;
}

/* Turkish, for one, does not pair I with i. */
static bool
has_ascii_case(Oid collation)
{
	static const char lower[] = "abcdefghijklmnopqrstuvwxyz";
	static const char upper[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	return strcmp(str_tolower(upper, strlen(upper), collation), lower) == 0 &&
		   strcmp(str_toupper(lower, strlen(lower), collation), upper) == 0;
}

static bool
suits_collation(int flags, Oid collation)
{
	if (!(flags & (KERNEL_EQUAL_BYTES | KERNEL_BYTE_ORDER | KERNEL_ASCII_CASE)))
		return true;

	/* Without a collation, the function raises an error. */
	return OidIsValid(collation) && get_collation_isdeterministic(collation) &&
		   (!(flags & KERNEL_BYTE_ORDER) || collation_sorts_bytes(collation)) &&
		   (!(flags & KERNEL_ASCII_CASE) || has_ascii_case(collation));
}

const Kernel *
find_kernel(Oid function, Oid collation)
{
	const Kernel *kernel = look_up(function, false);

	return kernel && suits_collation(kernel->flags, collation) ? kernel : NULL;
}

bool
kernel_range(const Kernel *kernel, Datum second, uint64 *first, uint64 *count)
{
	int64 unit = kernel->flags & KERNEL_COMPARES_DAYS ? USECS_PER_DAY : 1;
	uint64 bound = (int64) second / unit;
	uint64 less = bound - (uint64) PG_INT64_MIN; /* the number of such words */
	int outcomes = kernel->variant;

	*first = outcomes & IF_GREATER ? bound + !(outcomes & IF_EQUAL) :
			 outcomes & IF_LESS	   ? (uint64) PG_INT64_MIN :
									 bound;
	*count = (outcomes & IF_LESS ? less : 0) + (outcomes & IF_EQUAL ? 1 : 0) +
			 (outcomes & IF_GREATER ? ~less : 0);

	/* At the extremes all words may pass, which is one too many to count. */
	return (int64) second % unit == 0 && less != 0 && ~less != 0;
}

const Kernel *
find_input_kernel(Oid type)
{
	Oid function;
	Oid parameter;

	getTypeInputInfo(type, &function, &parameter);
	return look_up(function, true);
}
