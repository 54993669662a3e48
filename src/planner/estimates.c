/*
 * estimates.c
 *	  Corrects core's row estimates for hot keys.
 */
#include "postgres.h"

#include "planner/estimates.h"
#include "planner/statement.h"
#include "stats/join_columns.h"

typedef struct BlockEstimates
{
	bool has_classes;
	List *classes; /* JoinClass */
} BlockEstimates;

List *
block_join_classes(PlannerInfo *root)
{
	BlockEstimates *block = form_state(root, sizeof(BlockEstimates));

	if (!block->has_classes)
	{
		MemoryContext caller = MemoryContextSwitchTo(current_statement->context);

		block->classes = find_join_classes(root);
		block->has_classes = true;
		MemoryContextSwitchTo(caller);
	}
	return block->classes;
}
