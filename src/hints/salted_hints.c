/*
 * salted_hints.c
 *	  Passes hints to the planning of salted nodes, and learns what came of them.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/optimizer.h"

#include "hints/binding.h"
#include "hints/coalesce.h"
#include "hints/join_hints.h"
#include "hints/salted_hints.h"
#include "planner/verdict.h"
#include "stats/hot_keys.h"

static VerdictHook previous_verdict_hook;

/* Whether the rel is made only of relations from blocks with NO_SKEW. */
static bool
is_all_no_skew(PlannerInfo *root, const RelOptInfo *rel)
{
	Relids relids = bms_intersect(parent_relids(rel), root->all_baserels);
	int relid = -1;

	while ((relid = bms_next_member(relids, relid)) >= 0)
	{
		if (!find_hint(relation_hints(root, relid), HINT_NO_SKEW))
			return false;
	}
	return !bms_is_empty(relids);
}

static List *
declared_skew_of(const BoundHint *bound, int relid)
{
	List *declared = NIL;
	ListCell *cell;

	foreach(cell, bound->skew)
	{
		DeclaredSkew *skew = palloc(sizeof(DeclaredSkew));

		*skew = *(DeclaredSkew *) lfirst(cell);
		skew->relid = relid;
		declared = lappend(declared, skew);
	}
	return declared;
}

static void
hinted_path_options(PlannerInfo *root, RelOptInfo *outer_rel, RelOptInfo *inner_rel,
					PathOptions *options)
{
	int relid = -1;

	if (current_hints == NULL)
		return;

	options->max_workers = Min(options->max_workers, block_max_workers(root));
	if (find_hint(block_hints(root), HINT_NO_SKEW) ||
		(inner_rel && (is_all_no_skew(root, outer_rel) || is_all_no_skew(root, inner_rel))))
		options->forbidden = true;
	apply_join_hint_options(options);

	while ((relid = bms_next_member(root->all_baserels, relid)) >= 0)
	{
		ListCell *cell;

		foreach(cell, relation_hints(root, relid))
			options->declared_skew =
				list_concat(options->declared_skew, declared_skew_of(lfirst(cell), relid));
	}
}

static const char *
describe_refusal(Refusal refusal)
{
	switch (refusal)
	{
		case REFUSAL_HINT:
			return "another hint overrides it";
		case REFUSAL_RERUN:
			return "the query block is correlated or recursive";
		case REFUSAL_ROW_LOCKS:
			return "the statement locks or changes rows";
		case REFUSAL_VOLATILE:
			return "an expression is volatile";
		case REFUSAL_UNHASHABLE_KEY:
			return "there is no hashable key";
		case REFUSAL_LATERAL:
			return "an input has a lateral reference";
		default:
			return "skewsalt.advise() gives the reason";
	}
}

static bool
keys_cover_skew(List *keys, const BoundHint *bound, int relid)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	pull_varattnos((Node *) keys, relid, &columns);
	foreach(cell, bound->skew)
	{
		AttrNumber attnum = ((DeclaredSkew *) lfirst(cell))->attnum;

		if (attnum == InvalidAttrNumber ?
				!bms_is_empty(columns) :
				bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, columns))
			return true;
	}
	return false;
}

static void
note_verdict_for_hint(const Verdict *verdict, BoundHint *bound, int relid)
{
	if (bound->hint->kind == HINT_SHUFFLE_HASH && verdict->refusal != REFUSAL_NONE &&
		verdict->inner_rel &&
		bms_equal(parent_relids(verdict->inner_rel), bms_make_singleton(relid)) &&
		bound->refusal == NULL)
		bound->refusal = describe_refusal(verdict->refusal);

	if (bound->hint->kind != HINT_SKEW ||
		!keys_cover_skew(list_concat_copy(verdict->outer_keys, verdict->inner_keys), bound, relid))
		return;
	if (verdict->refusal == REFUSAL_NONE)
		bound->applied = true;
	else
		bound->cause = psprintf("no salted node can take the key of \"%s\": %s", bound->relation,
								describe_refusal(verdict->refusal));
}

static void
note_verdict(const Verdict *verdict)
{
	int relid = -1;

	if (previous_verdict_hook)
		previous_verdict_hook(verdict);

	while (current_hints && (relid = bms_next_member(verdict->root->all_baserels, relid)) >= 0)
	{
		ListCell *cell;

		foreach(cell, relation_hints(verdict->root, relid))
			note_verdict_for_hint(verdict, lfirst(cell), relid);
	}
}

void
install_salted_hints(void)
{
	path_options_hook = hinted_path_options;
	previous_verdict_hook = verdict_hook;
	verdict_hook = note_verdict;
}
