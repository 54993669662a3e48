/*
 * planning_log.c
 *	  Plans a query, and keeps the planner's verdicts and paths.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "compat.h"
#include "diagnostics/planning_log.h"
#include "planner/analysis/eligibility.h"
#include "planner/estimate/doubt.h"

/* GEQO frees and rebuilds join rels, so a join is known by its inputs' relids. */
typedef struct JoinKey
{
	PlannerInfo *root;
	Relids lesser;
	Relids greater;
} JoinKey;

typedef struct JoinEntry
{
	JoinKey key;
	LoggedVerdict *logged;
} JoinEntry;

/* For the statement that plan_with_log() is about to hand to the planner. */
static PlanningLog *pending_log;

static JoinKey
make_join_key(PlannerInfo *root, Relids a, Relids b)
{
	return bms_compare(a, b) < 0 ? (JoinKey){root, a, b} : (JoinKey){root, b, a};
}

static uint32
hash_join_key(const void *pointer, Size size)
{
	const JoinKey *key = pointer;

	return hash_combine(bms_hash_value(key->lesser), bms_hash_value(key->greater));
}

static int
match_join_keys(const void *left, const void *right, Size size)
{
	const JoinKey *a = left;
	const JoinKey *b = right;

	return !(a->root == b->root && bms_equal(a->lesser, b->lesser) &&
			 bms_equal(a->greater, b->greater));
}

/*
 * Ranks the verdicts on one join: the lower, the nearer it came to a parallel salted path.  An
 * unsuitable join type ranks last, since core usually tries the join with another type too.
 */
static int
obstacle_rank(const Verdict *verdict)
{
	if (verdict->refusal == REFUSAL_NONE)
		return verdict->serial_cause == SERIAL_NONE ? 0 : 1;
	return verdict->refusal == REFUSAL_JOIN_TYPE ? 3 : 2;
}

static bool
hides_hot_key(const Verdict *verdict, RelOptInfo *rel)
{
	return verdict->refusal == REFUSAL_SMALL_INPUT &&
		   (current_statement->late_keys != NIL ||
			refuse_at_a_glance(verdict->root, &(PathOptions){0},
							   worst_case_rows(verdict->root, rel)) != REFUSAL_SMALL_INPUT);
}

static LoggedVerdict *
copy_verdict(const Verdict *verdict)
{
	LoggedVerdict *logged = palloc(sizeof(LoggedVerdict));
	Verdict *copy = &logged->verdict;
	RelOptInfo *rel = verdict->operation == OPERATION_JOIN ? verdict->rel : verdict->outer_rel;

	*logged = (LoggedVerdict){
		*verdict,
		rel->cheapest_total_path && IS_UPPER_REL(rel) ? rel->cheapest_total_path->rows : rel->rows,
		hides_hot_key(verdict, rel)};
	copy->outer_keys = copyObject(verdict->outer_keys);
	copy->inner_keys = copyObject(verdict->inner_keys);
	if (verdict->operation == OPERATION_JOIN)
		copy->rel = copy->outer_rel = copy->inner_rel = NULL;
	return logged;
}

static void
log_join(PlanningLog *log, const Verdict *verdict)
{
	JoinKey key =
		make_join_key(verdict->root, verdict->outer_rel->relids, verdict->inner_rel->relids);
	bool found;
	JoinEntry *entry = hash_search(log->joins, &key, HASH_ENTER, &found);

	if (!found)
		entry->key = (JoinKey){key.root, bms_copy(key.lesser), bms_copy(key.greater)};
	if (!found || obstacle_rank(verdict) < obstacle_rank(&entry->logged->verdict))
		entry->logged = copy_verdict(verdict);
}

static void
log_verdict(const Verdict *verdict)
{
	PlanningLog *log = client_state(&planning_log_client);
	MemoryContext planner_context = MemoryContextSwitchTo(log->context);

	if (verdict->operation == OPERATION_JOIN)
		log_join(log, verdict);
	else
		log->groupings = lcons(copy_verdict(verdict), log->groupings);
	MemoryContextSwitchTo(planner_context);
}

/*
 * Finishing a plan renumbers each AppendRelInfo in place, for the flattened range table.  We read
 * the block afterwards, and so do the estimators that we call, so its array gets copies.
 */
static void
preserve_parent_links(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
					  RelOptInfo *output_rel, void *extra)
{
	if (stage != UPPERREL_FINAL)
		return;
	for (int relid = 1; root->append_rel_array && relid < root->simple_rel_array_size; relid++)
		root->append_rel_array[relid] = copyObject(root->append_rel_array[relid]);
}

/* Folding a constant can plan other statements, which are not logged. */
static void *
begin_log(Statement *statement, Query *query)
{
	PlanningLog *log = pending_log;

	pending_log = NULL;
	if (log)
		log->refusal = statement->refusal;
	return log;
}

/* The verdicts on a form that lost stay in the log, under roots that nobody asks about. */
static void
log_kept_form(const Form *kept)
{
	((PlanningLog *) client_state(&planning_log_client))->root = kept->root;
}

const PlannerClient planning_log_client = {
	.begin = begin_log,
	.upper_paths = preserve_parent_links,
	.note_verdict = log_verdict,
	.finish = log_kept_form,
};

PlanningLog *
plan_with_log(const UserQuery *statement, Query *query)
{
	PlanningLog *log = palloc0(sizeof(PlanningLog));
	HASHCTL control = {.keysize = sizeof(JoinKey),
					   .entrysize = sizeof(JoinEntry),
					   .hash = hash_join_key,
					   .match = match_join_keys,
					   .hcxt = CurrentMemoryContext};

	log->query = copyObject(query);
	log->context = CurrentMemoryContext;
	log->joins = hash_create("skewsalt join verdicts", 64, &control,
							 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);

	pending_log = log;
	PG_TRY();
	{
		log->plan = plan_user_query(statement, query);
	}
	PG_FINALLY();
	{
		pending_log = NULL;
	}
	PG_END_TRY();
	return log;
}

const LoggedVerdict *
find_join_verdict(PlanningLog *log, PlannerInfo *root, Relids a, Relids b)
{
	JoinKey key = make_join_key(root, a, b);
	JoinEntry *entry = hash_search(log->joins, &key, HASH_FIND, NULL);

	return entry ? entry->logged : NULL;
}

const LoggedVerdict *
find_grouping_verdict(PlanningLog *log, PlannerInfo *root, RelOptInfo *rel)
{
	foreach_ptr(LoggedVerdict, logged, log->groupings)
	{
		if (logged->verdict.root == root && logged->verdict.rel == rel)
			return logged;
	}
	return NULL;
}
