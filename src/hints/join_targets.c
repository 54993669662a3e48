/*
 * join_targets.c
 *	  The relations that join hints name, and why a hint on one of them came to nothing.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"

#include "compat.h"
#include "hints/join_targets.h"

/* Of two like hints, the one on the smaller relation is the stronger, as in Spark. */
static int
compare_targets(const ListCell *a_cell, const ListCell *b_cell)
{
	const Target *a = lfirst(a_cell);
	const Target *b = lfirst(b_cell);
	double a_size = a->rel->rows * Max(a->rel->reltarget->width, 1);
	double b_size = b->rel->rows * Max(b->rel->reltarget->width, 1);

	if (a->bound->hint->kind != b->bound->hint->kind)
		return (int) a->bound->hint->kind - (int) b->bound->hint->kind;
	if (a_size != b_size)
		return a_size < b_size ? -1 : 1;
	return (int) a->rel->relid - (int) b->rel->relid;
}

List *
list_join_targets(PlannerInfo *root)
{
	List *targets = NIL;
	int relid = -1;

	while ((relid = bms_next_member(root->all_baserels, relid)) >= 0)
	{
		foreach_ptr(BoundHint, bound, relation_hints(root, relid))
		{
			Target *target;

			if (!is_join_hint(bound->hint) && bound->hint->kind != HINT_SKEW)
				continue;
			target = palloc(sizeof(Target));
			*target = (Target){.bound = bound, .rel = find_base_rel(root, relid)};
			targets = lappend(targets, target);
		}
	}
	list_sort(targets, compare_targets);
	return targets;
}

const char *
describe_failure(const Target *target)
{
	const char *name = target->bound->relation;
	HintKind kind = target->bound->hint->kind;
	const BoundHint *rival = target->rival ? target->rival->bound : NULL;

	if (rival && rival->applied && rival->hint->kind == kind)
		return psprintf("the join of \"%s\" builds on its other side, \"%s\"", name,
						rival->relation);
	if (rival && rival->applied)
		return psprintf("%s overrides it for \"%s\"", rival->hint->text, name);
	if (target->won)
		return psprintf("it needs another join order for \"%s\" than the one that was chosen",
						name);
	if (!target->joined)
		return psprintf("the join with \"%s\" has a condition on no column, which hides it from "
						"extensions",
						name);
	if (!target->tried)
		return psprintf("this type of join cannot build on \"%s\"", name);
	if (kind == HINT_SHUFFLE_REPLICATE_NL)
		return psprintf("a nested loop cannot run the full join with \"%s\"", name);
	if (!target->has_condition)
		return psprintf("the join with \"%s\" has no condition, or its key is a constant", name);
	if (kind == HINT_MERGE)
		return psprintf("a merge join cannot run the conditions of the join with \"%s\"", name);
	if (kind != HINT_BROADCAST)
		return psprintf("SaltedJoin cannot %s \"%s\": %s", kind == HINT_SKEW ? "join" : "build on",
						name, refusal_text(target->refusal)->cause);
	return psprintf("a hash join on \"%s\" cannot run the join's conditions", name);
}
