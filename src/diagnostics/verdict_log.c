/*
 * verdict_log.c
 *	  Plans a query, and keeps the planner's verdicts and paths.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat.h"
#include "diagnostics/advise.h"
#include "planner/analysis/eligibility.h"
#include "planner/analysis/row_locks.h"
#include "planner/driver/second_plan.h"
#include "planner/estimate/late_keys.h"
#include "settings.h"

/* GEQO frees and rebuilds join rels, so a join is known by the hashes of its inputs' relids. */
typedef struct VerdictKey
{
	void *subject;
	uint32 inputs[2];
} VerdictKey;

typedef struct Entry
{
	VerdictKey key;
	LoggedVerdict logged;
} Entry;

/* Set while plan_with_log() is in the planner. */
static VerdictLog *open_log;

static Entry *
find_entry(const VerdictLog *log, void *subject, Relids a, Relids b, HASHACTION action, bool *found)
{
	uint32 hashes[] = {bms_hash_value(a), bms_hash_value(b)};
	VerdictKey key = {subject, {Min(hashes[0], hashes[1]), Max(hashes[0], hashes[1])}};

	return hash_search(log->verdicts, &key, action, found);
}

const LoggedVerdict *
find_verdict(const VerdictLog *log, void *subject, Relids a, Relids b)
{
	Entry *entry = find_entry(log, subject, a, b, HASH_FIND, NULL);

	return entry ? &entry->logged : NULL;
}

/*
 * Of two verdicts on one join, whether the first came nearer to a parallel salted path.  An
 * unsuitable join type ranks last, since core usually tries the join with another type too.
 */
static bool
is_more_favourable(const Verdict *a, const Verdict *b)
{
	if (a->refusal != b->refusal)
		return a->refusal == REFUSAL_NONE || b->refusal == REFUSAL_JOIN_TYPE;
	if ((a->cost > 0) != (b->cost > 0))
		return a->cost > 0;
	if (a->serial_cause != b->serial_cause)
		return a->serial_cause == SERIAL_NONE;
	return a->cost < b->cost;
}

static LoggedVerdict
describe_verdict(const Verdict *verdict, RelOptInfo *rel)
{
	LoggedVerdict logged = {*verdict};

	if (verdict->refusal != REFUSAL_SMALL_INPUT || rel == NULL)
		return logged;
	logged.rows =
		IS_UPPER_REL(rel) && rel->cheapest_total_path ? rel->cheapest_total_path->rows : rel->rows;
	logged.hides_hot_key = current_statement->late_keys != NIL ||
						   !refuse_at_a_glance(verdict->root, &(PathOptions){0},
											   unknown_key_rows(verdict->root, rel->relids));

	/* Its few rows say nothing of the work that each of them causes. */
	if (verdict->inner_rel && bms_overlap(verdict->inner_rel->lateral_relids, rel->relids))
		logged.verdict.refusal = REFUSAL_LATERAL;
	return logged;
}

/* The verdicts on a form that lost stay in the log, under roots that nobody asks about. */
static void
log_verdict(const Verdict *verdict)
{
	VerdictLog *log = client_state(&verdict_log_client);
	bool is_join = verdict->operation == OPERATION_JOIN;
	LoggedVerdict logged = describe_verdict(verdict, is_join ? verdict->rel : verdict->outer_rel);
	bool found;
	Entry *entry = is_join ? find_entry(log, verdict->root, verdict->outer_rel->relids,
										verdict->inner_rel->relids, HASH_ENTER, &found) :
							 find_entry(log, verdict->rel ? (void *) verdict->rel : verdict->root,
										NULL, NULL, HASH_ENTER, &found);
	Cost rival_cost = found && is_join ? entry->logged.verdict.rival_cost : 0;

	if (!found || !is_join || is_more_favourable(&logged.verdict, &entry->logged.verdict))
	{
		MemoryContext planner = MemoryContextSwitchTo(GetMemoryChunkContext(log));

		entry->logged = logged;
		entry->logged.verdict.outer_keys = copyObject(verdict->outer_keys);
		entry->logged.verdict.inner_keys = copyObject(verdict->inner_keys);
		MemoryContextSwitchTo(planner);
	}

	/* Our path for one direction may have displaced core's before the other was tried. */
	entry->logged.verdict.rival_cost =
		rival_cost > 0 && (verdict->rival_cost == 0 || rival_cost < verdict->rival_cost) ?
			rival_cost :
			verdict->rival_cost;
}

