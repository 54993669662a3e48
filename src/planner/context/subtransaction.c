/*
 * subtransaction.c
 *	  Calls a function whose errors need not end the statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "planner/context/subtransaction.h"

ErrorData *
call_in_subtransaction(void (*function)(void *), void *argument, bool keeps)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		function(argument);
		if (keeps)
			ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	if (error || !keeps)
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}