/*
 * Finishing a plan renumbers each AppendRelInfo in place, for the flattened range table.  We read
 * the block afterwards, and so do the estimators that we call, so its array gets copies.
 */
static void
preserve_block(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input_rel,
			   RelOptInfo *output_rel, void *extra)
{
	if (stage != UPPERREL_FINAL)
		return;
	for (int relid = 1; root->append_rel_array && relid < root->simple_rel_array_size; relid++)
		root->append_rel_array[relid] = copyObject(root->append_rel_array[relid]);
	open_log->heard_roots = lappend(open_log->heard_roots, root);
}

/* Folding a constant can plan other statements, which are not logged. */
static void *
begin_log(Statement *statement, Query *query)
{
	return open_log && open_log->source == statement->source ? open_log : NULL;
}

static void
log_kept_form(const Form *kept)
{
	const Statement *statement = current_statement;
	VerdictLog *log = open_log;

	if (log->plan)
		log->earlier = palloc_copy(*log);
	log->plan = kept->plan;
	log->root = kept->root;
	log->refusal = statement->refusal;
	log->has_second_plan = statement->late_keys != NIL && !statement->knows_late_keys;

	/* The error guard's last resort is a plan that was made without us. */
	if (!list_member_ptr(log->heard_roots, kept->root))
		log->refusal = kept->npairs == 0 || (log->query->limitCount && !statement->exposed_blocks) ?
						   REFUSAL_EARLY_STOP :
						   REFUSAL_MAY_FAIL;
	log->uncached = log->refusal							 ? log->refusal :
					!skewsalt_enable_subquery				 ? REFUSAL_NODE_DISABLED :
					!row_locks_allow(USE_KEPT_RESULTS, NULL) ? REFUSAL_ROW_LOCKS :
															   REFUSAL_SMALL_INPUT;
}

const PlannerClient verdict_log_client = {
	.begin = begin_log,
	.upper_paths = preserve_block,
	.note_verdict = log_verdict,
	.finish = log_kept_form,
};

VerdictLog *
plan_with_log(const UserQuery *statement, Query *query)
{
	HASHCTL control = {
		.keysize = sizeof(VerdictKey), .entrysize = sizeof(Entry), .hcxt = CurrentMemoryContext};
	VerdictLog *log = palloc(sizeof(VerdictLog));
	VerdictLog *outer_log = open_log;
	bool was_suspended = control_suspended;

	*log = (VerdictLog){statement->text, copyObject(query),
						.verdicts = hash_create("skewsalt verdicts", 64, &control,
												HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};

	/* This gets us the plan for a setting's present value.  A generic plan is made as ever. */
	control_suspended = statement->params || statement->nparams == 0 || !skewsalt_enabled;
	open_log = log;
	PG_TRY();
	{
		PlannedStmt *plan = plan_user_query(statement, query, statement->params);

		if (log->earlier && log->earlier->plan == plan)
			*log = *log->earlier;
		log->plan = plan;
	}
	PG_FINALLY();
	{
		open_log = outer_log;
		control_suspended = was_suspended;
	}
	PG_END_TRY();

	/* It is to start as it is, not as a control or as a second plan. */
	if (notes_of(log->plan))
		notes_of(log->plan)->purpose = PLAN_FOR_KEYS;
	return log;
}
